"""Runs the `[check: CMD]` of each group that no change has ended, as when its last task was dropped."""

from coordinator.render.code_spans import code_span
from coordinator.render.words import ending
from coordinator.runner.context import Run
from coordinator.runner.evidence import check
from coordinator.runner.evidence.inspection import HELD_ELSEWHERE, REOPENED, SETTLED, Inspection
from coordinator.runner.journal import Step
from coordinator.runner.model import Outcome, Result
from datalayer import Task
from datalayer.model.audits import AuditState, Finding, covering, has_rounds_left
from datalayer.model.changes import last_landed, own_check_of
from datalayer.model.whole_plan import WholePlan

MOST_TITLE = 80
MOST_ASKED = 2000
TO_MEND = "All the tasks of this group have ended, but its check, {check}, fails. Make it pass.\n\n{failure}"
FOR_PERSON = "The group's check fails again. Answer to have an agent mend it, or drop this task to accept that.\n\n{}"


def check_groups(inspection: Inspection, plan: WholePlan) -> Result:
    """It stops at the first that fails, since the plan is then open again."""
    for group in reversed(plan.items):  # A group comes after those inside it.
        if group.claimable or not group.check or group.status != "completed":
            continue
        if _has_passed_with_last_task(inspection.run, plan, group):
            continue
        result = _check(inspection, plan, group)
        if result is not SETTLED:
            return result
        plan = plan._replace(audits=inspection.run.jetpack.audits(plan.root.id))
    return SETTLED


def _has_passed_with_last_task(run: Run, plan: WholePlan, group: Task) -> bool:
    closed = [task for task in plan.tasks_in(group) if task.closed and not task.optional]
    last = max(closed, key=lambda task: task.closed_at or task.updated_at, default=None)
    if not last or last.status != "completed":
        return False
    if change := last_landed(plan.changes.get(last.id, [])):
        return any(it.passed and it.need == own_check_of(group) for it in run.jetpack.evidence(change))
    # A run without --worktrees has run it in the user's folder, and keeps no evidence.
    return any(it.ending == Outcome.COMPLETED and not it.branch for it in run.jetpack.attempts(last.id)[-1:])


def _check(inspection: Inspection, plan: WholePlan, group: Task) -> Result:
    run = inspection.run
    command = own_check_of(group).digest
    covers = f"{command} {covering(plan.tasks_in(group))}"
    earlier = plan.audits_on(run.repository.branch, group.id)
    concluded = [it for it in earlier if it.is_concluded and it.covers.startswith(command)]
    if any(it.covers == covers for it in concluded):
        return SETTLED
    if inspection.obstacle and inspection.obstacle.outcome is Outcome.STOPPED:
        return inspection.obstacle
    run.repository.refresh()
    tip = run.repository.tip()
    tree = run.repository.tree_of(tip)
    if any(it.tree == tree for it in concluded):
        return SETTLED
    with inspection.holding(plan, group.id, tree, covers) as is_ours:
        if not is_ours:
            return HELD_ELSEWHERE
        failure = _run(inspection, group, tip)
        if failure:  # That may be by chance, so a second run decides.
            failure = _run(inspection, group, tip)
        if not failure:
            inspection.conclude(AuditState.PASSED, "")
            run.journal.tell(Step("checked", group, "its check passes"))
            return SETTLED
        title = f"Make the check of {group.title[:MOST_TITLE]} pass"
        finding = Finding(title, TO_MEND.format(check=code_span(str(group.check)), failure=failure))
        if has_rounds_left(earlier):
            ended = inspection.conclude(AuditState.GAPS, failure, [finding])
        else:
            question = FOR_PERSON.format(ending(failure, MOST_ASKED))
            ended = inspection.conclude(AuditState.FOR_PERSON, failure, [finding._replace(question=question)])
    run.journal.tell(Step("checked", group, f"its check fails, so {ended.added[0]} is added"))
    return REOPENED


def _run(inspection: Inspection, group: Task, tip: str) -> str | None:
    variables = {"JETPACK_TASK_ID": group.id}
    checked = check.run_once(inspection.run, tip, inspection.launcher, inspection.log, variables, command=group.check)
    return checked.result.failure
