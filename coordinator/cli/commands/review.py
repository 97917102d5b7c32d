"""What a person does about a run's work: `report`, `approve` and `note`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coordinator.cli.options import Agent, Id, moment
from coordinator.cli.session import EMPTY, Session, printable
from coordinator.render.json import report_json
from datalayer import Invalid


def report(
    session: Session,
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="Only this plan or group.")] = None,
    since: Annotated[Any, moment(past=True, help="Only what happened after this, such as 22:00 or 12h.")] = None,
    whole: Annotated[bool, Option("--all", help="Cut no list short.")] = False,
) -> None:
    """Say what landed, what needs you, what looks suspect, and what it cost.

    \b
    Examples:
      jetpack report
      jetpack report 1 --since 12h
    """
    from coordinator.cli.render.report import report_lines
    from coordinator.fleet.git.repository import Repository

    found, repository = session.open().report(plan, since), None
    with suppress(Invalid):  # A store may be read from outside its repository.
        repository = Repository(Path.cwd(), found.branch) if found.branch else None
    session.answer(
        report_json(found), lambda: list(report_lines(found, repository, whole=whole))[1:] * bool(found.counts)
    )
    if not found.counts:
        session.say_none(EMPTY)


def approve(
    session: Session,
    id: Id,
    comment: Annotated[str | None, Option("-r", "--comment", metavar="TEXT", help="Later tasks read it.")] = None,
    agent: Agent = None,
) -> None:
    """Accept a task that changed nothing, or pass a person's gate.

    \b
    Example:
      jetpack approve 1.2.1 -r "It was there already"
    """
    session.confirm(session.open(actor=agent).approve(id, comment))


def note(
    session: Session,
    id: Id,
    text: Annotated[str, Argument(metavar="TEXT", help="What later agents should know.")],
    agent: Agent = None,
) -> None:
    """Add a note to every later brief at or below an item.

    \b
    Example:
      jetpack note 1 "Dates are UTC everywhere"
    """
    item = session.open(actor=agent).note(id, text)
    session.answer(item, lambda: [printable(f"Noted on {item.id}: {item.title}")])
