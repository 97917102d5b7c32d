"""Quotes a command in markdown."""

import re


def code_span(command: str) -> str:
    """The command may itself hold backquotes."""
    longest = max(map(len, re.findall("`+", command)), default=0)
    fence = "`" * (longest + 1)
    return f"{fence} {command} {fence}" if longest else f"`{command}`"
