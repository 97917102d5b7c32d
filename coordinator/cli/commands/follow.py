"""`jetpack follow`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from coordinator.cli.render.layout import paint
from coordinator.cli.session import Session, printable, say
from coordinator.render.json import record_json
from coordinator.render.words import ending

if TYPE_CHECKING:
    from coordinator.delivery.following.findings import Look

MOST_SHOWN = 1500


def follow(
    session: Session,
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="Default: each open pull request.")] = None,
) -> None:
    """Turn a pull request's failed checks and review comments into tasks.

    It looks once, and replies to the comments whose tasks have been delivered. Only people with write permission
    give work. Others' comments are shown to you. jetpack run --pr does all this until the pull request is green.

    \b
    Examples:
      jetpack follow
      jetpack follow 1 --json
    """
    looks = session.open().follow(plan, progress=say)
    session.answer({"pullRequests": list(map(_json, looks))}, lambda: (line for it in looks for line in _lines(it)))
    if not session.as_json and any(look.has_work for look in looks):
        which = ", with --plan for one pull request at a time" if len(looks) > 1 else ""
        say(f"To have that done and delivered: jetpack run --pr{which}")


def _json(look: "Look") -> dict[str, Any]:
    data = record_json(look)
    del data["standing"], data["expectsChecks"]
    nested = {"checks": list(map(record_json, look.checks)), "comments": list(map(record_json, look.comments))}
    return data | nested | {"green": look.is_green, "summary": look.summary}


def _lines(look: "Look") -> Iterator[str]:
    yield paint(printable(look.summary), "green" if look.is_green else "bold")
    for task in look.added:
        yield printable(f"Added {task.id}: {task.title}")
        if task.note:
            yield paint(printable(f"  {task.note}"), "yellow")
    yield from look.deeds
    for comment in look.comments:
        yield ""
        yield paint(printable(comment.heading), "yellow")
        yield from (printable(f"  | {line}") for line in ending(comment.body, MOST_SHOWN).splitlines())
        yield paint(printable(f"  {comment.url}"), "dim")
