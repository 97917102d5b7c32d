"""Reads an edited file the way that its plan was read before, and notices where that fails."""

from collections import Counter
from typing import Any

from coordinator.plans.files import parse
from coordinator.plans.origins import Origin
from coordinator.plans.reload import Difference
from coordinator.render.words import count
from datalayer.engine.store import Store
from datalayer.registries import sources
from datalayer.registries.sources import Source
from planloader import Note, Plan, PlanError
from planloader.plan import OWN_SYNTAX

LONGEST_LABEL = 20
"""How many characters may surround a title on its line, such as a bullet, a box and a number."""


def has_strategy(source: Source) -> bool:
    """False for a plan that was last loaded into a store of format 1, which did not record how it was read."""
    return "strategy" in source.settings


def has_new_markers(source: Source, plan: Plan) -> bool:
    """Whether the file has markers that were only text to the version that last loaded it."""
    return "reads_checks" not in source.settings and any(it.check or it.tests or it.model for it in plan.items)


def parse_again(store: Store, content: bytes, options: dict[str, Any], source: Source) -> Plan:
    """Parse with the strategy of the last load, unless the usual choice finds more of the stored tasks."""
    try:
        fresh = parse(store, content, options)
    except PlanError:  # A title such as "Cover it [tests: unit]" may have been loaded before that was a marker.
        options = options | {"loaded_titles": {origin.title for origin in _origins(store, source)}}
        fresh = parse(store, content, options)
    kept = source.settings.get("strategy")
    if "leaves" in options or fresh.exact or not kept or not _is_another(fresh, kept):
        return fresh
    try:
        as_before = parse(store, content, options | {"leaves": kept})
    except PlanError:
        return fresh
    stored = Counter(origin.title for origin in _origins(store, source) if origin.leaf and not origin.removed)
    found = (_titles(as_before) & stored).total()
    if not found or found < (_titles(fresh) & stored).total():
        return fresh
    if _titles(as_before) != _titles(fresh):
        other = f"a new plan would have {count(len(fresh.leaves), 'task')} from {fresh.carrier}"
        advice = f"switch with --leaves {fresh.strategy} --yes"
        doubt = Note(0, f"the tasks are read from {as_before.carrier} as before, but {other}; {advice}")
        as_before.doubt_tasks(doubt)
    else:  # Naming the strategy has silenced doubts that nobody has settled.
        as_before.task_doubts = fresh.task_doubts
        as_before.doubted = fresh.doubted
    return as_before


def _origins(store: Store, source: Source) -> list[Origin]:
    return [Origin.load(item.origin) for item in store.read(lambda tx: sources.loaded(tx, source.plan_id))[1:]]


def _titles(plan: Plan) -> Counter[str]:
    return Counter(task.title for task in plan.leaves)


def _is_another(plan: Plan, strategy: str) -> bool:
    return plan.strategy != strategy and not (plan.strategy in OWN_SYNTAX and strategy in OWN_SYNTAX)


def misreading(source: Source, content: bytes, plan: Plan, changes: list[Difference]) -> str | None:
    """Why these changes may come from reading the file in another way, and not from the author's edit."""
    kept = source.settings.get("strategy")
    if changes and kept and _is_another(plan, kept):
        return f"the tasks would now be read from {plan.carrier} (--leaves {plan.strategy}), not with --leaves {kept}"
    if plan.strategy in OWN_SYNTAX:
        return None
    if removed := [change.task for change in changes if change.kind == "removed"][:10]:
        of_items = {item.line for item in plan.items}
        lines = enumerate(content.decode().replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
        rest = [_plain(cell) for line, text in lines if line not in of_items for cell in text.split(" | ")]
        for task in removed:
            title = _plain(task.title)
            if any(title in text and len(text) <= len(title) + LONGEST_LABEL for text in rest):
                return f'this would drop "{task.title}" ({task.id}), which is still in the file'
    return None


def _plain(text: str) -> str:
    return " ".join(text.replace("**", "").replace("~~", "").split())
