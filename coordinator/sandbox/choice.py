"""Chooses the back end for this machine, by trying each."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache

from coordinator.sandbox import bubblewrap, landlock, seatbelt
from coordinator.sandbox.backend import Backend, Unavailable
from coordinator.sandbox.grants import Grants
from coordinator.sandbox.places import system
from coordinator.sandbox.policy import Access
from coordinator.sandbox.temporary import temporary_folder
from datalayer import Invalid, JetpackError

VARIABLE = "JETPACK_SANDBOX"
OFF = "off"
ON_LINUX: dict[str, Callable[[], Backend]] = {"bubblewrap": bubblewrap.find, "landlock": landlock.find}
TRIAL_SECONDS = 30


class NoSandbox(JetpackError):
    code = "no_sandbox"


def asked_for() -> str | None:
    """What the user's environment says."""
    value = os.environ.get(VARIABLE, "").strip().lower()
    if value and value not in (OFF, *ON_LINUX):
        raise Invalid(f"{VARIABLE} is {value!r:.80}. Set it to {OFF}, {' or '.join(ON_LINUX)}")
    return value or None


def unless_off(grants: Grants | None) -> Grants | None:
    return None if asked_for() == OFF else grants


def choose() -> Backend:
    """Raises `NoSandbox` if none works."""
    return _first_that_works(asked_for(), os.environ.get("PATH"))


@cache
def _first_that_works(wanted: str | None, search_path: str | None) -> Backend:
    candidates = {"sandbox-exec": seatbelt.find} if sys.platform == "darwin" else ON_LINUX
    if wanted in ON_LINUX:
        candidates = {wanted: ON_LINUX[wanted]}
    reasons = []
    for name, find in candidates.items():
        try:
            backend = find()
            _try(backend)
        except Unavailable as error:
            reasons.append(f"{name}: {error}")
        else:
            return backend
    remedy = "Install bubblewrap and allow user namespaces, or use a kernel with Landlock."
    if sys.platform == "darwin":
        remedy = "Start jetpack outside any other sandbox."
    raise NoSandbox(
        f"there is no sandbox on this machine ({'; '.join(reasons)}). {remedy} "
        f"To let agents' code run with all your rights, give jetpack run --no-sandbox, or set {VARIABLE}={OFF}"
    )


def _try(backend: Backend) -> None:
    with temporary_folder() as made_at:
        folder = made_at.resolve()
        for made in ("writable", "readable"):
            (folder / made).mkdir()
        for made in ("hidden", "readable/file"):
            (folder / made).write_text("as it was\n")
        writable = folder / "writable"
        policy = system().limiting(Access.NONE, [folder])
        policy = policy.allowing(Access.READ, [folder / "readable"]).allowing(Access.WRITE, [writable])
        script = "cat ../readable/file ../hidden > seen; echo changed > ../readable/file"
        command = [*backend.prefix(policy, writable), "/bin/sh", "-c", script]
        try:
            done = subprocess.run(
                command,
                cwd=writable,
                env={"PATH": os.defpath},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TRIAL_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"it does not start: {error}") from None
        if not (writable / "seen").exists():
            raise Unavailable(" ".join(os.fsdecode(done.stderr).split())[-200:] or "it does not start")
        if {(folder / it).read_text() for it in ("writable/seen", "readable/file")} != {"as it was\n"}:
            raise Unavailable("it does not keep to its rules")
