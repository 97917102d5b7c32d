"""The pipeline from text to a Plan."""

from collections.abc import Callable
from textwrap import dedent

from .cycles import Edge, Strength, break_cycles
from .inline import plain_title, undecorate
from .markers import peel_markers, split_list
from .outline import Node, read_outline
from .plan import Dependency, Leaves, Note, Order, Plan, PlanError, PlanItem
from .text import decode


def parse_plan(
    source: str | bytes,
    *,
    leaves: Leaves | None = None,
    order: Order = "implied",
    resolve: Callable[[str], str | None] | None = None,
) -> Plan:
    """Read a markdown plan, or raise a PlanError that lists all that is wrong with it."""
    outline = read_outline(decode(source))
    items: list[PlanItem] = []
    errors: list[Note] = []
    afters: list[tuple[int, str]] = []

    def boxed(node: Node) -> bool:
        return node.text[:3].lower() in ("[ ]", "[x]")

    def is_work(node: Node) -> bool:
        if node.kind == "heading":
            return any(map(is_work, node.children))
        return node.kind == "item" and node.parent is not None and (node.parent.kind != "item" or boxed(node))

    def add(node: Node, parent: int | None) -> None:
        problems: list[str] = []
        text, markers = peel_markers(node.text[3 * boxed(node) :].strip(), problems, [])
        errors.extend(Note(node.line, problem) for problem in problems)
        above = PlanItem(title="", line=0) if parent is None else items[parent]
        children = [child for child in node.children if is_work(child)]
        body = outline.lines[node.start + 1 : children[0].start if children else node.end]
        index = len(items)
        items.append(
            PlanItem(
                title=plain_title(undecorate(text)),
                line=node.line,
                kind="task"
                if not children
                else "epic"
                if (node.kind, node.level) == ("heading", 1)
                else "group",
                parent=parent,
                description=dedent("\n".join(body)).strip(),
                key=markers.get("id"),
                skills=tuple(dict.fromkeys(above.skills + markers.get("skills", ()))),
                files=tuple(dict.fromkeys(above.files + markers.get("files", ()))),
                done=node.text[:3].lower() == "[x]",
                boxes=(node.line,) if node.text.startswith("[ ]") else (),
                **{
                    name: markers.get(name, getattr(above, name))
                    for name in ("priority", "estimate", "assignee", "lane", "optional")
                },
            )
        )
        afters.extend((index, name) for value in markers.get("after", ()) for name in split_list(value))
        for child in children:
            add(child, index)

    for node in filter(is_work, outline.root.children):
        add(node, None)
    if not items:
        raise PlanError([Note(0, "no tasks found; write each task as a list item")])
    names = {item.title.casefold(): index for index, item in enumerate(items)}
    names |= {item.key: index for index, item in enumerate(items) if item.key}
    edges = []
    for index, name in afters:
        line = items[index].line
        if name.casefold() in names:
            edges.append(Edge(index, names[name.casefold()], line, Strength.MARKED))
        elif stored := resolve and resolve(name):
            items[index].after.append(Dependency(stored, line, True))
        else:
            errors.append(Note(line, f'unknown reference "{name}"'))
    for edge in break_cycles(items, edges, errors, outline.warnings):
        items[edge.waiter].after.append(Dependency(edge.target, edge.line, True))
    if errors:
        raise PlanError(errors)
    name = next((item.title for item in items if item.kind != "task"), None)
    has_boxes = any(map(boxed, outline.nodes))
    return Plan(name=name, items=items, carrier="list items", has_boxes=has_boxes, warnings=outline.warnings)
