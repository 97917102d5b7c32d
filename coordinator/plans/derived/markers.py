"""Whether a derived plan keeps the checks, and the words on tests and models, that its original gives."""

from collections.abc import Iterator, Mapping

from planloader import PlanItem
from planloader.syntax.commands import write_command


def lost(
    original: list[PlanItem], derived: list[PlanItem], covers: Mapping[int, set[int]]
) -> Iterator[tuple[int, int, str]]:
    """Each is a derived task, the item of the original whose marker it lacks, and that marker.

    `covers` has the original's tasks for each open task of the derived plan.
    """
    heirs: dict[int, list[int]] = {}
    for task, covered in covers.items():
        for index in {item for it in covered if not original[it].done for item in _lineage(original, it)}:
            heirs.setdefault(index, []).append(task)
    for index, tasks in heirs.items():
        item = original[index]
        checks = (derived[it].check or "" for task in tasks for it in _lineage(derived, task))
        # A task that does the work of two joins their checks.
        if item.check and not any(item.check in check for check in checks):
            yield tasks[-1], index, f"[check: {write_command(item.check)}]"
        if item.kind != "task":
            continue
        # Tests that have joined their code in one task are no longer written first.
        is_apart = all(original[it].tests == "first" for task in tasks for it in covers[task])
        needs_tests = item.tests == "change" or (item.tests == "first" and is_apart)
        if needs_tests and not any(derived[task].tests == item.tests for task in tasks):
            yield tasks[0], index, f"[tests: {item.tests}]"
        if item.model and not any(derived[task].model for task in tasks):
            yield tasks[0], index, f"[model: {item.model}]"


def _lineage(items: list[PlanItem], index: int | None) -> Iterator[int]:
    while index is not None:
        yield index
        index = items[index].parent
