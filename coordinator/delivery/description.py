"""The text of a pull request. Titles and results are quoted as code wherever markdown could act on them."""

import re
from collections.abc import Iterator, Sequence

from coordinator.render.words import count, ending, spending
from coordinator.reports.flags import TaskFlag
from coordinator.secrets.masking import mask
from datalayer import Task
from datalayer.model.records import Usage

MOST_CHARACTERS = 60_000  # GitHub takes 65,536.
MOST_RESULT, LEAST_RESULT = 1000, 100
MOST_LISTED = 100
PLAIN = re.compile(r"(?!.*(?:://|www\.))[^\W_][\w ,.;:!?'\"()/%+=-]*")


def _quoted(text: str, most: int | None = None) -> str:
    text = " ".join(mask(text)[:most].split())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return text if PLAIN.fullmatch(text) and "_" not in text else f"{fence} {text} {fence}"


def describe(
    tasks: Sequence[Task], left_open: Sequence[Task], flags: Sequence[TaskFlag], usage: Usage, check: str | None
) -> str:
    def listed(lines: list[str]) -> str:
        if len(lines) > MOST_LISTED:
            lines = [*lines[:MOST_LISTED], f"- and {len(lines) - MOST_LISTED:,} more"]
        return "\n".join(lines)

    def parts() -> Iterator[str]:
        checked = f"This branch passes {_quoted(check)}." if check else "No check was run."
        spent = spending(usage)
        cost = f" Cost: {spent}." if spent else ""
        yield f"{count(len(tasks), 'task')}. {checked}{cost}"
        if flags:
            yield "## Look at"
            yield listed([f"- {it.id}, `{it.kind}`: {_quoted(it.detail, 200)}" for it in flags])
        if left_open:
            yield "## Still open"
            yield listed([f"- {task.id}: {_quoted(task.title, 200)}" for task in left_open])
        yield "## Tasks"
        room = min(MOST_RESULT, MOST_CHARACTERS // 2 // (len(tasks) or 1))
        for task in tasks:
            yield f"**{task.id}:** {_quoted(task.title, 200)}"
            if task.result and room >= LEAST_RESULT:
                yield "\n".join(f"    {line}".rstrip() for line in ending(mask(task.result), room).splitlines())

    body = "\n\n".join(parts())
    if len(body) < MOST_CHARACTERS:
        return body + "\n"
    return body[:MOST_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is cut.\n"
