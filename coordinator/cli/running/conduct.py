"""Carries a run out for the command line, from its first words to its report."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from shlex import quote

from typer import Exit

from coordinator.cli.render.fleet import FleetView
from coordinator.cli.render.layout import wrap
from coordinator.cli.render.report import report_lines
from coordinator.cli.running.detaching import Background
from coordinator.cli.running.interrupts import INTERRUPTED, interruptible
from coordinator.cli.session import Session, printable, say
from coordinator.processes.awake import Awake, keeping_awake
from coordinator.processes.presence import new_id, present
from coordinator.render.json import report_json
from coordinator.render.words import count
from coordinator.reports.report import Report
from coordinator.runner.journal import Listener
from coordinator.runner.policy import Ending
from coordinator.runner.run import Caller, Runner
from coordinator.runner.settings import Settings
from coordinator.service.operations import Service
from datalayer.model.transitions import OPEN

EXIT_CODES = {"drained": 0, "broken": 1, "stuck": 5, "bounded": 5, "interrupted": INTERRUPTED}


def conduct(session: Session, jetpack: Service, settings: Settings, background: Background | None) -> None:
    view = FleetView(session, settings.plan, is_detached=bool(background))
    began = jetpack.data.now()
    log = background.new_log() if background else None
    stack = ExitStack()

    def on_start(runner: Runner) -> None:
        if background and log:
            awake = stack.enter_context(keeping_awake())
            with suppress(OSError):  # Nobody may be reading any more, and the run is meant to outlive them.
                _say_started(session, runner, log, awake)
            background.leave_terminal(log)
            session.as_json = False  # The caller has had its answer, and the log is for a person.

    caller = Caller(new_id(), log, on_start)
    runner = Runner(jetpack, settings, session.address(), Listener(view.tell, view.warn), caller)
    with stack:
        presence = stack.enter_context(present(caller.run_id))
        with interruptible(runner, presence, view.wind_down), view.following(runner):
            ending = runner.run()
        # Another run may have started since, and this report is about this one.
        report = jetpack.report(settings.plan, began)._replace(run=jetpack.stored_run(presence.id))
        _close(session, runner, ending, report)


def _say_started(session: Session, runner: Runner, log: Path, awake: Awake) -> None:
    def lines() -> Iterator[str]:
        workers = count(runner.settings.workers, "worker")
        yield f"The run has started, with {workers}. It goes on if you close this terminal."
        if awake.program:
            yield f"{awake.program} keeps this machine awake until it ends. Leave a laptop open and plugged in."
        yield printable(f"Log: {quote(str(log))}")
        yield "Look: jetpack status   End it: jetpack stop   Afterwards: jetpack report"

    if awake.problem:
        say(f"warning: nothing keeps this machine awake. {awake.problem}")
    session.mention_missing_store()
    data = {"pid": os.getpid(), "log": str(log), "plan": runner.settings.plan, "keptAwakeBy": awake.program}
    session.answer(data, lines)


def _close(session: Session, runner: Runner, ending: Ending, report: Report) -> None:
    repository = runner.repository
    counts = runner.counts
    left = sum(report.counts[status] for status in OPEN)

    def lines() -> Iterator[str]:
        yield from wrap((runner.summary(ending), "bold"))
        if left and ending.reason == "drained":
            yield from wrap(f"Other lanes still have {count(left, 'open task')}. See: jetpack status")
        if ending.reason != "broken":
            for reason in ending.details:
                yield from wrap(reason, lead=(("  - ", "dim"),))
        yield from report_lines(report, repository, with_ending=False)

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
