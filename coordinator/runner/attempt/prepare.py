"""Makes a job's checkout and its brief."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from coordinator.checkouts import baseline
from coordinator.checkouts.environments.ignored import Paths
from coordinator.checkouts.job_checkout import Handover, JobCheckout
from coordinator.git import commits, incoming
from coordinator.git.repository import ATTEMPT_BRANCHES
from coordinator.processes.shell import CommandResult, Shell
from coordinator.runner import follow, landings, preflight
from coordinator.runner.attempt import footing, waiting
from coordinator.runner.attempt.earlier_work import Start, start_of_merge, start_on
from coordinator.runner.attempt.work import write_brief
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import needs
from coordinator.runner.model import Outcome, Result
from coordinator.runner.reading import reading_store
from coordinator.runner.tests_first import hand_out
from datalayer.model.changes import Change, Kind, State, text_digest


class Prepared(NamedTuple):
    shell: Shell
    handover: Handover


def prepare(
    run: Run, attempt: Attempt, checkout: JobCheckout, slot: int, log: BinaryIO, news: str
) -> Prepared | Result:
    """`news` is for the brief."""
    repository = run.repository
    task = attempt.task
    if run.settings.keeps_work(attempt.crew):
        waiting.for_earlier_work(run, attempt)
    waiting.for_earlier_landing(run, attempt)
    repository.refresh()
    landed = landings.under_format_1(run, attempt)
    if landed:
        return landed
    under = footing.find(run, attempt)
    if isinstance(under, Result):
        return under
    tip = under.commit
    preflight.warn_of_prerequisites(run.jetpack, repository, task, tip)
    merge = follow.merging(run, task.id, tip)
    given = hand_out.Given(merge.draft) if merge else hand_out.given(run, attempt, tip)
    if isinstance(given, Result):
        return given
    start = start_of_merge(run, attempt, tip, merge) if merge else start_on(run, attempt, given.commit)
    start = start._replace(brief=under.brief + given.brief + start.brief + news)
    # No branch has the commit with the tests. Starting on top of it gives it a ref, which keeps it from `git gc`.
    if start.commit == given.commit and given.commit != tip:
        on_top = commits.create(repository, given.commit, repository.tree_of(given.commit), "Begin\n")
        start = start._replace(commit=on_top.id)
    run.journal.note(task.id, f"starts from {tip[:12]}" + (f", with {start.own.name}" if start.own else ""))
    shell, setup, copied = _set_up(run, attempt, checkout, start, slot, log)
    if setup and setup.failure:
        if start.commit == tip and run.settings.setup:
            return Result(Outcome.FAILED_AT_ONCE, setup.failure)
        more = f"{start.brief}\nWith these files, the setup fails. Mend that too. {setup.failure}\n"
        write_brief(run, attempt, more, checkout.with_own_python)
    handover = _handover(run, attempt, checkout, start, given.commit, is_as_committed=not (setup or copied))
    if merge:
        handover = handover._replace(trailers=[*handover.trailers, *incoming.trailers(merge.what)])
    _add_change(run, attempt, given.commit, start.own)
    checkout.hand_over(handover)
    return Prepared(shell, handover)


def _handover(
    run: Run, attempt: Attempt, checkout: JobCheckout, start: Start, base: str, *, is_as_committed: bool
) -> Handover:
    """All that is needed to turn the job's files into a change, even by another run."""
    task = attempt.task
    is_lent_inside = any(len(folder.parts) > 1 for folder in run.landing.source.node_modules)
    is_untouched = is_as_committed and not is_lent_inside
    return Handover(
        attempt.name,
        subject=task.title,
        trailers=[commits.TASK + task.id, *(commits.INCLUDES + commit for commit in start.includes)],
        parent=base,
        baseline=baseline.take(checkout.clone, start.commit, is_untouched=is_untouched, kept=checkout.kept),
        conflicts=start.conflicts,
        earlier_counts=_counts(start.own, attempt) if start.own else None,
        earlier_results=commits.results_up_to(run.jetpack.changes(task.id), start.own) if start.own else (),
    )


def _set_up(
    run: Run, attempt: Attempt, checkout: JobCheckout, start: Start, slot: int, log: BinaryIO
) -> tuple[Shell, CommandResult | None, list[str]]:
    """Returns the job's shell, how the setup went, and the documents that were copied in."""
    branch = ATTEMPT_BRANCHES + attempt.name
    variables = attempt.variables | {"JETPACK_SLOT": str(slot)}
    checkout.renew(start.commit, branch)
    while True:
        shell = checkout.shell(attempt.launcher, variables, log).reading(attempt.folder)
        copied = _copy_documents(run, checkout.path, Paths(checkout.kept))
        write_brief(run, attempt, start.brief, checkout.with_own_python)
        with reading_store(run) as connected:
            setup = checkout.set_up(connected(shell), run.watchdog)
        if not (setup and setup.failure and checkout.is_warm):
            return shell, setup, copied
        checkout.start_afresh(start.commit, branch)


def _counts(earlier: Change, attempt: Attempt) -> bool:
    return earlier.state is not State.REJECTED and earlier.answers == text_digest(attempt.claim.task)


def _add_change(run: Run, attempt: Attempt, tip: str, started_from: Change | None) -> None:
    draft = Change(
        id=0,
        task=attempt.task.id,
        attempt=attempt.record.number,
        name=attempt.name,
        kind=Kind.WORK,
        state=State.UNFINISHED,
        branch=run.repository.branch,
        base=tip,
        started_from=started_from.id if started_from else None,
        answers=text_digest(attempt.claim.task),
        parents=tuple(parent.id for parent in attempt.parents),
        needs=needs.of_run(run, Kind.WORK),
    )
    run.jetpack.add_change(attempt.claim, draft)


def _copy_documents(run: Run, checkout: Path, kept: Paths) -> list[str]:
    """Give the job the user's uncommitted plans and specifications, as they are now. An earlier job's copy may be
    among the ignored files that were `kept`."""
    plans = run.jetpack.plan_files()
    documents = preflight.uncommitted(run.repository, plans).documents if plans else []
    missing = [path for path in documents if path in kept or not (checkout / path).exists()]
    for path in missing:
        with suppress(FileNotFoundError):
            (checkout / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(run.repository.top / path, checkout / path)
    return missing
