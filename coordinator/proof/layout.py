"""Reads the blocks of source code in any language from its indentation."""

import re
from collections.abc import Iterator

# An escaped quote opens no string. Trying each one in a string that never ends would take quadratic time.
STRING = re.compile(r"""(?<!\\)(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)""")
COMMENT = re.compile(r"\s*(?:#(?!\[)|//|/?\*|$)")


def depth_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def enclosing(lines: list[str], number: int) -> Iterator[int]:
    """The lines that open the blocks that a line is in, from the inside out."""
    depth = depth_of(lines[number])
    for above in range(number - 1, -1, -1):
        if not depth:
            return
        if not COMMENT.match(lines[above]) and depth_of(lines[above]) < depth:
            depth = depth_of(lines[above])
            yield above
