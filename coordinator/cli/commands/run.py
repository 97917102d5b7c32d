"""`jetpack run`."""

import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Exit, Option

from coordinator.checkouts.scratch import find_repository
from coordinator.cli import project_file
from coordinator.cli.options import Plan, Readable, Variables, Writable, checked, commas, duration, moment
from coordinator.cli.project_file import ProjectFile
from coordinator.cli.render import views
from coordinator.cli.render.fleet import FleetView
from coordinator.cli.render.layout import wrap
from coordinator.cli.render.report import report_lines
from coordinator.cli.session import Session, read_text, say
from coordinator.cli.signals import interrupts_go_to
from coordinator.git.repository import DEFAULT_BRANCH
from coordinator.render.durations import parse_duration
from coordinator.render.json import report_json
from coordinator.render.words import count
from coordinator.reports.report import Report
from coordinator.runner.bounds import Bounds
from coordinator.runner.journal import Listener
from coordinator.runner.policy import Ending
from coordinator.runner.run import Runner
from coordinator.runner.settings import AUTO, Crew, Settings, crew, read_fleet, read_toml
from coordinator.sandbox import choice, grants
from coordinator.sandbox.grants import Grants
from datalayer import Invalid, StoreError
from datalayer.model import validation
from datalayer.model.records import DEFAULT_BACKOFF
from datalayer.model.transitions import OPEN

DEFAULT_LEASE = timedelta(minutes=5)
SHORTEST_LEASE = timedelta(seconds=1)
GIVE_UP_SECONDS = 10
EXIT_CODES = {"drained": 0, "broken": 1, "stuck": 5, "bounded": 5, "interrupted": 130}


Preset = Literal["claude", "codex", "gemini", "cursor", "opencode"]
# Who works. If the command line gives any of these, the file's are set aside.
WORKERS = ("command", "preset", "fleet")


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?([0-9]{1,9}\.?|[0-9]{0,9}\.[0-9]{1,9})", text.strip()):
        raise Invalid(f"{text!r:.80} is not a sum in dollars. Write it like 20 or 7.50")
    return float(text.strip().removeprefix("$"))


def _stall(text: str) -> timedelta:
    return timedelta(0) if text.strip() == "0" else parse_duration(text)


