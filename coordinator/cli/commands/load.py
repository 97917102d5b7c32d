"""`jetpack load`, and its preview."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from shlex import quote
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, BadParameter, Option

from coordinator.cli.options import Agent, DryRun
from coordinator.cli.render import views
from coordinator.cli.render.layout import heading, paint, wrap
from coordinator.cli.session import PlanProblems, Session, print_json
from coordinator.plans import chains
from coordinator.plans.load_report import LoadReport
from coordinator.render.json import load_json
from coordinator.render.words import count, short
from coordinator.scheduling.forecast import DEFAULT_AGENTS
from datalayer import Task
from datalayer.memory import without_collection
from datalayer.model.hierarchy import without_dropped
from planloader import Note, PlanError
from planloader.plan import Leaves, Order

if TYPE_CHECKING:
    from coordinator.plans.issues import IssuesReport

MOST_CHANGES = 50
ORDER_HELP = (
    "Which tasks wait where the file gives no order: listed (all), implied (default), numbered or stated (none)."
)
ISSUES_HELP = "GitHub issues, in place of a file: their numbers, such as 7,9, or label:NAME."
LEAVES_HELP = f"What counts as a task: {', '.join(get_args(Leaves))}."


def load(
    session: Session,
    file: Annotated[str | None, Argument(metavar="FILE", help="A markdown plan, or - for stdin.")] = None,
    issues: Annotated[str | None, Option("--issues", metavar="WHICH", help=ISSUES_HELP)] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: its first heading.")] = None,
    dry_run: DryRun = False,
    agents: Annotated[
        int, Option("--agents", metavar="N", min=1, help="How many agents the forecast assumes.")
    ] = DEFAULT_AGENTS,
    into: Annotated[str | None, Option("--into", metavar="ID", help="Load it as an edit of this plan.")] = None,
    new: Annotated[bool, Option("--new", help="Make a new plan, even if the file was loaded before.")] = False,
    order: Annotated[Order | None, Option("--order", metavar="ORDER", help=ORDER_HELP)] = None,
    leaves: Annotated[Leaves | None, Option("--leaves", metavar="KIND", help=LEAVES_HELP)] = None,
    project: Annotated[str | None, Option("--project", metavar="NAME", help="The project of its tasks.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Accept a doubtful reading or reload.")] = False,
    agent: Agent = None,
) -> None:
    """Load a markdown plan, or apply its edits.

    Loading the same file again keeps ids, results and live claims. --order and --leaves are remembered.

    \b
    Examples:
      jetpack load plan.md --dry-run
      jetpack load plan.md --name "Auth System"
      jetpack load renamed.md --into bd-0001
      jetpack load --issues label:agent
    """
    if issues is not None:
        if file or order or leaves or new:
            raise BadParameter("--issues goes with no FILE, --new, --order or --leaves")
        with _progress() as progress:
            loaded = session.open(actor=agent).load_issues(
                issues, name=name, dry_run=dry_run, into=into, project=project, yes=yes, progress=progress
            )
        return _answer_issues(session, loaded, agents, dry_run)
    if file is None:
        raise BadParameter("give a FILE, or --issues")
    jetpack = session.open(actor=agent)
    with without_collection():
        with _progress() as progress:
            try:
                report = jetpack.load(
                    sys.stdin.buffer if file == "-" else file,
                    name=name, dry_run=dry_run, into=into, project=project, order=order, leaves=leaves, yes=yes,
                    new=new, progress=progress,
                )  # fmt: skip
            except PlanError as error:
                raise PlanProblems(file, error.problems) from None
            progress("Forecasting")
            answer = load_json(report, agents) if session.as_json else list(_lines(report, file, agents, dry_run))
        if isinstance(answer, dict):
            return print_json(answer)
        session.answer(None, lambda: answer)
    return views.warn(file, report.warnings)


def _answer_issues(session: Session, loaded: "IssuesReport", agents: int, dry_run: bool) -> None:
    report, unread = loaded
    if session.as_json:
        return print_json(load_json(report, agents) | {"unread": [task.id for task in unread]})

    def lines() -> Iterator[str]:
        if dry_run or report.differences or not report.reloaded:
            yield from _preview(report, agents)
        if unread:
            yield from heading("In the inbox", "their authors cannot write to the repository")
            yield from views.short_list(unread, report.own_ids)
            yield "Read each with: jetpack show ID   Then let agents have it with: jetpack retry ID"
            yield ""
        yield from wrap((_summary(report, dry_run), "bold"))

    session.answer(None, lines)
    return views.warn("jetpack", report.warnings)


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as display:
        line = display.add_task("Reading")
        yield lambda step: display.update(line, description=step, refresh=True)


def _lines(report: LoadReport, file: str, agents: int, dry_run: bool) -> Iterator[str]:
    has_preview = dry_run or report.differences or not report.reloaded
    if has_preview or report.doubts:
        yield from _verdict(report, "FILE" if file == "-" else quote(file))
    if has_preview:
        yield from _preview(report, agents)
    if report.chain:
        yield f"Its {chains.offer(report.chain, None if file == '-' else file)}"
    yield from wrap((_summary(report, dry_run), "bold"))


def _verdict(report: LoadReport, file: str) -> Iterator[str]:
    if not report.doubts:
        yield from wrap(("This reading is sure.", "green"), f" The tasks are read from {report.carrier}.")
    else:
        yield from wrap(("This reading is a guess.", "yellow"), f" The tasks are read from {report.carrier}.")
        yield from _doubts("About the tasks, or which are done:", report.task_doubts)
        yield from _doubts("About their order:", report.order_doubts)
        yield f"To have your agent work out the tasks and their order: jetpack plan {file}"
        if report.order_doubts:
            yield f"To run them one at a time, in file order: jetpack load {file} --order listed"
        if report.unconfirmed:
            yield f"No agent starts until you confirm the tasks, when a run asks or with: jetpack load {file} --yes"
        elif report.task_doubts:
            yield "You have confirmed these tasks."
    yield ""


def _doubts(title: str, doubts: list[Note]) -> Iterator[str]:
    if doubts:
        yield title
    for line, message in doubts:
        yield from wrap(message, lead=((f"  line {line}: " if line else "  ", "yellow"),))


def _preview(report: LoadReport, agents: int) -> Iterator[str]:
    items = without_dropped([report.plan, *report.tasks]) or [report.plan]
    by_id = {task.id: task for task in items}
    yield from views.outline(items, lambda shown: _dependencies(report, shown), report.own_ids)
    yield from views.checks(items)
    yield from views.critical_path(report.graph, by_id, report.own_ids)
    if ready := [by_id[id] for id in report.graph.ready()]:
        yield from heading("Ready now", f"{count(len(ready), 'task')}, best first")
        yield from views.short_list(ready, report.own_ids)
    yield from views.forecast_lines(report.forecast, agents, items)
    if report.reloaded:
        yield from _changes(report)
    yield ""


def _dependencies(report: LoadReport, shown: list[Task]) -> dict[str, str]:
    """Name the line behind each dependency, where that is not the item's own marker."""
    said: dict[str, dict[str, list[str]]] = {task.id: {} for task in shown}
    name = _namer(report.own_ids)
    own_line = {task.id: task.line for task in shown}
    for edge in report.edges:
        if edge.item in said:
            how = f" (line {edge.line})" if edge.stated else f" (implied, line {edge.line})"
            plain = edge.stated and edge.line == own_line[edge.item]
            said[edge.item].setdefault("" if plain else how, []).append(name(edge.needs))
    return {id: " and ".join(", ".join(needs) + how for how, needs in groups.items()) for id, groups in said.items()}


