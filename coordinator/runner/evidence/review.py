"""Evidence from a person, or from a second agent in a fresh session."""

from coordinator.proof.verdict import SILENCES
from coordinator.runner.context import REVIEW_FOLDER, Attempt, Run
from coordinator.runner.evidence import review_request, session
from coordinator.runner.evidence.session import Opinion, Place, Question
from coordinator.runner.model import Gathered, Outcome, Result
from coordinator.runner.settings import AUTO, Crew, Settings
from datalayer.model.changes import PERSON, Change, Evidence, Need, NeedKind, Verdict

NAME = "reviewer"


def reviewer_for(settings: Settings, author: Crew) -> Crew | None:
    """Where the run has workers of the same agent, it gets their arguments, which may choose a model or a login."""
    reviewer = settings.reviewer
    if not reviewer:
        return None
    for crew in (author, *settings.crews):
        if crew.preset and settings.review in (AUTO, crew.preset):
            return crew._replace(name=NAME, size=1)
    return reviewer


def agent_for(attempt: Attempt, need: Need) -> Crew | None:
    """None if no agent is asked for this need."""
    if need.kind is NeedKind.REVIEW and need.digest != PERSON and attempt.reviewer:
        return attempt.reviewer.crew
    return None


def may_go_unread(run: Run, attempt: Attempt, change: Change) -> bool:
    """A plain command's work does not wait for another crew's agent, if it would land in a run with no reviewer."""
    if run.settings.review != AUTO or attempt.crew.preset or not attempt.runs_job:
        return False
    kinds = {flag.kind for flag in run.jetpack.flags_of(change)}
    return change.verdict is not Verdict.TESTS_CHANGED and SILENCES not in kinds


def gather(run: Run, attempt: Attempt, change: Change, need: Need) -> Gathered | Result:
    jetpack = run.jetpack
    crew = agent_for(attempt, need)
    if not crew:
        doubts = [it.detail for it in jetpack.evidence(change) if it.need.digest == PERSON and not it.passed]
        return _for_person(_doubts(run, change), *doubts, change.result or "")
    # A run may have died before it acted on a rejection. Asked again, a model could answer otherwise.
    for found in jetpack.evidence(change):
        if found.need.kind is NeedKind.REVIEW and not found.passed:
            return _rejected(crew, found)
    reply = _ask(run, attempt, change)
    if reply.outcome in (Outcome.LIMITED, Outcome.NO_LOGIN, Outcome.OUT_OF_BUDGET):
        return reply
    opinion = session.parse(reply.detail) if reply.outcome is Outcome.COMPLETED else Opinion(None, reply.detail)
    if opinion.verdict is None:
        return without_verdict(run, crew, change, opinion.text)
    evidence = Evidence(change.id, need, None, opinion.verdict == "approve", opinion.text)
    if not evidence.passed:
        jetpack.add_evidence(evidence)
        return _rejected(crew, evidence)

    def approve() -> None:
        jetpack.add_evidence(evidence)
        jetpack.record_approval(attempt.claim, change, str(crew.preset), opinion.text)

    jetpack.atomically(approve)  # The evidence alone would let the change land with no approval on record.
    return Gathered()


def without_verdict(run: Run, crew: Crew, change: Change, said: str) -> Result:
    why = f"The reviewer, {crew.preset}, gave no verdict, so it is for you to decide."
    return _for_person(why, _doubts(run, change), said)


def _doubts(run: Run, change: Change) -> str:
    flags = [flag for flag in run.jetpack.flags_of(change) if flag.kind in review_request.IN_DOUBT]
    if change.verdict is Verdict.PROVED:
        change = change._replace(verdict=None)
    found = review_request.findings(change, flags)
    return f"It is in doubt ({'; '.join(found)})." if found else ""


def _for_person(*paragraphs: str) -> Result:
    return Result(Outcome.REVIEW, "\n\n".join(filter(None, paragraphs)).strip())


def _rejected(crew: Crew, evidence: Evidence) -> Result:
    return Result(Outcome.REJECTED, f"The reviewer, {crew.preset}, asks for changes.\n\n{evidence.detail}")


def _ask(run: Run, attempt: Attempt, change: Change) -> Result:
    assert attempt.reviewer
    request = review_request.request(run, attempt, change)
    question = Question("review", change.task, str(change.commit), request, review_request.HOW_TO_ANSWER)
    place = Place(attempt.folder / REVIEW_FOLDER, attempt.log, attempt.launcher)
    return session.ask(run, attempt.reviewer, place, question)
