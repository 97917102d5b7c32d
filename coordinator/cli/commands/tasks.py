"""Commands that change tasks: `add`, `edit`, `retry`, `drop` and `reap`."""

from datetime import timedelta
from math import ceil
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from coordinator.cli.options import Agent, Id, checked, commas, duration
from coordinator.cli.session import Session, printable, read_text, say, say_in_inbox
from coordinator.render.durations import parse_time
from coordinator.render.words import stays_finished
from datalayer.model import validation

Priority = Annotated[
    str | None,
    Option(
        "-p",
        "--priority",
        metavar="P",
        parser=checked(validation.priority),
        help="critical, high, medium, low, or P0 to P2.",
    ),
]
Skills = Annotated[list[str] | None, Option("--skills", metavar="A,B", help="The skills that it needs.")]
After = Annotated[list[str] | None, Option("--after", metavar="ID", help="An item that it waits for. Repeatable.")]
Lane = Annotated[str | None, Option("--lane", metavar="LANE", help="Only claims in this lane get it.")]
Estimate = Annotated[timedelta | None, duration("--estimate", help="How long it should take.")]
Files = Annotated[
    list[str] | None, Option("--files", metavar="A,B", help="Its files. Tasks that share one never run at once.")
]
Assignee = Annotated[
    str | None,
    Option("--assignee", metavar="WHO", parser=checked(validation.EDITABLE["assignee"]), help="any, llm or human."),
]
Project = Annotated[str | None, Option("--project", metavar="NAME", help="The project whose context it gets.")]
Attempts = Annotated[int | None, Option("--attempts", metavar="N", min=0, help="The cap on attempts; 0 for none.")]
Owner = Annotated[str | None, Option("--owner", metavar="NAME", help="Reserve it for claims with this --owner.")]
Check = Annotated[str | None, Option("--check", metavar="CMD", help="It is done only if this command passes.")]
Tests = Annotated[
    str | None,
    Option("--tests", metavar="HOW", help="change: it may change old tests. first: it writes tests for a later task."),
]
Model = Annotated[str | None, Option("--model", metavar="NAME", help="The model that its agent starts with.")]
Body = Annotated[str | None, Option("-f", "--file", metavar="FILE", help="Read the description; - for stdin.")]
Description = Annotated[str | None, Option("-d", "--description", metavar="TEXT", help="The description.")]
Top = Annotated[bool, Option("--top", help="Put it first.")]
Bottom = Annotated[bool, Option("--bottom", help="Put it last.")]
Inbox = Annotated[bool, Option("--inbox", help="Hold it back until it is placed or retried.")]
At = Annotated[
    Any,
    Option("--at", metavar="TIME", parser=checked(parse_time), help="Not before this time (UTC) or delay."),
]


def add(
    session: Session,
    text: Annotated[str, Argument(metavar="TEXT", help="The title. Any further lines are the description.")],
    priority: Priority = None,
    skills: Skills = None,
    after: After = None,
    parent: Annotated[str | None, Option("--parent", metavar="ID", help="The item to add it under.")] = None,
    follows: Annotated[
        str | None, Option("--follows", metavar="ID", help="An earlier task, whose result goes into the brief.")
    ] = None,
    lane: Lane = None,
    estimate: Estimate = None,
    files: Files = None,
    top: Top = False,
    bottom: Bottom = False,
    inbox: Inbox = False,
    at: At = None,
    file: Body = None,
    description: Description = None,
    assignee: Assignee = None,
    optional: Annotated[bool, Option("--optional", help="No other task waits for it.")] = False,
    project: Project = None,
    attempts: Attempts = None,
    owner: Owner = None,
    check: Check = None,
    tests: Tests = None,
    model: Model = None,
    agent: Agent = None,
) -> None:
    """Add a task and print its id.

    \b
    Examples:
      jetpack add "Fix the flaky retry test" -p high --skills python
      jetpack add "Deploy" --after 1.2 --after 1.3 --lane ops --at 2h
      git diff | jetpack add "Review this change" -f -
    """
    title, _, rest = text.strip().partition("\n")
    from_file = read_text(file) if file else None
    body = "\n\n".join(filter(None, (rest.strip(), description, from_file)))
    values = _field_values(priority, skills, lane, estimate, files, assignee, project, attempts, owner)
    values |= _clearable(check=check, tests=tests, model=model)
    values = validation.clean({**values, "title": title, "description": body})
    place = _one_of(top=top, bottom=bottom, inbox=inbox)
    values |= {"parent_id": parent, "follows": follows, "place": place, "at": at, "optional": optional}
    jetpack = session.open(actor=agent)
    if after:
        values["dependencies"] = jetpack.resolve_ids(commas(after), parent)
    task, waiting = jetpack.adding(session.job_task, lambda: jetpack.data.tasks.create(**values))
    session.answer(task, lambda: [task.id])
    say_in_inbox(waiting)
    if task.status == "pending" and not (waiting or inbox or at):
        say(f"It is held back, as the rest of {task.parent_id} is. To queue it now: jetpack retry {task.id}")


