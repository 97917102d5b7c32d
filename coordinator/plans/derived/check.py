"""Checks the plan that an agent wrote. Each fault says what to change, and figures compare it with the original."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from coordinator.plans import drafts, files
from coordinator.plans.derived.commission import FROM_MARKER, Commission
from coordinator.plans.derived.comparison import Comparison
from coordinator.plans.derived.earlier import lost_ids, name_of, quoted
from coordinator.plans.derived.original import Original, text_of
from coordinator.scheduling.forecast import Forecast
from coordinator.scheduling.graph import TaskGraph
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.tasks import attempts, readiness, tree
from planloader import Note, Plan, PlanError
from planloader.syntax.derived import (
    LeftOut,
    Remark,
    for_the_reader,
    is_planned,
    own_value,
    remarks,
    split_left_out,
    write_lines,
)
from planloader.syntax.outline import read_outline


class Figures(NamedTuple):
    tasks: int
    open_tasks: int
    unestimated: int
    critical_minutes: int
    critical_tasks: int
    agents: int
    minutes: int

    def json(self) -> dict[str, Any]:
        return {
            "tasks": self.tasks,
            "openTasks": self.open_tasks,
            "unestimated": self.unestimated,
            "criticalPath": {"minutes": self.critical_minutes, "length": self.critical_tasks},
            "forecast": {"agents": self.agents, "minutes": self.minutes},
        }


class Judgement(NamedTuple):
    faults: list[Note]
    warnings: Sequence[Note] = ()
    left_out: Sequence[LeftOut] = ()
    before: Figures | None = None
    """None for a goal, or an original that does not load."""
    after: Figures | None = None
    remarks: Sequence[Remark] = ()

    @property
    def nothing_left(self) -> str | None:
        """Why there is no work to do, if a sound answer has none."""
        if self.faults or not self.after or self.after.open_tasks:
            return None
        return next((it.reason for it in self.remarks if it.kind == "nothing left"), "every task is done")

    def _said(self, kind: str) -> list[dict[str, str]]:
        return [{"lines": write_lines(it.source_lines), "reason": it.reason} for it in self.remarks if it.kind == kind]

    def json(self) -> dict[str, Any]:
        return {
            "ok": not self.faults,
            "faults": [note._asdict() for note in self.faults],
            "warnings": [note._asdict() for note in self.warnings],
            "leftOut": [{"lines": write_lines(it.source_lines), "reason": it.reason} for it in self.left_out],
            "deferred": self._said("deferred"),
            "disputed": self._said("disputed"),
            "nothingLeft": self.nothing_left,
            "before": self.before and self.before.json(),
            "after": self.after and self.after.json(),
        }


def judge(store: Store, commission: Commission, answer: bytes | str, agents: int) -> Judgement:
    try:
        text = text_of(answer, "the plan")
    except Invalid as error:
        return Judgement([Note(0, str(error))])
    original = commission.original
    faults = list(_front_matter_faults(commission, text))
    if faults:
        # Check a copy with the right front matter, so that the agent hears of all the other faults in the same round.
        stamped = commission.stamped(text)
        added_lines = stamped.count("\n") - text.count("\n")
        others = judge(store, commission, stamped, agents).faults if stamped != text else []
        return Judgement(faults + [Note(line - added_lines if line else 0, message) for line, message in others])
    said = remarks(text)
    faults = [Note(it.line, "say why, at the end of this line") for it in said if not any(map(str.isalpha, it.reason))]
    nothing_left = next((it for it in said if it.kind == "nothing left"), None)
    finished = {name_of(task) for task in commission.earlier if task.done}
    try:
        plan = _read(store, text, may_be_empty=nothing_left is not None)
        after = store.read(lambda tx: _figures(tx, plan, agents, finished))
    except PlanError as error:
        return Judgement(error.problems)
    faults += [*plan.doubts, *plan.warnings]
    if plan.items:  # An answer with no tasks is not loaded, so the earlier plan loses nothing.
        faults += lost_ids(commission.earlier, original, plan)
    if nothing_left and after.open_tasks:
        faults.append(Note(nothing_left.line, "the plan has open tasks; remove this line, or them"))
    if not original:
        invented = (task for task in plan.leaves if task.done and name_of(task) not in finished)
        faults += (Note(it.line, f"{quoted(it)} is ticked, but no task has done it; leave it out") for it in invented)
        return Judgement(sorted(set(faults)), after=after, remarks=said)
    left_out = split_left_out(text)[1]
    comparison = Comparison(original, plan, left_out, said, commission.earlier)
    before = None
    with suppress(PlanError):
        before = store.read(lambda tx: _figures(tx, original.reading, agents, set()) if original.reading else None)
    faults = sorted({*faults, *comparison.faults()}, key=lambda it: (it.line, _numbers_in(it.message)))
    warnings = [] if faults else list(comparison.warnings())
    return Judgement(faults, warnings, left_out, before, after, said)


def _read(store: Store, text: str, *, may_be_empty: bool) -> Plan:
    if not any(node.kind == "item" for node in read_outline(for_the_reader(text)).nodes):
        if may_be_empty:
            return Plan(name=None, items=[])
        remedy = 'write each as "- [ ] Like this", or add a line "Nothing left: the reason"'
        raise PlanError([Note(0, f"the plan has no tasks; {remedy}")])
    return files.parse(store, text, {})


def _numbers_in(message: str) -> list[int]:
    return [int(word) for word in message.split() if word.isdecimal() and len(word) < 10]


def _front_matter_faults(commission: Commission, text: str) -> Iterator[Note]:
    original = commission.original
    version = own_value(text, "source-version")
    if not original:
        if version or FROM_MARKER.search(text):
            yield Note(0, "a goal has no lines; remove source, source-version and every [from: ...]")
        elif remarks(text) and not is_planned(text):
            yield Note(1, 'add "planned-by: jetpack" to the front matter, or the last lines are read as part of a task')
    elif not _names_its_source(commission, original, text):
        yield Note(1, f'begin with the lines "---", "source: {original.name}" and "---"; it is relative to the plan')
    elif version not in (None, original.version):
        remedy = f'correct every [from: ...], and then write "source-version: {original.version}"'
        yield Note(1, f"this was written for another version of the source; {remedy}")


def _names_its_source(commission: Commission, original: Original, text: str) -> bool:
    named = own_value(text, "source")
    if not named:
        return False
    if commission.output:
        return commission.is_ours(text, commission.output)
    return posixpath.normpath(named) == posixpath.normpath(original.name)


def _figures(tx: Transaction, plan: Plan, agents: int, finished: set[str]) -> Figures:
    root = tree.draft(tx, None, "", {"title": "Plan"})
    root.item_type = "plan"
    root.plan_id = root.id
    tasks = drafts.draft(plan, root, drafts.fresh_ids(plan, root.id), tx.now)
    own = {task.id for task in tasks}
    for task, item in zip(tasks, plan.items, strict=True):
        task.dependencies = [needs for needs in task.dependencies if needs in own]
        if task.claimable and name_of(item) in finished:
            task.status = "completed"
    readiness.derive([root, *tasks])
    graph = TaskGraph([root, *tasks])
    left = [task for task in tasks if task.claimable and not task.closed]
    return Figures(
        tasks=len(plan.leaves),
        open_tasks=len(left),
        unestimated=sum(task.estimated_minutes is None for task in left),
        critical_minutes=graph.critical_minutes(),
        critical_tasks=len(graph.critical_path()),
        agents=agents,
        minutes=Forecast(graph, tx.now, attempts.pace(tx)).minutes(agents),
    )
