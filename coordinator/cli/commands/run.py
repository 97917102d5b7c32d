"""`jetpack run`."""

import os
import shlex
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option

from coordinator.cli.options import Plan, commas, duration
from coordinator.cli.render.fleet import FleetView
from coordinator.cli.render.layout import wrap
from coordinator.cli.session import Session, read_text, say
from coordinator.fleet.runner import Ending, Runner
from coordinator.fleet.settings import Crew, Settings, crew, read_fleet
from coordinator.render.words import count
from datalayer import Invalid, StoreError
from datalayer.model import validation
from datalayer.model.records import DEFAULT_BACKOFF
from datalayer.model.transitions import OPEN

DEFAULT_BRANCH = "jetpack/work"
DEFAULT_LEASE = timedelta(minutes=5)
SHORTEST_LEASE = timedelta(seconds=1)
GIVE_UP_SECONDS = 10
EXIT_CODES = {"drained": 0, "broken": 1, "stuck": 5, "interrupted": 130}


def run(
    session: Session,
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="What to run; with --preset, more arguments for it.")
    ] = None,
    size: Annotated[int | None, Option("-n", "--workers", metavar="N", min=1, help="How many. Default: 1.")] = None,
    preset: Annotated[Literal["claude", "codex", "gemini", "cursor"] | None, Option(help="A known agent.")] = None,
    fleet: Annotated[str | None, Option("--fleet", metavar="FILE", help="A mixed fleet, in TOML.")] = None,
    skills: Annotated[list[str] | None, Option("--skills", metavar="A,B", help="The workers' skills.")] = None,
    lane: Annotated[str, Option("--lane", metavar="LANE", help="The lane to work in.")] = "default",
    plan: Plan = None,
    worktrees: Annotated[bool, Option("--worktrees", help="Give each attempt a worktree, and land it.")] = False,
    branch: Annotated[str | None, Option(metavar="NAME", help=f"Merge into this. Default: {DEFAULT_BRANCH}.")] = None,
    setup: Annotated[str | None, Option(metavar="CMD", help="Prepares each fresh worktree.")] = None,
    verify: Annotated[str | None, Option(metavar="CMD", help="Must pass before a task is complete.")] = None,
    verify_jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Checks that may run at once. Default: one for each worker.")
    ] = None,
    batch: Annotated[int, Option(metavar="N", min=1, help="Waiting changes that one check may cover.")] = 1,
    keep_work: Annotated[
        bool | None, Option("--keep-work/--no-keep-work", help="Go on from earlier work. Default: only with a preset.")
    ] = None,
    no_base_check: Annotated[bool, Option("--no-base-check", help="Do not check the untouched base.")] = False,
    timeout: Annotated[timedelta | None, duration("--timeout", help="Fail a command that takes longer.")] = None,
    backoff: Annotated[timedelta | None, duration("--backoff", help="The first wait to retry. Default: 10s.")] = None,
    attempts: Annotated[int | None, Option(metavar="N", min=0, help="The cap for each task; 0 for none.")] = None,
    lease: Annotated[timedelta | None, duration("--lease", help="Renewed while a job runs. Default: 5m.")] = None,
    watch: Annotated[bool, Option("--watch", help="Stay up for new work.")] = False,
    agent: Annotated[
        str, Option("--agent", metavar="NAME", envvar="JETPACK_AGENT", help="Workers are NAME-1, NAME-2 and so on.")
    ] = "worker",
) -> None:
    """Put a fleet of agents on the open tasks.

    Each job gets its brief on stdin. Exit 0 completes the task, 75 hands it back for later, and anything else fails
    the attempt. The run exits 0 when all is done, and 5 when what is left needs a person. The first Ctrl-C lets running
    jobs finish, and the second stops them.

    \b
    Examples:
      jetpack run -n 4 --worktrees --verify "pytest -q" --preset claude
      jetpack run -n 2 --timeout 30m -- ./my-agent --fast
      jetpack run --fleet fleet.toml --worktrees
    """
    if (branch or setup) and not worktrees:
        raise BadParameter("--branch and --setup need --worktrees")
    if (verify_jobs or batch > 1) and not worktrees:
        raise BadParameter("--verify-jobs and --batch need --worktrees")
    if batch > 1 and "JETPACK_TASK_ID" in (verify or ""):
        raise BadParameter("one check cannot cover a batch if --verify is about JETPACK_TASK_ID")
    if bool(fleet) == bool(command or preset) or (fleet and (size or skills)):
        raise BadParameter("give a command after --, or --preset, or else --fleet with no -n or --skills")
    settings = Settings(
        crews=_fleet(fleet, lane) if fleet else [crew(agent, command or [], preset, size or 1, commas(skills), lane)],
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
    )
    view = FleetView(session, plan)
    jetpack = session.open(actor=agent)
    runner = Runner(jetpack, settings, session.address(), view.tell, view.warn)
    with _interrupts_go_to(runner, view), view.following(runner):
        ending = runner.run()
    elsewhere = len(jetpack.data.tasks.list(OPEN, plan=plan, leaves_only=True)) if ending.reason == "drained" else 0
    _close(session, runner, ending, elsewhere)


def _fleet(path: str, lane: str) -> list[Crew]:
    text = read_text(path)
    try:
        return read_fleet(text, lane)
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None


@contextmanager
def _interrupts_go_to(runner: Runner, view: FleetView) -> Iterator[None]:
    def handle(number: int, _: object) -> None:
        runner.interrupt(now=number != signal.SIGINT)
        if runner.interrupts == 1:
            view.wind_down()
        elif not last_resort.ident:
            last_resort.start()

    # A suspended process may hold the store's lock for good. The jobs are stopped by then, and the next run tidies up.
    last_resort = threading.Timer(GIVE_UP_SECONDS, os._exit, [EXIT_CODES["interrupted"]])
    last_resort.daemon = True
    # Under nohup, a hang-up stays ignored.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM, *hang_up)}
    try:
        yield
    except StoreError:
        if runner.interrupts < 2:
            raise
        raise KeyboardInterrupt from None  # It gave up waiting for the store because it was told to stop.
    finally:
        last_resort.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def _close(session: Session, runner: Runner, ending: Ending, elsewhere: int) -> None:
    repository, counts = runner.repository, runner.counts

    def lines() -> Iterator[str]:
        tally = f"{count(counts['completed'], 'task')} completed, {count(counts['failed'], 'attempt')} failed."
        yield from wrap((f"{'Stopped' if ending.reason == 'broken' else ending.reason.title()}: {tally}", "bold"))
        if elsewhere:
            yield from wrap(f"Other lanes still have {count(elsewhere, 'open task')}. See: jetpack status")
        for reason in ending.details if ending.reason == "stuck" else ():
            yield from wrap(reason, lead=(("  - ", "dim"),))
        if repository and repository.apart()[1]:
            branch = shlex.quote(repository.branch)
            yield f"Review: git log -p ..{branch}   Merge: git merge {branch}"
        elif repository:
            yield from wrap(f"There is nothing to review or merge on {repository.branch}.")

    session.mention_missing_store()
    if ending.reason == "broken":
        say(f"jetpack: {' '.join(ending.details[0].split())}")
    data = {
        "completed": counts["completed"],
        "failedAttempts": counts["failed"],
        "branch": repository and repository.branch,
    }
    session.answer(ending._asdict() | data, lines)
    raise Exit(EXIT_CODES[ending.reason])
