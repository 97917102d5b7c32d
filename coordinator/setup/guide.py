"""The guide to using the queue, kept as a marked block in an agent's instructions file."""

import re

from coordinator.setup.text import appended, cut, newline
from datalayer import Invalid

GUIDE = """\
## Tasks

This project keeps its tasks in jetpack. When you are asked to work on them, use the `jetpack` MCP server:

1. `get_next_task` leases the best ready task to you, with all that you need to know. Do that one task.
2. A lease lasts 15 minutes. Call `renew_lease` before it runs out. If it is lost, stop work on that task.
3. Call `complete_task` with what you did and how you checked it. If you could not do it, call `fail_task` with the
   reason, or `flag_needs_human` with a question.
4. Go on until `get_next_task` has nothing for you.

Record other work that you notice with `create_task`. `load_plan` turns a markdown plan into tasks, and `queue_status`
shows how far they are. If `JETPACK_TASK_ID` is set, you have been given your task already: take no other.
"""
BEGIN, END = "<!-- jetpack:begin", "<!-- jetpack:end -->"
# Several tools may share one file, so the begin marker lists those that use the block. A begin marker that lacks its
# end does not match the end of a later block.
BLOCK = re.compile(rf"^{BEGIN}([a-z ]*)-->(?:(?!{BEGIN}).)*?^{END}(?:\r?\n)?", re.DOTALL | re.MULTILINE)


def put(text: str, tool: str) -> str:
    found = _find(text)
    if not found:
        return appended(text, _block({tool}))
    return _rewritten(text, found, {*found[1].split(), tool})


def remove(text: str, tool: str) -> str:
    found = _find(text)
    if not found or tool not in found[1].split():
        return text
    others = set(found[1].split()) - {tool}
    return _rewritten(text, found, others) if others else cut(text, *found.span())


def _find(text: str) -> re.Match[str] | None:
    found = BLOCK.search(text)
    if not found and re.search(f"^{BEGIN}", text, re.MULTILINE):
        raise Invalid(f"its jetpack guide has no end. Put {END} on a line after it")
    return found


def _rewritten(text: str, found: re.Match[str], tools: set[str]) -> str:
    return text[: found.start()] + _block(tools).replace("\n", newline(text)) + text[found.end() :]


def _block(tools: set[str]) -> str:
    return f"{BEGIN} {' '.join(sorted(tools))} -->\n{GUIDE}{END}\n"
