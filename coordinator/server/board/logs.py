"""The end of what an attempt printed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from coordinator.render.svg.markup import TERMINAL_CODES
from datalayer.engine.location import FOLDER
from datalayer.model.records import Attempt

MOST_BYTES = 32_000


def tail(attempt: Attempt) -> str | None:
    """Any agent can name a path in the store, so only a file that `jetpack run` could have made is read."""
    with suppress(OSError, RuntimeError):
        path = Path(attempt.log or "").resolve(strict=True)
        ours = re.fullmatch(rf"{re.escape(attempt.task_id)}-[0-9]+\.log", path.name)
        if ours and path.parts[-3:-1] == (FOLDER, "logs") and path.is_file():
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - MOST_BYTES, 0))
                text = TERMINAL_CODES.sub("", file.read(MOST_BYTES).decode(errors="replace"))
            return f"… {text}" if size > MOST_BYTES else text
    return None
