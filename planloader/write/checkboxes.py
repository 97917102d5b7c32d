"""Write progress back into a plan's own bytes."""

from collections.abc import Iterable

from planloader.syntax.boxes import with_box


def tick(source: bytes, lines: Iterable[int]) -> bytes:
    """Tick the boxes on these lines, as `PlanItem.boxes` gives them, and change no other byte."""
    # Unlike text, bytes split only at the line ends that markdown knows.
    parts = source.splitlines(keepends=True)
    for line in lines:
        if not 1 <= line <= len(parts):
            raise ValueError(f"the plan has no line {line}")
        parts[line - 1] = with_box(parts[line - 1].decode(), ticked=True).encode()
    return b"".join(parts)
