"""A fresh session reads a finished plan's whole change against the plan, and what it finds missing becomes work."""

from contextlib import suppress

from coordinator.agents.tally import Tally
from coordinator.delivery import diffs
from coordinator.git import merged
from coordinator.render.words import count, dollars
from coordinator.runner.evidence import audit_request, session
from coordinator.runner.evidence.inspection import HELD_ELSEWHERE, REOPENED, SETTLED, Inspection
from coordinator.runner.evidence.session import Place, Question
from coordinator.runner.journal import Step
from coordinator.runner.model import Outcome, Result
from datalayer import NotFound
from datalayer.model.audits import MOST_ROUNDS, Audit, AuditState, Finding, covering, has_rounds_left
from datalayer.model.flags import named
from datalayer.model.whole_plan import WholePlan

CHOICES = "Answer to have an agent do this, or drop this task to accept the plan as it is."
AFTER_ROUNDS = f"After {MOST_ROUNDS} rounds of further work, the audit still finds the plan unfinished."
NOTHING_CHANGED = "The audit found the plan unfinished, and the agents that were given its findings changed nothing."
NO_VERDICT = "The audit gave no verdict, so nobody has said that the plan is complete."
WHY_UNFINISHED = {
    Outcome.LIMITED: "its agent met a usage limit",
    Outcome.NO_LOGIN: "its agent has no login, or no credit",
    Outcome.OUT_OF_BUDGET: "the budget is spent",
}


def audit(inspection: Inspection, plan: WholePlan) -> Result:
    run = inspection.run
    earlier = [it for it in plan.audits_on(run.repository.branch) if it.is_concluded]
    # Merges and answers to the pull request change nothing about what the plan asks for, so they call for no audit.
    covers = covering(plan.planned_tasks())
    if any(it.covers == covers for it in earlier) or not _has_work_to_read(inspection, plan):
        return SETTLED
    if not inspection.obstacle:
        run.repository.refresh()
    tip = run.repository.tip()
    tree = run.repository.tree_of(tip)
    # The same files are never paid for twice.
    same = next((it for it in reversed(earlier) if it.tree == tree), None)
    if same and not _was_ignored(plan, same, earlier[-1]):
        return SETTLED
    if not same and inspection.obstacle and _is_left_already(plan, covers):
        return inspection.obstacle
    with inspection.holding(plan, None, tree, covers) as is_ours:
        if not is_ours:
            return HELD_ELSEWHERE
        if same:
            return _for_person(inspection, plan, NOTHING_CHANGED, same.said)
        if inspection.obstacle:
            return _leave(inspection, inspection.obstacle)
        run.journal.tell(Step("auditing", plan.root))
        with run.workspace.scratch() as folder:
            reply = _ask(inspection, plan, tip, Place(folder, inspection.log, inspection.launcher))
        return _conclude(inspection, plan, reply)


def recover(inspection: Inspection, plan: WholePlan) -> None:
    """Its run has died, but its agent's stream may have the verdict, and the cost."""
    record = inspection.record
    assert record
    reply = ""
    if record.preset:
        tally = Tally(record.preset, session.MOST_SAID)
        with suppress(OSError, KeyError):
            tally.read(str(inspection.log.with_suffix(".jsonl")))
            inspection.record = record._replace(usage=tally.usage)
            reply = tally.final_reply or ""
    if session.parse(reply).verdict:
        _conclude(inspection, plan, Result(Outcome.COMPLETED, reply))
    else:
        inspection.conclude(AuditState.UNFINISHED, "its run died")


def _has_work_to_read(inspection: Inspection, plan: WholePlan) -> bool:
    """Nobody is to pay for an audit of an old plan, whose work the user has merged or thrown away."""
    repository = inspection.run.repository
    landed = plan.landed_on(repository.branch)
    names = {change.name for change in landed if change.landed_as}
    if inspection.is_fresh or not names:
        return bool(landed)
    unmerged = merged.unmerged(repository, repository.git("rev-parse", repository.base), repository.tip())
    return not names.isdisjoint(map(merged.key, unmerged))


def _was_ignored(plan: WholePlan, same: Audit, last: Audit) -> bool:
    """Whether agents have closed its tasks, and left the files as they were. If a person did, that is a decision."""
    if same is not last or same.state is not AuditState.GAPS:
        return False
    added = [item for item in plan.items if item.id in same.added]
    done = [task for item in added for task in plan.tasks_in(item) if task.status == "completed"]
    return any(change.landed_at for task in done for change in plan.changes.get(task.id, []))


def _is_left_already(plan: WholePlan, covers: str) -> bool:
    return any(it.covers == covers and it.state is AuditState.UNFINISHED for it in plan.audits[-1:])


def _ask(inspection: Inspection, plan: WholePlan, tip: str, place: Place) -> Result:
    run = inspection.run
    assert inspection.auditor
    try:
        parts = run.jetpack.diff(plan.root.id).parts
    except NotFound as error:
        return Result(Outcome.FAILED, str(error))
    landed = [it for it in parts if it.place is diffs.Place.LANDED and it.branch == run.repository.branch]
    question = Question("audit", plan.root.id, tip, audit_request.request(plan, landed), audit_request.HOW_TO_ANSWER)
    agent = session.new_agent(run, inspection.auditor, plan.root.id, place.folder, place.log)
    agent.spend_from(inspection.account)
    inspection.agent = agent
    return session.ask(run, agent, place, question)


def _conclude(inspection: Inspection, plan: WholePlan, reply: Result) -> Result:
    if reply.outcome is not Outcome.COMPLETED:
        return _leave(inspection, reply._replace(detail=_why_unfinished(reply)))
    verdict, said = session.parse(reply.detail)
    if verdict is None:
        return _for_person(inspection, plan, NO_VERDICT, said)
    if verdict == "approve":
        _tell(inspection, plan, inspection.conclude(AuditState.PASSED, said), "nothing is missing")
        return SETTLED
    if not has_rounds_left(plan.audits_on(inspection.run.repository.branch)):
        return _for_person(inspection, plan, AFTER_ROUNDS, said)
    ended = inspection.conclude(AuditState.GAPS, said, audit_request.findings(said))
    _tell(inspection, plan, ended, f"{count(len(ended.added), 'gap')}, added as {named(ended.added)}")
    return REOPENED


def _why_unfinished(reply: Result) -> str:
    lines = reply.detail.strip().splitlines() or ["it was stopped"]
    words = " ".join(dict.fromkeys([lines[0], lines[-1]])).replace("The job ", "its agent ", 1)
    return WHY_UNFINISHED.get(reply.outcome, words[:300].rstrip("."))


def _leave(inspection: Inspection, why: Result) -> Result:
    inspection.conclude(AuditState.UNFINISHED, why.detail)
    return why


def _for_person(inspection: Inspection, plan: WholePlan, why: str, said: str) -> Result:
    title, text, _ = audit_request.as_one(said)
    ended = inspection.conclude(AuditState.FOR_PERSON, said, [Finding(title, text, f"{why} {CHOICES}\n\n{said}")])
    _tell(inspection, plan, ended, f"it is for you to decide, as {named(ended.added)}")
    return REOPENED


def _tell(inspection: Inspection, plan: WholePlan, ended: Audit, words: str) -> None:
    if ended.usage.cost_usd is not None:
        words += f"; {dollars(ended.usage.cost_usd)}"
    inspection.run.journal.note(plan.root.id, f"its audit ends as {ended.state}")
    inspection.run.journal.tell(Step("audited", plan.root, words))