def _namer(own_ids: Mapping[str, str]) -> Callable[[str], str]:
    """Names an item as the file does, where that can mean only one item."""
    uses = Counter(own_ids.values())
    # A short id such as 1.2 would be taken for one of the file's own numbers.
    has_numbers = any(own[0].isdigit() for own in uses)

    def name(id: str) -> str:
        own = own_ids.get(id, "")
        if uses[own] == 1:
            return own
        return id if has_numbers else short(id)

    return name


def _changes(report: LoadReport) -> Iterator[str]:
    looks = {"added": ("+", "green"), "updated": ("~", "yellow"), "removed": ("-", "red")}
    if report.differences:
        yield from heading("Changes")
    for kind, task, detail in report.differences[:MOST_CHANGES]:
        sign, colour = looks[kind]
        yield from wrap(
            views.own_id(task, report.own_ids),
            task.title,
            (f"  [{detail}]" if detail else "", "dim"),
            lead=((f"  {sign} {task.id}  ", colour),),
        )
    if len(report.differences) > MOST_CHANGES:
        yield paint(f"  and {len(report.differences) - MOST_CHANGES:,} more", "dim")


def _summary(report: LoadReport, dry_run: bool) -> str:
    if report.reloaded:
        outcome = ", ".join(f"{number:,} {change}" for change, number in report.changes.items())
    else:
        outcome = count(report.changes["added"], "task")
    if dry_run:
        return f"Dry run: {outcome}. Nothing was written."
    if report.reloaded:
        return f"Reloaded {report.plan.id}: {outcome}."
    return f"Loaded {report.plan.id}: {outcome}. Put agents on it with: jetpack run"