def edit(
    session: Session,
    id: Id,
    title: Annotated[str | None, Option("--title", metavar="TEXT", help="The title.")] = None,
    description: Description = None,
    file: Body = None,
    priority: Priority = None,
    skills: Skills = None,
    after: After = None,
    not_after: Annotated[list[str] | None, Option("--not-after", metavar="ID", help="Stop waiting for it.")] = None,
    lane: Lane = None,
    estimate: Estimate = None,
    files: Files = None,
    assignee: Assignee = None,
    optional: Annotated[bool | None, Option("--optional/--required", help="Whether others wait for it.")] = None,
    project: Project = None,
    attempts: Attempts = None,
    owner: Owner = None,
    check: Check = None,
    tests: Tests = None,
    model: Model = None,
    top: Top = False,
    bottom: Bottom = False,
    inbox: Inbox = False,
    before: Annotated[str | None, Option("--before", metavar="ID", help="Put it just ahead of this task.")] = None,
    behind: Annotated[str | None, Option("--behind", metavar="ID", help="Put it just behind this task.")] = None,
    at: At = None,
    archived: Annotated[bool | None, Option("--archive/--unarchive", help="Hide a closed item.")] = None,
    agent: Agent = None,
) -> None:
    """Change an item, or its place in the order.

    On a group, all but the title, description, check and dependencies also apply to the open tasks inside it. An
    empty value clears skills, files, project, owner, check, tests or model.

    \b
    Examples:
      jetpack edit 1.2.1 -p critical --after 1.1
      jetpack edit 7 --top
    """
    _one_of(top=top, bottom=bottom, inbox=inbox, before=before, behind=behind)
    _one_of(description=description, file=file)
    others = {
        "title": title,
        "description": read_text(file) if file else description,
        "optional": optional,
        "place": _one_of(top=top, bottom=bottom, inbox=inbox),
        "before": before,
        "behind": behind,
        "at": at,
        "archived": archived,
        "add_dependencies": after and commas(after),
        "remove_dependencies": not_after and commas(not_after),
    }
    values = _field_values(priority, skills, lane, estimate, files, assignee, project, attempts, owner)
    values |= _clearable(check=check, tests=tests, model=model)
    values |= _without_none(others)
    if not values:
        raise BadParameter("name something to change")
    jetpack = session.open(actor=agent)
    for name in values.keys() & {"add_dependencies", "remove_dependencies"}:
        values[name] = jetpack.resolve_ids(values[name], id)
    task = jetpack.data.tasks.update(id, **values)
    session.confirm(task)
    if task.claimable and task.status == "completed" and values.keys() & {"title", "description"}:
        say(stays_finished(task.id))


def retry(
    session: Session,
    id: Id,
    answer: Annotated[
        str | None, Option("-r", "--answer", metavar="TEXT", help="Your answer, for the task's next brief.")
    ] = None,
    no_note: Annotated[bool, Option("--no-note", help="Do not make the answer a note on the plan.")] = False,
    agent: Agent = None,
) -> None:
    """Queue a task again, or answer its question.

    It also lets a task out of the inbox, ends a wait, restores what was dropped and reopens what was completed.

    \b
    Example:
      jetpack retry 1.2.1 -r "Yes, after 30 days"
    """
    session.confirm(session.open(actor=agent).data.tasks.retry(id, answer, share=not no_note))


def drop(
    session: Session,
    id: Id,
    release: Annotated[bool, Option("--release", help="Let its dependents go ahead.")] = False,
    cascade: Annotated[bool, Option("--cascade", help="Drop its dependents too.")] = False,
    reason: Annotated[str, Option("-r", "--reason", metavar="TEXT", help="Why, for the log.")] = "",
    agent: Agent = None,
) -> None:
    """Close an item without doing it.

    Nothing is deleted, and `retry` restores it.

    \b
    Example:
      jetpack drop 1.3 --cascade -r "Out of scope"
    """
    dependents: Any = _one_of(release=release, cascade=cascade) or "refuse"
    session.confirm(session.open(actor=agent).data.tasks.drop(id, dependents=dependents, reason=reason))


def reap(session: Session) -> None:
    """Take back expired leases now.

    Every other command does this too, so it is never required.

    \b
    Example:
      jetpack reap
    """
    tasks = session.open().data.tasks.reap()
    session.answer(tasks, lambda: [printable(f"{task.id} {task.status}: {task.note}") for task in tasks])
    if not (tasks or session.as_json):
        say("No lease has expired.")


def _field_values(
    priority: str | None,
    skills: list[str] | None,
    lane: str | None,
    estimate: timedelta | None,
    files: list[str] | None,
    assignee: str | None,
    project: str | None,
    attempts: int | None,
    owner: str | None,
) -> dict[str, Any]:
    return _clearable(project=project, max_attempts=attempts, owner=owner) | _without_none(
        {
            "priority": priority,
            "required_skills": skills and commas(skills),
            "lane": lane,
            "estimated_minutes": None if estimate is None else ceil(estimate.total_seconds() / 60),
            "files": files and commas(files),
            "assignee": assignee,
        }
    )


def _clearable(**options: object) -> dict[str, Any]:
    """Those that were given. An empty one clears its field."""
    return {name: value or None for name, value in _without_none(options).items()}


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _one_of(**flags: object) -> Any:
    chosen = [name for name, value in flags.items() if value]
    if len(chosen) > 1:
        raise BadParameter(f"--{chosen[0]} and --{chosen[1]} exclude each other")
    return chosen[0] if chosen else None
