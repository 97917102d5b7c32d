"""Finds a subject for a job's commit that the user's hook accepts, while its agent is still there to be asked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO

from coordinator.checkouts import commit_hook
from coordinator.checkouts.commit_hook import HookBroken
from coordinator.checkouts.job_checkout import Handover
from coordinator.delivery.writing import conventions, fitting, messages
from coordinator.delivery.writing.fitting import Fitter
from coordinator.delivery.writing.messages import Draft
from coordinator.git import commits, inert
from coordinator.git.repository import GitError
from coordinator.processes.launcher import Stopped
from coordinator.runner.attempt.capture import JobEnd, Site
from coordinator.runner.context import Attempt, Run
from coordinator.runner.model import Outcome, Result

MOST_QUESTIONS = 2
MOST_SAID = 1500
QUESTION = """
Your work is done, and will be committed for you. But this project's commit-msg hook refuses the commit subject:

    {subject}

{said}

Reply with only a subject line for the whole task that the hook will accept. Change no files, and do not run jetpack.
"""

Ask = Callable[[str], Result]


def choose(run: Run, attempt: Attempt, site: Site, ended: JobEnd, log: BinaryIO, ask: Ask | None) -> Site:
    """If none is found, the title stays, and the delivery deals with it. No work is held up for a subject."""
    if ended.result.outcome is not Outcome.COMPLETED or not commit_hook.exists(run.repository):
        return site
    try:
        subject = _search(run, attempt, site, ended.result.detail, log, ask)
    except (HookBroken, GitError, OSError, Stopped) as error:
        run.journal.note(attempt.task.id, f"the commit-msg hook gave no answer: {error}")
        return site
    if not subject:
        return site
    handover = site.handover._replace(subject=subject)
    with suppress(GitError, OSError):  # It matters only if the run dies before the work is saved.
        site.checkout.hand_over(handover)
    return site._replace(handover=handover)


def _search(run: Run, attempt: Attempt, site: Site, reply: str, log: BinaryIO, ask: Ask | None) -> str | None:
    repository = run.repository
    handover = site.handover
    task = run.jetpack.data.tasks.get(attempt.task.id)
    if task.status not in ("claimed", "in_progress"):  # Its job has failed it, split it or asked a question.
        return None
    result = task.result or reply
    draft = Draft("", [], result, handover.trailers)
    own = site.checkout.subjects(handover)
    subjects = [handover.subject, *_earlier_subjects(run, attempt), *messages.agents_subjects(own, [result, reply])]
    user = commits.person_of(repository.git("var", "GIT_COMMITTER_IDENT"))
    with commit_hook.opened(run.landing.source, run.workspace, run.watchdog, attempt.launcher, log) as hook:
        fitter = Fitter(hook, user, signs_off=conventions.read(repository).signs_off)
        found = fitter.fit(draft, subjects[: fitting.MOST_SUBJECTS])
        if found:
            return found.subject
        if not (ask and _has_files(site)):
            return None
        for _ in range(MOST_QUESTIONS):
            run.journal.note(task.id, "its agent is asked for a subject that the commit-msg hook accepts")
            said = f"It said:\n\n{fitter.refusal[-MOST_SAID:]}" if fitter.refusal else "It gave no reason."
            answer = ask(QUESTION.format(subject=inert.line(subjects[0]), said=said))
            if answer.outcome is not Outcome.COMPLETED:
                return None
            subjects = _offered(site, handover, answer.detail, own) or subjects
            found = fitter.fit(draft, subjects[: fitting.MOST_SUBJECTS])
            if found:
                return found.subject
    return None


def _has_files(site: Site) -> bool:
    return bool(site.checkout.read(site.handover, site.screen).changes)


def _earlier_subjects(run: Run, attempt: Attempt) -> list[str]:
    """They are about the whole task, where a new one may be about only what was mended."""
    made = [it for it in run.jetpack.changes(attempt.task.id) if it.result and it.has_files and it.commit]
    ids = filter(run.repository.has, (str(change.commit) for change in made[-1:]))
    return [commits.read(run.repository, id).subject for id in ids]


def _offered(site: Site, handover: Handover, reply: str, known: Sequence[str]) -> list[str]:
    """An agent may put words round its answer, or give it by making a commit."""
    lines = (line.strip().removeprefix("Subject:").strip("`*\"' ") for line in reply.splitlines())
    sentences = [line for line in lines if " " in line and not line.endswith(":")]
    sentences.sort(key=lambda line: not messages.PREFIX.match(line))
    return [*(it for it in site.checkout.subjects(handover) if it not in known), *sentences]
