"""Ends the daemons that a job or a check has left outside a sandbox. They could write among the next one's files."""

from contextlib import suppress
from pathlib import Path

import psutil

from coordinator.checkouts.checkout import REDIRECT


def end(checkout: Path) -> None:
    """Only a process that was started in that checkout has its path in this variable."""
    began = psutil.Process().create_time()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.create_time() >= began and process.environ().get(REDIRECT, "").endswith(f"\n{checkout}"):
                process.kill()
