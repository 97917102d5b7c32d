"""Evidence from `[check: CMD]`, of a task or of a group that the task ends."""

from collections.abc import Sequence

from coordinator.proof.as_planned import as_planned
from coordinator.proof.split import split
from coordinator.runner.evidence.probes import Probe, Probes
from coordinator.runner.model import Outcome, Result
from coordinator.runner.tests_first import judging
from datalayer import Task
from datalayer.model.changes import Evidence, own_check_of
from datalayer.model.flags import named

PUT_BACK = (
    "The check is the plan's, so it runs with these as they were before your change: {paths}. "
    "If they are wrong, say so with `jetpack ask`."
)


def require(probes: Probes, item: Task, task: Task, base: str, commit: str) -> Probe | Result:
    """Run the check of `item`, which is the task or a group around it. Returns what has passed."""
    run = probes.run
    assert item.check
    tree = run.repository.tree_of(commit)
    base, commit = judging.for_own_check(run, task, probes.change, base, commit)
    planned = run.repository.tree_of(commit)
    put_back: Sequence[str] = ()
    if task.tests != "change":
        planned, put_back = as_planned(run.repository, base, commit, item.check, run.settings.tests)
    probe = probes.of("own-check", planned, commit, item.check)
    failure = probes.confirmed(probe, probes.once(probe)).result.failure
    # A group's check is about all its tasks, and so holds only for the files that it ran on.
    about = None if item is task else tree
    run.jetpack.add_evidence(Evidence(probes.change.id, own_check_of(item), about, not failure, failure or ""))
    if not failure:
        return probe
    hint = PUT_BACK.format(paths=named(put_back)) if put_back else ""
    return Result(Outcome.FAILED, f"{failure_for(item, task, failure)}\n\n{hint}".strip())


def failure_for(item: Task, task: Task, failure: str) -> str:
    if item.id == task.id:
        return f"The task's own check fails. {failure}"
    return f"This is the last task of {item.id} ({item.title}), whose check must now pass. {failure}"


def fails_without(probes: Probes, passed: Probe, base: str) -> bool:
    """The change's new tests stay, since a check that names one would fail for want of the file alone."""
    run = probes.run
    assert passed.command
    parts = split(run.repository, base, passed.commit, passed.command, run.settings.tests)
    if not parts.code or parts.mixed:
        return False
    probe = probes.of("own-check-before", parts.with_old_code, base, passed.command)
    checked = probes.once(probe)
    if run.landing.checker.admission.has_seen_chance:
        checked = probes.confirmed(probe, checked)
    return bool(checked.result.failure) and checked.result.option != "setup"