def run(
    session: Session,
    context: Context,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="What to run; with --preset, more arguments for it.")
    ] = None,
    size: Annotated[int | None, Option("-n", "--workers", metavar="N", min=1, help="How many. Default: 1.")] = None,
    preset: Annotated[Preset | None, Option(help="A known agent.")] = None,
    fleet: Annotated[str | None, Option("--fleet", metavar="FILE", help="A mixed fleet, in TOML.")] = None,
    skills: Annotated[list[str] | None, Option("--skills", metavar="A,B", help="The workers' skills.")] = None,
    lane: Annotated[str, Option("--lane", metavar="LANE", help="The lane to work in.")] = "default",
    plan: Plan = None,
    worktrees: Annotated[
        bool | None,
        Option("--worktrees/--no-worktrees", help="Give each attempt a clone, and land it. Default: with a preset."),
    ] = None,
    sandbox: Annotated[
        bool | None,
        Option("--sandbox/--no-sandbox", help="Confine jobs and checks. Default: with a preset or --worktrees."),
    ] = None,
    writable: Writable = None,
    readable: Readable = None,
    env: Variables = None,
    branch: Annotated[str | None, Option(metavar="NAME", help=f"Merge into this. Default: {DEFAULT_BRANCH}.")] = None,
    remote: Annotated[
        str | None, Option(metavar="NAME", help="Keep that branch on this git remote, for runs on several machines.")
    ] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="Prepares each fresh checkout.")] = None,
    verify: Annotated[str | None, Option(metavar="CMD", help="Must pass before a task is complete.")] = None,
    verify_jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Checks that may run at once. Default: one for each worker.")
    ] = None,
    batch: Annotated[int, Option(metavar="N", min=1, help="Waiting changes that one check may cover.")] = 1,
    keep_work: Annotated[
        bool | None, Option("--keep-work/--no-keep-work", help="Go on from earlier work. Default: only with a preset.")
    ] = None,
    no_base_check: Annotated[bool, Option("--no-base-check", help="Do not check the untouched base.")] = False,
    review: Annotated[
        Literal["auto", "none", "human", Preset] | None,
        Option(metavar="WHO", help="human or a preset, for each change; auto, for those in doubt; or none."),
    ] = None,
    evidence: Annotated[
        bool, Option("--evidence/--no-evidence", help="Run old tests on new code, and new tests on old code.")
    ] = True,
    tests: Annotated[
        list[str] | None, Option(metavar="GLOB", help="What counts as tests. Repeatable. Default: the usual names.")
    ] = None,
    audit: Annotated[
        bool | None, Option("--audit/--no-audit", help="Read a finished plan's whole change against the plan.")
    ] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="CMD", help="Another command that a preset's agent may run. Repeatable.")
    ] = None,
    timeout: Annotated[timedelta | None, duration("--timeout", help="Fail a command that takes longer.")] = None,
    stall: Annotated[
        timedelta | None,
        Option(
            metavar="D", parser=checked(_stall), help="Stop a job that is silent so long. Default: 20m for presets."
        ),
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="USD", parser=checked(_dollars), help="The most that its agents may spend.")
    ] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", min=0, help="The most tokens that they may use.")] = None,
    until: Annotated[Any, moment(help="Start nothing after this, such as 07:00 or 8h.")] = None,
    notify: Annotated[
        str | None, Option(metavar="CMD", help="Gets a line of JSON for a question, a pause and the end.")
    ] = None,
    backoff: Annotated[timedelta | None, duration("--backoff", help="The first wait to retry. Default: 10s.")] = None,
    attempts: Annotated[int | None, Option(metavar="N", min=0, help="The cap for each task; 0 for none.")] = None,
    lease: Annotated[timedelta | None, duration("--lease", help="Renewed while a job runs. Default: 5m.")] = None,
    watch: Annotated[bool, Option("--watch/--no-watch", help="Stay up for new work.", show_default=False)] = False,
    agent: Annotated[
        str, Option("--agent", metavar="NAME", envvar="JETPACK_AGENT", help="Workers are NAME-1, NAME-2 and so on.")
    ] = "worker",
    config: Annotated[
        str | None,
        Option(metavar="FILE", is_eager=True, callback=project_file.apply, help="Defaults. Default: jetpack.toml."),
    ] = None,
) -> None:
    """Put a fleet of agents on the open tasks.

    Each job gets its brief on stdin. Exit 0 completes the task, 75 hands it back for later, and anything else fails
    the attempt. The run exits 0 when all is done, and 5 when what is left needs a person. The first Ctrl-C lets running
    jobs finish, and the second stops them. jetpack init writes the options down in jetpack.toml.

    \b
    Examples:
      jetpack run -n 4 --worktrees --verify "pytest -q" --preset claude
      jetpack run --budget 20 --until 07:00
      jetpack run -n 2 --timeout 30m -- ./my-agent --fast
      jetpack run --fleet fleet.toml --worktrees
    """
    typed = {
        name for name in context.params if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
    }
    file: ProjectFile | None = context.meta.get(project_file.NAME)
    crews = _crews(context.params, typed, file)
    has_preset = any(it.preset for it in crews)
    if worktrees is None and has_preset:
        _require_repository()
        worktrees = True
    granted: Grants | None = grants.checked(writable or (), readable or (), env or ())
    if sandbox is None:
        sandbox = has_preset or worktrees
    if not sandbox:
        granted = None
    if not ("sandbox" in typed and sandbox):
        granted = choice.unless_off(granted)
    if review == "none":
        review = None
    if not worktrees:
        given = context.params | {"review": review}
        _refuse_without_worktrees(given, typed if "worktrees" in typed else set(context.params))
        branch = setup = verify_jobs = review = remote = audit = None
        batch = 1
    settings = Settings(
        crews=crews,
        plan=plan,
        lease=validation.span(DEFAULT_LEASE if lease is None else lease, "lease", SHORTEST_LEASE),
        timeout=timeout if timeout is None else validation.span(timeout, "timeout", timedelta(milliseconds=1)),
        backoff=validation.span(DEFAULT_BACKOFF if backoff is None else backoff, "backoff"),
        attempts=attempts and validation.number(attempts, "cap on attempts", 1),
        verify=verify,
        setup=setup,
        branch=(branch or DEFAULT_BRANCH) if worktrees else None,
        watch=watch,
        verify_jobs=verify_jobs,
        batch=batch,
        keep_work=keep_work,
        base_check=not no_base_check,
        allow=allow or (),
        stall=stall,
        bounds=Bounds(budget, max_tokens, until),
        notify=notify,
        review=review,
        remote=remote or None,
        grants=granted,
        reviewer=_reviewer(review, crews, lane),
        evidence=evidence,
        tests=tests or (),
        audit=bool(audit),
    )
    settings.bounds.require_enforceable([it.preset for it in (*settings.crews, settings.reviewer) if it])
    session.fix_address()
    if file and {"command", "setup", "verify"}.intersection(context.default_map or ()) - typed:
        os.chdir(file.path.parent)  # The file's commands were written for its folder.
    _run(session, settings, agent)


