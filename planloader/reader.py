"""From text to a Plan: read the outline, choose a strategy, build the items, then find their dependencies."""

import re

from planloader.build.items import Draft, draft_items
from planloader.order.cycles import Strength, break_cycles
from planloader.order.edges import Edges
from planloader.order.implied import imply_order, is_single_chain
from planloader.order.stated import StatedOrder
from planloader.plan import Dependency, Leaves, Note, Order, Plan, PlanError, Resolver
from planloader.strategies.headings import bold_title_lines
from planloader.strategies.preference import choose_reading
from planloader.strategies.skipped import skipped_lists
from planloader.strategies.survey import Survey
from planloader.syntax.inline import plain_title
from planloader.syntax.outline import Outline, read_outline
from planloader.syntax.text import decode

_NAME = re.compile(r"^name: (.+)", re.M)


def parse_plan(
    source: str | bytes,
    *,
    leaves: Leaves | None = None,
    order: Order = "implied",
    resolve: Resolver | None = None,
) -> Plan:
    """Read a markdown plan, or raise a PlanError that lists all that is wrong with it.

    `leaves` tries only the strategies that find that kind of task, such as "boxes". With `order="stated"`,
    numbering implies no sequence. `resolve` gives the full id of a stored item, or None; it is asked only
    about an `[after: ...]` that names nothing in the file.
    """
    text = decode(source)
    survey = Survey(read_outline(text), leaves)
    if bold := bold_title_lines(survey):
        survey = Survey(read_outline(text, as_headings=bold), leaves)
    outline = survey.outline
    reading = choose_reading(survey)
    draft = draft_items(outline, reading) if reading else None
    if draft is None or all(item.kind != "task" for item in draft.items):
        remedy = f"nothing in it fits --leaves {leaves}" if leaves else 'write each as a list item, "- Like this"'
        raise PlanError([Note(0, f"the plan has no tasks; {remedy}"), *outline.warnings])
    _order(draft, order, resolve)
    if draft.errors:
        raise PlanError(list(set(draft.errors)))
    return Plan(
        name=_name(outline),
        items=draft.items,
        description=draft.description,
        carrier=draft.reading.name,
        has_boxes=draft.has_boxes,
        warnings=sorted({*draft.warnings, *skipped_lists(draft, survey.hidden)}),
    )


def _order(draft: Draft, order: Order, resolve: Resolver | None) -> None:
    edges = Edges(draft)
    stated = StatedOrder(draft, edges)
    stated.read(resolve)
    states_all = stated.is_complete or draft.outline.exact or draft.reading.kind == "table"
    if order == "implied" and not states_all:
        imply_order(draft, edges, exempt=stated.placed)
    for edge in break_cycles(draft.items, list(edges.found.values()), draft.errors, draft.warnings):
        draft.items[edge.waiter].after.append(Dependency(edge.target, edge.line, edge.strength > Strength.IMPLIED))
    if is_single_chain(draft):
        message = "the numbering makes this plan a single chain; if tasks may run together, use --order stated"
        draft.warnings.append(Note(0, message))


def _name(outline: Outline) -> str | None:
    if outline.exact:
        return plain_title(named[1]) if (named := _NAME.search(outline.front_matter)) else None
    heading = next((node.label for node in outline.nodes if node.kind == "heading"), None)
    if heading is None:
        return None
    return (plain_title(heading.text) if heading.is_labelled else heading.title) or None
