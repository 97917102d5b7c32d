"""Looking things up."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from coordinator.cli.options import Id, Plan, checked, commas
from coordinator.cli.render import views
from coordinator.cli.render.layout import heading, row, wrap
from coordinator.cli.session import EMPTY, Session, printable, say
from coordinator.render.durations import format_minutes
from coordinator.render.evidence import last_words
from coordinator.render.json import attempt_json, evidence_json, record_json, task_json, usage_json
from coordinator.render.words import ending, size_words, spending, verdict_words
from datalayer import Task
from datalayer.model import validation
from datalayer.model.records import Attempt, Usage
from datalayer.model.transitions import OPEN, STATUSES

if TYPE_CHECKING:
    from coordinator.reports.verdicts import Judged


def _statuses(text: str) -> str:
    return ",".join(validation.choice(name, "status", STATUSES) for name in commas([text]))


def list_(
    session: Session,
    status: Annotated[
        list[str] | None,
        Option("--status", metavar="S", parser=checked(_statuses), help="Only these statuses."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Also what is closed, and plans, epics and groups.")] = False,
    plan: Plan = None,
    lane: Annotated[str | None, Option("--lane", metavar="LANE", help="Only this lane.")] = None,
    project: Annotated[str | None, Option("--project", metavar="NAME", help="Only this project.")] = None,
    thread: Annotated[
        str | None, Option("--thread", metavar="ID", help="List the tasks that --follows links to this one.")
    ] = None,
    archived: Annotated[bool, Option("--archived", help="Like --all, with what is archived too.")] = False,
) -> None:
    """List the open tasks in claim order.

    \b
    Examples:
      jetpack list --status ready
      jetpack list --all --plan 1 --json
    """
    jetpack = session.open()
    everything = everything or archived
    default_statuses = STATUSES if everything else OPEN
    statuses = commas(status) or default_statuses
    if thread:
        tasks = jetpack.data.tasks.thread(thread)
    else:
        tasks = jetpack.list(
            statuses, plan=plan, lane=lane, project=project, leaves_only=not everything, archived=archived
        )
    used = jetpack.data.events.latest()
    _answer(session, tasks, "No such tasks. See the others with: jetpack list --all" if used else EMPTY)


def search(
    session: Session,
    words: Annotated[list[str], Argument(metavar="TEXT", help="Words that must all occur.")],
    limit: Annotated[int, Option("--limit", metavar="N", min=1, help="The most results.")] = 50,
) -> None:
    """Search titles, descriptions and results.

    \b
    Example:
      jetpack search sessions table
    """
    tasks = session.open().data.tasks.search(" ".join(words), limit + 1)
    _answer(session, tasks[:limit], "Nothing matches.")
    if len(tasks) > limit:
        say(f"These are the first {limit}. See more with --limit.")


def _answer(session: Session, tasks: list[Task], if_none: str) -> None:
    session.answer(tasks, lambda: views.task_rows(tasks))
    if not tasks:
        session.say_none(if_none)


def show(session: Session, id: Id) -> None:
    """Show one item in full.

    \b
    Example:
      jetpack show 1.2.1
    """
    jetpack = session.open()
    task = jetpack.data.tasks.get(id)
    attempts = jetpack.attempts(id)
    usage = jetpack.usage(id)
    logs = [attempt.log for attempt in attempts if attempt.log]
    notes = [event for event in jetpack.data.events.list(id) if event.kind == "noted"]
    data = task_json(task) | {"attemptLog": list(map(attempt_json, attempts)), "usage": usage_json(usage)}
    files = jetpack.landed_files(task.id) if task.status == "completed" else []
    files = files or next((attempt.files for attempt in reversed(attempts) if attempt.files), [])
    data["changedFiles"] = files
    judged = jetpack.judged(task.id)
    data["evidence"] = evidence_json(judged.evidence if judged else None)
    if logs:
        data["logs"] = logs
    if notes:
        data["notes"] = list(map(record_json, notes))
    texts = {
        **(_evidence(task, judged) if judged else {}),
        "Changed files": "\n".join(files),
        "Notes for later briefs": "\n".join(f"{note.actor}: {note.detail}" for note in notes),
        "Attempts": "\n".join(_attempt(attempt) for attempt in attempts if attempt.phase),
        "Logs": "\n".join(log if os.path.exists(log) else f"{log} (removed, or on another machine)" for log in logs),
    }
    session.answer(data, lambda: _details(task, usage, texts))


def _evidence(task: Task, judged: "Judged") -> dict[str, str]:
    texts = {}
    if judged.evidence:
        texts["Evidence"] = verdict_words(*judged.evidence)
    if judged.size:
        texts["Size"] = size_words(judged.size)
    return texts | dict(last_words(judged, f"{task.result or ''}\n{task.note or ''}"))


def _attempt(attempt: Attempt) -> str:
    state = attempt.outcome or f"in the stage {attempt.phase}"
    began = f"{attempt.started_at:%F %T} UTC"
    who = f"{attempt.agent} with {attempt.model}" if attempt.model else attempt.agent
    return f"{attempt.number}. {began}  {who}  {state}  {spending(attempt.usage)}".rstrip()


def _details(task: Task, usage: Usage, texts: dict[str, str]) -> Iterator[str]:
    yield from wrap((task.title, "bold"), lead=((f"{task.id}  ", "dim"),))
    times = {
        "Lease until": task.lease_until,
        "Not before": task.not_before,
        "Created": task.created_at,
        "Closed": task.closed_at,
    }
    status = task.status if task.claimable else f"{task.status} ({task.item_type})"
    facts = {
        "Status": f"{status}, archived" if task.archived else status,
        "Agent": task.assigned_agent,
        "Priority": f"{task.priority}, optional" if task.optional else task.priority,
        "Inside": task.parent_id,
        "After": ", ".join(task.dependencies),
        "Follows": task.follows,
        "Skills": ", ".join(task.required_skills),
        "Files": ", ".join(task.files),
        "Estimate": None if task.estimated_minutes is None else format_minutes(task.estimated_minutes),
        "Lane": None if task.lane == "default" else task.lane,
        "Assignee": None if task.assignee == "any" else task.assignee,
        "Tests": task.tests,
        "Model": task.model,
        "Owner": task.owner,
        "Project": task.project,
        "Attempts": f"{task.attempts} used of {task.max_attempts or 'any number'}" if task.attempts else None,
        "Line": task.line,
        "Commit": task.commit,
        "Cost": spending(usage),
        **{label: f"{time:%F %T} UTC" for label, time in times.items() if time},
    }
    for label, value in facts.items():
        if value:
            yield from wrap(str(value), lead=((f"  {label:<12}", "dim"),))
    # The failure of an earlier attempt must not look like that of the finished work.
    note = {"Earlier note": ending(task.note or "", 400)} if task.status == "completed" else {"Note": task.note}
    own = {"Description": task.description, "Check": task.check, "Result": task.result}
    for label, text in (own | note | texts).items():
        if text:
            yield from heading(label)
            yield printable(text.rstrip())


def log(
    session: Session,
    id: Annotated[str | None, Argument(metavar="[ID]", help="Only this item's events.")] = None,
    last: Annotated[int | None, Option("-n", "--last", metavar="N", min=1, help="Only the newest N.")] = None,
    after: Annotated[int, Option("--since", metavar="EVENT", min=0, help="Only those after this event id.")] = 0,
) -> None:
    """Show who did what, oldest first. Times are UTC.

    \b
    Examples:
      jetpack log 1.2.1
      jetpack log -n 20
    """
    events = session.open().data.events.list(id, after=after, last=last)
    widest = max((len(event.item_id or "") for event in events), default=0)

    def lines() -> Iterator[str]:
        for event in events:
            item = [] if id else [((event.item_id or "").ljust(widest), "dim")]
            what = f"{event.kind} by {event.actor}" + (f": {event.detail}" if event.detail else "")
            yield row((f"{event.time:%m-%d %T}", "dim"), *item, last=what)

    session.answer([record_json(event) for event in events], lines)