def _run(session: Session, settings: Settings, agent: str) -> None:
    view = FleetView(session, settings.plan)
    jetpack = session.open(actor=agent)
    runner = Runner(jetpack, settings, session.address(), Listener(view.tell, view.warn))
    began = jetpack.data.now()
    for file, doubts in jetpack.doubts(settings.plan, [workers.lane for workers in settings.crews]):
        views.repeat_doubts(file, doubts)
    with _interruptible(runner, view), view.following(runner):
        ending = runner.run()
    _close(session, runner, ending, jetpack.report(settings.plan, began))


def _reviewer(review: str | None, crews: list[Crew], lane: str) -> Crew | None:
    if review in (None, "human"):
        return None
    if review != AUTO:
        return crew("reviewer", [], review, 1, [], lane)
    return next((it._replace(name="reviewer", size=1) for it in crews if it.preset), None)


def _require_repository() -> None:
    if not find_repository():
        raise Invalid(
            "an agent works in a clone, so this folder needs git and a commit: git init && git add -A && "
            "git commit -m 'First commit'. To let it edit the folder itself, give --no-worktrees"
        )


def _refuse_without_worktrees(options: dict[str, Any], names: set[str]) -> None:
    given = {name for name in names if options[name] and (name, options[name]) != ("batch", 1)}
    if given & {"branch", "setup"}:
        raise BadParameter("--branch and --setup need --worktrees")
    if given & {"verify_jobs", "batch"}:
        raise BadParameter("--verify-jobs and --batch need --worktrees")
    if named := given & {"review", "remote", "tests", "audit"}:
        raise BadParameter(f"--{min(named)} needs --worktrees")


def _crews(options: dict[str, Any], typed: set[str], file: ProjectFile | None) -> list[Crew]:
    chosen = {name: options[name] for name in WORKERS if options[name] and name in typed}
    in_file = {name: options[name] for name in WORKERS if options[name] and name not in typed}
    tables = None
    if not chosen and "fleet" in in_file:
        chosen = {"fleet": in_file["fleet"]}
    elif not chosen and file and file.workers:
        tables = file.workers
    elif not chosen:
        chosen = in_file
    elif set(chosen) == {"command"} and chosen["command"][0].startswith("-"):
        chosen["preset"] = in_file.get("preset")  # No program's name begins so, but its arguments do.
    command, preset, fleet = map(chosen.get, WORKERS)
    if bool(fleet or tables) == bool(command or preset) or ((fleet or tables) and typed & {"size", "skills"}):
        raise BadParameter(
            "give a command after --, or --preset, or else a fleet with no -n or --skills. jetpack init sets one up"
        )
    folder = file.path.parent if file and not typed.intersection(WORKERS) else Path()
    with chdir(folder):  # Programs are found from the folder of the file that names them.
        if not (fleet or tables):
            size = options["size"] or 1
            skills = commas(options["skills"])
            return [crew(options["agent"], command or [], preset, size, skills, options["lane"])]
        text = read_text(fleet) if fleet else ""
        try:
            return read_fleet(read_toml(text) if fleet else {"workers": tables}, options["lane"])
        except Invalid as error:
            raise Invalid(f"{fleet or project_file.NAME}: {error}") from None


@contextmanager
def _interruptible(runner: Runner, view: FleetView) -> Iterator[None]:
    def handle(number: int) -> None:
        runner.interrupt(now=number != signal.SIGINT)
        if runner.interrupts == 1:
            view.wind_down()
        elif not last_resort.ident:
            last_resort.start()

    # A suspended process may hold the store's lock for good. The jobs are stopped by then, and the next run tidies up.
    last_resort = threading.Timer(GIVE_UP_SECONDS, os._exit, [EXIT_CODES["interrupted"]])
    last_resort.daemon = True
    try:
        with interrupts_go_to(handle):
            yield
    except StoreError:
        if runner.interrupts < 2:
            raise
        raise KeyboardInterrupt from None  # It gave up waiting for the store because it was told to stop.
    finally:
        last_resort.cancel()


def _close(session: Session, runner: Runner, ending: Ending, report: Report) -> None:
    repository = runner.repository
    counts = runner.counts
    left = sum(report.counts[status] for status in OPEN)

    def lines() -> Iterator[str]:
        yield from wrap((runner.summary(ending), "bold"))
        if left and ending.reason == "drained":
            yield from wrap(f"Other lanes still have {count(left, 'open task')}. See: jetpack status")
        if ending.reason in ("stuck", "bounded"):
            for reason in ending.details:
                yield from wrap(reason, lead=(("  - ", "dim"),))
        yield from report_lines(report, repository)

    session.mention_missing_store()
    if ending.reason == "broken":
        for reason in ending.details:
            say(f"jetpack: {' '.join(reason.split())}")
    data = {
        "completed": counts["completed"],
        "failedAttempts": counts["failed"],
        "branch": repository and repository.branch,
        "report": report_json(report),
    }
    session.answer(ending._asdict() | data, lines)
    raise Exit(EXIT_CODES[ending.reason])
