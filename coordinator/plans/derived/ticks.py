"""Which boxes to tick in an original, given the completed tasks of the plan that was derived from it."""

from collections import defaultdict
from collections.abc import Collection

from coordinator.plans.derived.link import changed
from coordinator.plans.derived.original import Original
from coordinator.plans.origins import Origin
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.registries import sources
from datalayer.registries.sources import DERIVED, Source


def earned(store: Store, source: Source, original: Original, except_for: Collection[str] = ()) -> set[int]:
    """The lines of the open boxes whose tasks are all completed. Raises `Invalid` if the lines may have moved."""
    said = source.settings[DERIVED]
    if original.version != said["version"]:
        raise Invalid(f"{changed('it')}. Run jetpack plan on it, and load the plan again")
    on_line = defaultdict(set)  # Whether each task that covers the line is completed.
    for task in store.read(lambda tx: sources.loaded(tx, source.plan_id)):
        if not task.line:
            continue
        origin = Origin.load(task.origin)
        if origin.leaf:
            for line in original.numbers(origin.source_lines):
                on_line[line].add(task.status == "completed" and task.id not in except_for)
    for line in original.numbers(said["left_out"]):
        on_line[line].add(False)

    def is_finished(lines: Collection[int]) -> bool:
        return set().union(*(on_line[line] for line in lines)) == {True}

    boxes = {line: is_finished([line]) for line, ticked in original.boxes.items() if not ticked}
    unfinished: set[int | None] = set()
    for index, item in reversed(list(enumerate(original.items))):
        if item.kind == "task":
            finished = is_finished(original.span(item))
            # A step whose line a derived task cites is ticked with that task. Other steps wait for the whole item.
            boxes |= {line: finished for line in item.boxes if line == item.line or not on_line[line]}
        else:
            finished = index not in unfinished and False not in on_line[item.line]
            boxes |= dict.fromkeys(item.boxes, finished)
        if not (finished or item.done or (item.optional and not _is_optional(original, item.parent))):
            unfinished.add(item.parent)
    return {line for line, finished in boxes.items() if finished}


def _is_optional(original: Original, index: int | None) -> bool:
    return index is not None and original.items[index].optional
