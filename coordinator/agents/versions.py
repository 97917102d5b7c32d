"""Asks an agent's program for its version, so that one that we cannot drive is refused before any task is claimed."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import cache

from coordinator.agents.adapter import Adapter, Version
from coordinator.git.repository import environment
from datalayer import Invalid

ANSWER_SECONDS = 10
READ_BYTES = 4000
# Such as "2.1.358 (Claude Code)", "codex-cli 0.177.3" or "opencode v2.2.5". A notice of an update is longer.
VERSION_LINE = re.compile(r"^(?:[\w-]+ ){0,2}v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})\S*(?: \(.*\))?\s*$", re.MULTILINE)


def check(adapter: type[Adapter], program: str) -> None:
    """A program that does not tell its version is tried anyway."""
    releases = adapter.releases
    version = of(adapter, program)
    if not releases or not version:
        return
    found = f"{program} is {releases.name} {_text(version)}"
    if version < releases.oldest:
        raise Invalid(f"{found}, and jetpack needs {_text(releases.oldest)} or newer. Update it: {releases.install}")
    if releases.last_major is not None and version[0] > releases.last_major:
        raise Invalid(
            f"{found}, and jetpack can set its permissions only up to version {releases.last_major}. "
            f"Update jetpack, or go back: {releases.install}"
        )


def of(adapter: type[Adapter], program: str) -> Version | None:
    if not adapter.releases:
        return None
    found = VERSION_LINE.search(_answer(program))
    if not found:
        return None
    version = int(found[1]), int(found[2]), int(found[3])
    # Builds from source call themselves 0.0.0.
    return version if any(version) else None


@cache
def _answer(program: str) -> str:
    """A wrapper may ignore its arguments and start work, so it gets an empty folder and nothing of a task's."""
    variables = {name: value for name, value in environment().items() if not name.startswith("JETPACK_")}
    with (
        suppress(OSError, subprocess.TimeoutExpired),
        tempfile.TemporaryDirectory(prefix="jetpack-version-", ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as output,
    ):
        process = subprocess.Popen(
            [program, "--version"],
            cwd=folder,
            env=variables | {"PWD": folder},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            status = process.wait(ANSWER_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status == 0:
            return os.pread(output.fileno(), READ_BYTES, 0).decode(errors="replace")
    return ""


def _text(version: Version) -> str:
    return ".".join(map(str, version))
