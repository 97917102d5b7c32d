"""A disk that can be filled: a tmpfs, in a mount namespace that ends with the process. It needs Linux."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

OWN_MOUNTS = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
"""Goes before a command that is to use `mounted`."""


def is_possible():
    with tempfile.TemporaryDirectory() as folder, suppress(FileNotFoundError):
        trial = subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True)
        return trial.returncode == 0
    return False


@contextmanager
def mounted(folder, megabytes):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder, left=0):
    """Takes all but `left` bytes. Yields a function that also takes what has been freed since."""
    ballast = Path(folder, "ballast")

    def top_up():
        with ballast.open("ab", buffering=0) as file, suppress(OSError):
            file.write(bytes(max(shutil.disk_usage(folder).free - left, 0)))

    top_up()
    try:
        yield top_up
    finally:
        ballast.unlink()
