"""Checkboxes: what counts as one, and how one is ticked."""

import re

from planloader.syntax.blocks import BULLET, COLOUR_CODE

# Tools mark work in progress as [~], [-] or [/]. It is not done, so those boxes are open.
_BOX = r"(?P<box>(?P<open>\[[\s~/>!?-]?\])|\[ ?[xX✓✔✅]\ufe0f? ?\])(?![(\]]|\[\])"
LEADING_BOX = re.compile(rf"{_BOX}(?P<star>\\?\*(?=\s))?\s*+")
# As in "**[x] Weigh the flour**" and "**[x]** Weigh the flour".
_EMPHASIS = r"(?:\*{1,3}+|_{1,3}+|~~)"
_EMPHASISED_BOX = re.compile(rf"(?P<mark>{_EMPHASIS}){_BOX}(?:(?P=mark)|\s++(?P<title>.+?)(?P=mark))")
_GAP = rf"(?:\s|{COLOUR_CODE})*+"
_BOX_IN_LINE = re.compile(rf"(?:^\ufeff?{_GAP}(?:{BULLET}|#++)?|(?<!\\)\|){_GAP}{_EMPHASIS}?{_BOX}")
# A todo in front matter has a status in place of a box.
STATUS = re.compile(r"""\s*+(?:- )?status: *+["']?(pending|in[_-]progress|completed)["']?\s*+$""")


def with_box_first(text: str) -> str:
    """Move a box out of the emphasis that it opens."""
    found = _EMPHASISED_BOX.match(text)
    if not found:
        return text
    title = found["title"] or ""
    if title and found["mark"] in ("**", "~~"):
        title = found["mark"] + title + found["mark"]
    return f"{found['box']} {title}{text[found.end() :]}"


def with_box(line: str, *, ticked: bool) -> str:
    """The source line of an item, heading or row, with its box set, or the status line of a todo."""
    if status := STATUS.match(line):
        return line.replace(status[1], "completed" if ticked else "pending")
    found = _BOX_IN_LINE.search(line)
    if not found or (ticked and not found["open"]):
        return line
    return line[: found.start("box")] + ("[x]" if ticked else "[ ]") + line[found.end("box") :]
