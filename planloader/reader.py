"""From text to a Plan: read the outline, choose a strategy, build the items, then find their dependencies."""

from collections.abc import Container, Iterator

from planloader.doubts import boxes, done, statements, tasks, wording
from planloader.doubts.order import about_assumed_order, about_free_tasks
from planloader.doubts.places import Places
from planloader.items.draft import Draft, Drafter
from planloader.order.cycles import Strength, break_cycles
from planloader.order.edges import Edges
from planloader.order.implied import imply_order, list_order
from planloader.order.stated import StatedOrder
from planloader.plan import Dependency, Doubt, Leaves, Note, Order, Plan, PlanError, Resolver
from planloader.strategies.choice import choose
from planloader.strategies.survey import survey_of
from planloader.syntax import derived
from planloader.syntax.inline import plain_title
from planloader.syntax.outline import Outline
from planloader.syntax.text import decode


def parse_plan(
    source: str | bytes,
    *,
    leaves: Leaves | None = None,
    order: Order = "implied",
    resolve: Resolver | None = None,
    loaded_titles: Container[str] = (),
) -> Plan:
    """Read a markdown plan, or raise a PlanError that lists all that is wrong with it.

    `leaves` names the one strategy to use, such as "boxes". `order` says what waits where the file states nothing:
    with "stated" nothing, with "numbered" what is numbered, and with "listed" every task, for the one before it.
    `resolve` gives the full id of a stored item, or None; it is asked only about an `[after: ...]` that names
    nothing in the file. A marker with a bad value is no error in one of the `loaded_titles`, where it is only text.
    """
    text = decode(source)
    original = derived.source_of(text)
    is_planned = derived.is_planned(text)
    if is_planned:
        text = derived.for_the_reader(text)
        leaves = leaves or "bullets"
    survey = survey_of(text, leaves)
    outline = survey.outline
    chosen = choose(survey, leaves)
    draft = Drafter(chosen[1], loaded_titles).run() if chosen else None
    if chosen is None or draft is None or not draft.tasks:
        remedy = f"nothing in it fits --leaves {leaves}" if leaves else 'write each as a list item, "- Like this"'
        raise PlanError([Note(0, f"the plan has no tasks; {remedy}"), *{*outline.warnings, *outline.doubts}])
    _order(draft, order, resolve)
    if draft.errors:
        raise PlanError(list(set(draft.errors)))
    places = Places(draft)
    # These two kinds of plan are written for this reader, and mean only what it reads.
    if not (outline.exact or is_planned):
        draft.task_doubts += _doubts_about_tasks(places, is_chosen=leaves is not None)
        draft.order_doubts += wording.notes_for(statements.unexplained(places, may_overlap=order == "implied"))
    return Plan(
        name=_name(outline),
        items=draft.items,
        description=draft.description,
        carrier=draft.reading.carrier,
        strategy=chosen[0],
        exact=outline.exact,
        source=original,
        has_boxes=draft.has_boxes,
        warnings=sorted({*draft.warnings, *tasks.skipped_lists(places)}),
        task_doubts=wording.notes_for(draft.task_doubts),
        order_doubts=wording.fewest(draft.order_doubts),
        doubted={doubt.key for doubt in draft.task_doubts},
    )


def _doubts_about_tasks(places: Places, *, is_chosen: bool) -> Iterator[Doubt]:
    """Whoever names the strategy has said what the tasks are, but not what becomes of other boxes and marks."""
    draft = places.draft
    if not is_chosen:
        yield from draft.reading.doubts
        yield from tasks.weak_evidence(draft)
        yield from tasks.left_out(places)
        yield from tasks.remarks(draft)
        yield from tasks.unread_titles(places)
    yield from tasks.repeated(draft)
    yield from tasks.put_off(places)
    yield from tasks.unclear_fences(places)
    yield from boxes.unexplained(places)
    yield from boxes.steps_apart(places)
    yield from boxes.contradictions(places)
    yield from done.unexplained(places)


def _order(draft: Draft, order: Order, resolve: Resolver | None) -> None:
    edges = Edges(draft, past_done=order in ("implied", "listed"))
    # Our own syntax promises that plain items wait for nothing.
    cautious = order == "implied" and not draft.reading.own_syntax
    stated = StatedOrder(draft, edges, cautious)
    stated.read(resolve)
    if order == "listed":
        list_order(draft, edges)
    elif order != "stated" and not stated.is_complete:
        assumed = imply_order(draft, edges, stated)
        draft.order_doubts += about_assumed_order(draft, assumed)
    stated.read_loose_wording()
    dropped: list[Note] = []
    kept = break_cycles(draft.items, list(edges.found.values()), draft.errors, dropped)
    for edge in kept:
        draft.items[edge.waiter].after.append(Dependency(edge.target, edge.line, edge.strength > Strength.IMPLIED))
    draft.warn_and_doubt(*dropped)
    if order != "listed":
        draft.order_doubts += about_free_tasks(draft, stated)


def _name(outline: Outline) -> str | None:
    if outline.exact:
        return plain_title(outline.front_matter.value("name") or "") or None
    heading = next((node.label for node in outline.nodes if node.kind == "heading"), None)
    if heading is None:
        return None
    return (plain_title(heading.text) if heading.is_labelled else heading.title) or None
