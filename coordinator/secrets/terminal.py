"""Takes terminal codes out of text. That comes before masking, since one in the middle of a secret would hide it."""

import re

from datalayer.model.validation import NOT_TEXT

# Colours and cursor moves, links and titles, and other escapes.
TERMINAL_CODES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*\x07?|\x1b[ -/]*[0-~]"
OVERWRITTEN = r"(?m)^.*\r(?=[^\r\n])|\r+$"


def as_shown(output: str) -> str:
    """What a terminal would have shown."""
    return re.sub(NOT_TEXT, "\ufffd", re.sub(OVERWRITTEN, "", re.sub(TERMINAL_CODES, "", output)))
