"""The order of what is done once a plan's tasks are: its groups' checks, and then its audit."""

from coordinator.git.repository import BranchUnusable, GaveUp, GitError
from coordinator.processes.launcher import Stopped
from coordinator.runner.evidence import audit
from coordinator.runner.evidence.group_checks import check_groups
from coordinator.runner.evidence.inspection import HELD_ELSEWHERE, SETTLED, Inspection, if_abandoned
from coordinator.runner.model import Outcome, Result
from datalayer import Refused
from datalayer.model.audits import AuditState
from datalayer.model.whole_plan import WholePlan

NOT_YET = Result(Outcome.OVERTAKEN)
"""The plan has work to do after all."""
INTERRUPTED = Result(Outcome.STOPPED, "the run was interrupted")


def inspect(inspection: Inspection) -> Result:
    """It leaves no record held."""
    try:
        return _inspect(inspection)
    except Refused:
        return HELD_ELSEWHERE
    except (Stopped, GaveUp):
        result = INTERRUPTED
    except (GitError, OSError, BranchUnusable) as error:
        result = Result(Outcome.BROKEN, str(error))
    if inspection.record:
        try:
            inspection.conclude(AuditState.UNFINISHED, result.detail)
        except Refused:
            return HELD_ELSEWHERE
    return result


def _inspect(inspection: Inspection) -> Result:
    run = inspection.run
    plan = run.jetpack.whole_plan(inspection.plan_id)
    lanes = {task.lane for task in plan.items if task.claimable}
    inspection.lane = next((crew.lane for crew in run.settings.crews if crew.lane in lanes), "")
    if not (inspection.lane and _is_for_this_branch(inspection, plan)):
        return SETTLED
    for record in plan.audits:
        if record.state is not AuditState.RUNNING or record.branch != run.repository.branch:
            continue
        with if_abandoned(run, record) as is_abandoned:
            if not is_abandoned:
                return HELD_ELSEWHERE
            inspection.record = record
            audit.recover(inspection, plan)
        plan = run.jetpack.whole_plan(inspection.plan_id)
    if plan.root.status != "completed" or _has_optional_work(inspection, plan):
        return NOT_YET
    result = check_groups(inspection, plan)
    if result is not SETTLED or not inspection.auditor:
        return result
    return audit.audit(inspection, plan._replace(audits=run.jetpack.audits(plan.root.id)))


def _is_for_this_branch(inspection: Inspection, plan: WholePlan) -> bool:
    run = inspection.run
    if any(change.landed_at for own in plan.changes.values() for change in own):
        return bool(plan.landed_on(run.repository.branch))
    return plan.root.repository in ("", run.jetpack.repository)


def _has_optional_work(inspection: Inspection, plan: WholePlan) -> bool:
    """Optional tasks do not keep a plan open, but what they change belongs to it."""
    if all(item.closed for item in plan.items):
        return False
    settings = inspection.run.settings
    workers = [settings.terms(crew)._replace(plan=plan.root.id) for crew in settings.crews]
    return inspection.run.jetpack.remaining_for(workers).state == "moving"
