"""Checks the plan that an agent wrote. Each fault says what to change, and figures compare it with the original."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from coordinator.plans import drafts, files
from coordinator.plans.derived import markers, order
from coordinator.plans.derived.commission import FROM_MARKER, Commission, EarlierTask
from coordinator.plans.derived.original import Original, text_of
from coordinator.plans.rewording import is_reworded
from coordinator.scheduling.forecast import Forecast
from coordinator.scheduling.graph import TaskGraph
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.tasks import attempts, readiness, tree
from planloader import Note, Plan, PlanError, PlanItem
from planloader.syntax.derived import LeftOut, Lines, own_value, split_left_out, write_lines
from planloader.syntax.inline import excerpt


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

    def json(self) -> dict[str, Any]:
        return {
            "ok": not self.faults,
            "faults": [note._asdict() for note in self.faults],
            "warnings": [note._asdict() for note in self.warnings],
            "leftOut": [{"lines": write_lines(it.source_lines), "reason": it.reason} for it in self.left_out],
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
    try:
        plan = files.parse(store, text, {})
        finished = {task.key or task.title for task in commission.earlier if task.done}
        after = store.read(lambda tx: _figures(tx, plan, agents, finished))
    except PlanError as error:
        return Judgement(error.problems)
    faults = [*plan.doubts, *plan.warnings, *_lost_ids(commission, plan)]
    if not original:
        faults += (_invented(task) for task in plan.leaves if task.done and _name(task) not in finished)
        return Judgement(sorted(set(faults)), after=after)
    left_out = split_left_out(text)[1]
    comparison = _Comparison(original, plan, left_out, commission.earlier)
    unsourced = (task for task in plan.leaves if not task.source_lines)
    warnings = [Note(task.line, f"{_quoted(task)} comes from no line of the source") for task in unsourced]
    before = None
    with suppress(PlanError):
        before = store.read(lambda tx: _figures(tx, original.reading, agents, set()) if original.reading else None)
    faults = sorted({*faults, *comparison.faults()}, key=lambda it: (it.line, _numbers_in(it.message)))
    return Judgement(faults, warnings, left_out, before, after)


def _numbers_in(message: str) -> list[int]:
    return [int(word) for word in message.split() if word.isdecimal() and len(word) < 10]


def _front_matter_faults(commission: Commission, text: str) -> Iterator[Note]:
    original = commission.original
    version = own_value(text, "source-version")
    if not original:
        if version or FROM_MARKER.search(text):
            yield Note(0, "a goal has no lines; remove source, source-version and every [from: ...]")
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
        if task.claimable and _name(item) in finished:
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


def _name(task: PlanItem | EarlierTask) -> str:
    return task.key or task.title


def _quoted(task: PlanItem | EarlierTask) -> str:
    return f'"{excerpt(task.title)}"'


def _invented(task: PlanItem) -> Note:
    return Note(task.line, f"{_quoted(task)} is ticked, but the source does not mark all of it done; write it as [ ]")


def _successor(was: EarlierTask, plan: Plan) -> int | None:
    """The index of an earlier task in the new plan. As in a reload, its id decides, or else its title."""
    same = (index for index, it in enumerate(plan.items) if (it.key == was.key if was.key else it.title == was.title))
    return next(same, None)


def _lost_ids(commission: Commission, plan: Plan) -> Iterator[Note]:
    original = commission.original
    known = {task.key for task in commission.earlier}
    wording = original.wording(range(1, len(original.lines) + 1)) if original else set()
    renamed = {task.title: task for task in plan.leaves if not task.key or task.key not in known}
    for was in commission.earlier:
        index = _successor(was, plan)
        keep = f"[id: {was.key}]" if was.key else "its title"
        if index is None and was.title in renamed:
            task = renamed[was.title]
            yield Note(task.line, f"{_quoted(task)} had {keep} in the earlier plan; keep that id")
        elif index is None and (was.done or was.held) and (not was.wording or was.wording & wording):
            state = "finished" if was.done else "under way"
            yield Note(0, f"{_quoted(was)} of the earlier plan is {state}; keep it, with {keep}")
        elif index is not None and was.done and was.wording is None:
            task = plan.items[index]
            if task.kind == "task" and not task.done:
                yield Note(task.line, f"{_quoted(task)} is ticked in the earlier plan; keep it as [x]")


class _Comparison:
    def __init__(self, original: Original, plan: Plan, left_out: list[LeftOut], earlier: list[EarlierTask]) -> None:
        self._original, self._plan, self._left_out = original, plan, left_out
        self._tasks = {index: item for index, item in enumerate(plan.items) if item.kind == "task"}
        self._lines = {index: original.numbers(task.source_lines) for index, task in self._tasks.items()}
        self._covers = {index: original.tasks_on(lines) for index, lines in self._lines.items()}
        finished = ((_successor(was, plan), was) for was in earlier if was.done)
        self._finished = {index: was for index, was in finished if index is not None and index in self._tasks}

    def faults(self) -> Iterator[Note]:
        for item in self._plan.items:
            if item.parent is None or item.source_lines != self._plan.items[item.parent].source_lines:
                yield from self._bad_ranges(item.line, item.source_lines)
        for entry in self._left_out:
            yield from self._bad_ranges(entry.line, entry.source_lines)
            if not any(map(str.isalpha, entry.reason)):
                yield Note(entry.line, "say why these lines are left out, after their numbers")
        yield from self._unaccounted()
        yield from self._ticks()
        yield from self._passed_on()
        yield from self._order()
        yield from self._markers()

    def _bad_ranges(self, line: int, ranges: Lines) -> Iterator[Note]:
        count = len(self._original.lines)
        for first, last in ranges:
            if not 1 <= first <= last <= count:
                message = f"is no range of the source, which has lines 1-{count}; correct it"
                yield Note(line, f"{write_lines(((first, last),))} {message}")
            elif not self._original.numbers([(first, last)]):
                yield Note(line, f"the source is blank at {write_lines(((first, last),))}; give the task's own lines")

    def _theirs(self, index: int) -> str:
        task = self._original.items[index]
        return f"line {task.line} of the source ({_quoted(task)})"

    def _unaccounted(self) -> Iterator[Note]:
        original = self._original
        left_out = original.tasks_on(original.numbers(span for it in self._left_out for span in it.source_lines))
        for index in original.tasks.keys() - left_out.union(*self._covers.values()):
            line = original.items[index].line
            remedy = f'put it in a task\'s [from: ...], or add a line "Left out: {line} (the reason)"'
            yield Note(0, f"no task covers {self._theirs(index)}; {remedy}")

    def _covered_by(self, tasks: set[int]) -> set[int]:
        """The tasks of the original that these tasks of the plan carry out."""
        return set().union(*(self._covers[index] for index in tasks))

    def _ticks(self) -> Iterator[Note]:
        theirs = self._original.tasks
        closed = {index for index, task in self._tasks.items() if task.done or index in self._finished}
        in_closed = self._covered_by(closed)
        in_open = self._covered_by(self._tasks.keys() - closed)
        for index, task in self._tasks.items():
            done = {it for it in self._covers[index] if theirs[it].done}
            rest = self._covers[index] - done
            if index not in closed:
                lost_ticks = done - in_closed if rest else done
                remedy = "give that a ticked task of its own" if rest else "write it as [x]"
                for lost in lost_ticks:
                    yield Note(task.line, f"{_quoted(task)} is open, but {self._theirs(lost)} is done; {remedy}")
            elif index not in self._finished and (rest or not done):
                # The tick is right if this covers only ticked steps of a task, and an open task covers the others.
                ticks = {self._original.boxes.get(line) for line in self._lines[index]} - {None}
                if ticks != {True} or rest - in_open:
                    yield _invented(task)

    def _passed_on(self) -> Iterator[Note]:
        """Find new work that was put into a finished task, where it would count as done and be ticked unworked."""
        original = self._original
        for index, was in self._finished.items():
            old = was.wording
            if not old:
                continue
            for other in self._covers[index]:
                task = original.tasks[other]
                now = original.wording(original.span(task) & self._lines[index])
                if not (task.done or now & old or any(is_reworded(one, two) for one in old for two in now)):
                    remedy = "give that a task with a new id, unless the source ticks it"
                    message = f"{_quoted(was)} is finished, and did not include {self._theirs(other)}; {remedy}"
                    yield Note(self._tasks[index].line, message)

    def _markers(self) -> Iterator[Note]:
        covers = {
            index: it for index, it in self._covers.items() if not (index in self._finished or self._tasks[index].done)
        }
        for index, theirs, marker in markers.lost(self._original.items, self._plan.items, covers):
            task = self._tasks[index]
            yield Note(task.line, f"{self._theirs(theirs)} has {marker}; give that to {_quoted(task)} or its heading")

    def _order(self) -> Iterator[Note]:
        covers = {index: set() if index in self._finished else it for index, it in self._covers.items()}
        for waiter, target, later, first in order.missing(self._original.items, self._plan.items, covers):
            task, other = self._tasks[waiter], self._tasks[target]
            why = f"the source puts line {self._original.items[later].line} after {self._theirs(first)}"
            remedy = "take [optional] off that" if other.optional else f"add [after: {excerpt(_name(other))}]"
            yield Note(task.line, f"{_quoted(task)} must wait for {_quoted(other)}, since {why}; {remedy}")
