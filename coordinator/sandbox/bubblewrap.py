"""bubblewrap builds an empty file system, and mounts into it what the policy allows."""

import os
import shutil
from pathlib import Path

from coordinator.sandbox import landlock
from coordinator.sandbox.backend import ROOT_KEEPS, Backend, Unavailable
from coordinator.sandbox.policy import Access, Policy

# These are the process's own, and end with it.
OWN = (
    *("--proc", "/proc", "--dev", "/dev"),
    *("--perms", "1777", "--tmpfs", "/tmp"),
    *("--perms", "1777", "--tmpfs", "/var/tmp"),
)


def find() -> Backend:
    program = shutil.which("bwrap")
    if not program:
        raise Unavailable("bwrap is not installed")

    def prefix(policy: Policy, folder: Path) -> list[str]:
        return [program, *_options(policy, folder), "--", *landlock.closing_port(policy)]

    return Backend("bubblewrap", prefix)


def _options(policy: Policy, folder: Path) -> list[str]:
    # With no --die-with-parent, a setup's service outlives the setup. It stays in the process group, and killing that
    # kills the namespace's first process, and so everything in it.
    options = ["--unshare-pid", "--unshare-ipc", *OWN]
    if os.geteuid() == 0:
        options += ["--cap-drop", "ALL"]
        for name in ROOT_KEEPS:
            options += ["--cap-add", f"CAP_{name}"]
    emptied = []
    for path, access in policy.outermost_first():
        if access is Access.WRITE:
            options += ["--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", str(path), str(path)]
        elif access is Access.READ:
            options += ["--ro-bind-try", str(path), str(path)]
        elif policy.access(path.parent) >= Access.READ and path.is_dir():
            options += ["--tmpfs", str(path)]
            emptied.append(path)
        elif policy.access(path.parent) >= Access.READ and path.exists():
            options += ["--ro-bind", os.devnull, str(path)]
    for link, target in policy.links.items():
        if policy.access(link.parent) < Access.READ and not link.is_relative_to("/dev"):
            options += ["--symlink", target, str(link)]
    # A write to a hidden place should fail, and not seem to work.
    for path in (*emptied, Path("/")):
        options += ["--remount-ro", str(path)]
    return [*options, "--chdir", str(folder)]
