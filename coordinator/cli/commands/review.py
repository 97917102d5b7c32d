"""What a person does about a run's work: `report`, `approve`, `reject` and `note`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coordinator.cli.options import Agent, Id, moment
from coordinator.cli.session import EMPTY, Session, printable, say
from coordinator.render.json import rejection_json, report_json, task_json
from datalayer import Invalid
from datalayer.model.changes import last_work, text_digest


def report(
    session: Session,
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="Only this plan or group.")] = None,
    since: Annotated[Any, moment(past=True, help="Only what happened after this, such as 22:00 or 12h.")] = None,
    whole: Annotated[bool, Option("--all", help="Show long lists and texts in full.")] = False,
) -> None:
    """Say what landed, what needs you, what looks suspect, and what it cost.

    \b
    Examples:
      jetpack report
      jetpack report 1 --since 12h
    """
    from coordinator.checkouts import last_run
    from coordinator.cli.render.report import report_lines
    from coordinator.git.mirror import Mirror
    from coordinator.git.repository import Repository

    jetpack = session.open()
    found = jetpack.report(plan, since)
    repository = None
    if found.branch:
        with suppress(Invalid):  # A store may be read from outside its repository.
            repository = last_run.up_to_date(Repository(Path.cwd(), found.branch), say)
    if isinstance(repository, Mirror):  # It has fetched, and may now know more of where the work is.
        found = jetpack.report(plan, since)

    def lines() -> list[str]:
        return list(report_lines(found, repository, whole=whole))[1:] if found.counts else []

    session.answer(report_json(found), lines)
    if not found.counts:
        session.say_none(EMPTY)


def approve(
    session: Session,
    id: Id,
    comment: Annotated[str | None, Option("-r", "--comment", metavar="TEXT", help="Later tasks read it.")] = None,
    agent: Agent = None,
) -> None:
    """Let a waiting change land, accept a task that changed nothing, or complete a person's task.

    \b
    Example:
      jetpack approve 1.2.1 -r "It was there already"
    """
    jetpack = session.open(actor=agent)
    task = jetpack.approve(id, comment)
    session.confirm(task)
    if task.pending_change and not session.as_json:
        change = last_work(jetpack.changes(task.id))
        fate = "A run lands it, once it has passed the check on the latest code"
        if change and change.answers != text_digest(task):
            fate = "Its text was edited after this change was made, so its agent goes on first"
        elif task.blockers:
            fate = "A run lands it, once what it waits for is done"
        say(f"{fate}. If no run is under way: jetpack run")


def reject(
    session: Session,
    id: Id,
    comments: Annotated[str, Option("-r", "--comments", metavar="TEXT", help="What must change.")],
    revert: Annotated[bool, Option("--revert", help="Have the next run revert the task's commits first.")] = False,
    agent: Agent = None,
) -> None:
    """Send work back, whether it has landed or not.

    The task goes to the front of the queue. If it is a person's task, it waits for a new one made of the comments.

    \b
    Example:
      jetpack reject 1.2.1 -r "Use the pool that we have" --revert
    """
    from coordinator.cli.render import views

    rejection = session.open(actor=agent).reject(id, comments, revert=revert)
    task, added, waiting, flagged = rejection

    def lines() -> Iterator[str]:
        yield printable(f"{task.id} {task.status}: {task.title}")
        for title, tasks in (
            ("It waits for this new task:", [added] if added else []),
            ("These wait for it again:", waiting),
            ("These were built on it, and are flagged:", flagged),
        ):
            if tasks:
                yield title
                yield from views.short_list(tasks)
        first = "reverts its commit, and then " if revert else ""
        yield f"The next run {first}takes {'that' if added else 'it'} first."

    session.answer(rejection_json(rejection), lines)


def note(
    session: Session,
    id: Id,
    text: Annotated[str, Argument(metavar="TEXT", help="What later agents should know.")],
    now: Annotated[bool, Option("--now", help="Interrupt running agents, so that they get it at once.")] = False,
    agent: Agent = None,
) -> None:
    """Add a note to the later briefs of an item and the tasks inside it.

    \b
    Example:
      jetpack note 1 "Dates are UTC everywhere"
    """
    jetpack = session.open(actor=agent)
    interrupted = [task.id for task in jetpack.note(id, text, now=now)]
    item = jetpack.data.tasks.get(id)
    lines = [printable(f"Noted on {item.id}: {item.title}")]
    if now:
        lines.append(f"Interrupted: {', '.join(interrupted) or 'none'}")
    session.answer(task_json(item) | {"interrupted": interrupted}, lambda: lines)
