"""Diagrams of the task graph in Mermaid and DOT. Tasks must be in file order. Titles are escaped."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from datalayer import Task

LABEL_LENGTH = 60
FILLS = {
    "completed": "#c8e6c9",
    "ready": "#b2ebf2",
    "claimed": "#bbdefb",
    "in_progress": "#bbdefb",
    "pending_retry": "#fff9c4",
    "needs_human": "#fff9c4",
    "failed": "#ffcdd2",
}
PLAIN_FILL = "#f5f5f5"


def edges(tasks: Sequence[Task]) -> list[tuple[str, str]]:
    """The (prerequisite, dependent) pairs among `tasks`."""
    shown = {task.id for task in tasks}
    return [(needs, task.id) for task in tasks for needs in task.dependencies if needs in shown]


def _label(task: Task) -> str:
    title = task.title if len(task.title) <= LABEL_LENGTH else task.title[: LABEL_LENGTH - 1] + "…"
    title = "".join(letter if letter.isprintable() else " " for letter in title)
    return f"{task.id} {title}" + (f" ({task.status})" if task.claimable else "")


def _nested(tasks: Sequence[Task], line: Callable[[Task], str], close: str) -> Iterator[str]:
    """An indented line for each task. A group's line opens a block, which `close` ends after its last child."""
    inside: list[str] = []
    for task in (*tasks, None):
        while inside and (task is None or task.parent_id != inside[-1]):
            inside.pop()
            yield "  " * (len(inside) + 1) + close
        if task:
            yield "  " * (len(inside) + 1) + line(task)
            if not task.claimable:
                inside.append(task.id)


def mermaid(tasks: Sequence[Task], critical: Sequence[str]) -> Iterator[str]:
    def node(item_id: str) -> str:
        return re.sub(r"\W", "_", item_id)

    def line(task: Task) -> str:
        text = re.sub(r"[^\w ,.()…-]", lambda match: f"#{ord(match[0])};", _label(task))
        return f'{node(task.id)}["{text}"]:::{task.status}' if task.claimable else f'subgraph {node(task.id)}["{text}"]'

    thick = set(pairwise(critical))
    yield "flowchart LR"
    yield from _nested(tasks, line, "end")
    for edge in edges(tasks):
        yield f"  {node(edge[0])} {'==>' if edge in thick else '-->'} {node(edge[1])}"
    for status in sorted({task.status for task in tasks if task.claimable}):
        yield f"  classDef {status} fill:{FILLS.get(status, PLAIN_FILL)},color:#000"
    for item_id in critical:
        yield f"  style {node(item_id)} stroke-width:4px"


def dot(tasks: Sequence[Task], critical: Sequence[str]) -> Iterator[str]:
    on_path = set(critical)
    thick = set(pairwise(critical))
    groups = {task.id for task in tasks if not task.claimable}

    def line(task: Task) -> str:
        text = _label(task).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        if not task.claimable:  # A DOT edge must end at a node, so each cluster gets an invisible one.
            return f'subgraph "cluster_{task.id}" {{ label="{text}"; "{task.id}" [shape=point, style=invis];'
        weight = ", penwidth=3" if task.id in on_path else ""
        return f'"{task.id}" [label="{text}", fillcolor="{FILLS.get(task.status, PLAIN_FILL)}"{weight}];'

    yield "digraph plan {"
    yield '  rankdir=LR; compound=true; node [shape=box, style="rounded,filled"];'
    yield from _nested(tasks, line, "}")
    for edge in edges(tasks):
        attributes = [f'{end}="cluster_{id}"' for end, id in zip(("ltail", "lhead"), edge, strict=True) if id in groups]
        if edge in thick:
            attributes.append("penwidth=3")
        yield f'  "{edge[0]}" -> "{edge[1]}"' + (f" [{', '.join(attributes)}];" if attributes else ";")
    yield "}"
