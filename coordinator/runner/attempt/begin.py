"""Turns a claim into an attempt: its record, its log, and the jobs that it may run."""

from itertools import takewhile
from pathlib import Path

from coordinator.agents import relay
from coordinator.agents.agent_job import AgentJob
from coordinator.agents.jobs import Job, SandboxedJob
from coordinator.runner import escalation
from coordinator.runner.context import REVIEW_FOLDER, Attempt, Run
from coordinator.runner.evidence import review, session
from coordinator.runner.model import Stage
from coordinator.runner.settings import Crew
from datalayer import Claim, Task
from datalayer.model import records


def begin(run: Run, crew: Crew, claim: Claim, folder: Path) -> Attempt:
    log = run.workspace.logs / f"{folder.name}.log"
    log.touch()
    task, made = run.jetpack.atomically(lambda: _start(run, crew, claim, log))
    *before, record = made
    variables = {
        "JETPACK_TASK_ID": task.id,
        "JETPACK_ROLE": "work",
        "JETPACK_TOKEN": claim.token,
        "JETPACK_AGENT": str(task.assigned_agent),
        "JETPACK_BRIEF_FILE": str(folder / "brief.md"),
    }
    return Attempt(
        crew=crew,
        claim=claim,
        task=task,
        record=record,
        earlier=list(takewhile(lambda it: it.outcome != "completed", reversed(before))),
        folder=folder,
        log=log,
        variables=variables,
        launcher=run.new_launcher(),
        job=_author(run, crew._replace(model=record.model), claim, folder, log, variables),
        reviewer=_reviewer(run, crew, task, folder / REVIEW_FOLDER, log),
    )


def _start(run: Run, crew: Crew, claim: Claim, log: Path) -> tuple[Task, list[records.Attempt]]:
    jetpack = run.jetpack
    task = claim.task
    jetpack.start(claim, log=str(log))
    jetpack.record_attempt(claim, phase=Stage.PREPARE, branch=run.settings.branch, model=_model(run, crew, task))
    if run.settings.attempts is not None:
        task = jetpack.data.tasks.update(task.id, max_attempts=run.settings.attempts or None)
    return task, jetpack.attempts(task.id)


def _model(run: Run, crew: Crew, task: Task) -> str | None:
    if not (task.pending_change or (crew.preset and (crew.models or task.model))):
        return None
    earlier = run.jetpack.attempts(task.id)[:-1]
    if task.pending_change:  # No job will run, so a failed check counts against the change's author.
        return earlier[-1].model if earlier else None
    return escalation.choose(crew.models, task.model, earlier, run.jetpack.rejection_times(task.id))


def _author(run: Run, crew: Crew, claim: Claim, folder: Path, log: Path, variables: dict[str, str]) -> Job:
    if not (crew.preset or run.settings.sandboxed):
        return Job(crew, claim.task.id, run.settings.stall)
    usual = relay.ALLOWED if crew.preset else relay.FOR_SCRIPTS
    granted = [words[1] for words in map(str.split, run.settings.allow) if len(words) > 1 and words[0] == "jetpack"]
    to_run = run.relay(folder, [*usual, *granted], variables, claim)
    if not crew.preset:
        return SandboxedJob(crew, run.settings.stall, to_run)
    return AgentJob(crew, run.settings.stall_for(crew), to_run, log.with_suffix(".jsonl"))


def _reviewer(run: Run, author: Crew, task: Task, folder: Path, log: Path) -> Job | None:
    crew = review.reviewer_for(run.settings, author)
    return session.new_agent(run, crew, task.id, folder, log) if crew else None
