"""A person's decisions about work, and the way from one to the next."""

from fastapi import Response

from coordinator.reports.doubts import NO_DOUBT
from coordinator.reports.report import Report
from coordinator.server.board import consent, forms
from coordinator.server.board.consent import Unconfirmed
from coordinator.server.board.render import change_page, quoted
from coordinator.server.board.visit import Visit
from coordinator.service.operations import Service
from datalayer import Invalid, Refused, Task
from datalayer.model import validation
from datalayer.model.changes import rejected_on_branch

# A look does not settle these: the work must be mended, reverted or given up.
NEED_MORE = ("rejected_code", "tests_waiting")


def version(jetpack: Service, task: Task) -> str:
    """A digest of what a decision is about: the work, the task's text, and the tasks that it would touch."""
    work = [(change.id, change.commit, change.state) for change in jetpack.changes(task.id)]
    attempts = len(jetpack.attempts(task.id))
    touched = [(other.id, other.closed) for other in jetpack.built_on(task)]
    text = task.title, task.description
    return forms.digest(repr((task.status, task.pending_change, text, work, attempts, touched)))


def to_look_at(jetpack: Service, report: Report) -> list[str]:
    """The finished tasks that are in doubt, and that no person has let stand. The worst comes first."""
    done = {task.id for task in report.completed}
    ids = []
    for doubt in report.doubts().values():
        kinds = {flag.kind for flag in doubt.flags}
        if doubt.id in done and kinds.difference(NO_DOUBT) and kinds.isdisjoint(NEED_MORE):
            ids.append(doubt.id)
    looked = jetpack.looked_at(ids)
    return [id for id in ids if id not in looked]


def to_decide(jetpack: Service, report: Report) -> list[str]:
    """What waits for an approval, and then what has landed in doubt."""
    waiting = [
        stuck.task for stuck in report.needs_you if report.to_approve.get(stuck.task.id) in ("review", "no_change")
    ]
    return [*(task.id for task in sorted(waiting, key=lambda task: task.rank.age)), *to_look_at(jetpack, report)]


def decide(visit: Visit) -> Response:
    """Approves, rejects or lets stand, and goes on to the next change that needs a look, or to the report."""
    jetpack = visit.jetpack
    comments = visit.get("comments")
    decision = validation.choice(visit.get("decision") or "reject", "decision", ("approve", "reject", "keep"))

    def steps() -> Task:
        task = jetpack.data.tasks.get(visit.id)
        visit.caller.require("admin")
        if visit.get("version") != version(jetpack, task):
            raise Refused("this has changed since you opened it, so nothing was done. Load the page again to see how")
        if decision == "approve":
            jetpack.approve(task.id, comments)
        elif decision == "reject":
            jetpack.reject(task.id, comments or "", revert=bool(visit.get("revert")))
        else:
            jetpack.let_stand(task.id, comments or "")
        return task

    task = jetpack.atomically(steps)
    return visit.done(_what_was_done(jetpack, task, decision), _next_page(jetpack, task))


def _what_was_done(jetpack: Service, before: Task, decision: str) -> str:
    task = jetpack.data.tasks.get(before.id)
    if decision == "keep":
        return f"Kept {quoted(task)} as it is."
    if decision == "approve" and task.closed:
        return f"Approved {quoted(task)}. It is done."
    if decision == "approve":
        return f"Approved {quoted(task)}. {'A' if jetpack.live_runs() else 'The next'} run lands it."
    if task.pending_change == "revert":
        return f"Rejected {quoted(task)}. {'A' if jetpack.live_runs() else 'The next'} run reverts its code."
    if rejected_on_branch(jetpack.changes(task.id)):
        return f"Rejected {quoted(task)}. Its code stays on the branch until an agent has mended it."
    return f"Rejected {quoted(task)}."


def _next_page(jetpack: Service, task: Task) -> str:
    if waiting := jetpack.waiting_for_review():
        return change_page(min(waiting, key=lambda it: (it.rank.age < task.rank.age, it.rank.age)).id)
    others = to_decide(jetpack, jetpack.report())
    return change_page(others[0]) if others else "/board/report"


def revert(visit: Visit) -> Response:
    """Take code off the branch that was rejected without a revert."""
    jetpack = visit.jetpack

    def steps() -> Task:
        task = consent.current(visit)
        visit.caller.require("admin")
        if not rejected_on_branch(jetpack.changes(task.id)):
            raise Invalid(f"{task.id} has no rejected code on the branch any more. Nothing was changed")
        if task.status == "dropped":
            raise Invalid(f"{task.id} was dropped, and a run reverts only for an open task. Restore it first")
        reasons = [event.detail for event in jetpack.data.events.list(task.id) if event.kind == "rejected"]
        reason = reasons[-1] if reasons else "Its code was rejected."
        _, touched = consent.attempt(visit, lambda: jetpack.reject(task.id, reason, revert=True).task)
        text = f"A run takes the code of {task.id} off the branch, and an agent then starts it again."
        if task.held or task.pending_change:
            text += " The rework that it has now does not land."
        consent.require(visit, Unconfirmed("Revert this code?", {"Revert it": {}}, text, touched=touched))
        return task

    return visit.done(_what_was_done(jetpack, jetpack.atomically(steps), "reject"))
