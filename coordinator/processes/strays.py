"""Ends the daemons that a job or a check has left. They could write among the next one's files.

Only bubblewrap ends one that has left its process group.
"""

from collections.abc import Mapping
from contextlib import suppress

import psutil

CLOCK_SLACK_SECONDS = 5


def end(marks: Mapping[str, str], since: float) -> None:
    """Those that have started since that time, and still have one of these variables. No other process gets them."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_new = process.create_time() >= since - CLOCK_SLACK_SECONDS
            if is_new and process.environ().items() & marks.items():
                process.kill()
