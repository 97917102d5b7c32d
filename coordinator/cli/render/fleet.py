"""What a run shows: a line for each step, and in a terminal a live panel below them."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import typer

from coordinator.cli.render.layout import bar, fit, paint, row, width
from coordinator.cli.session import Session, printable, say
from coordinator.render.durations import format_clock, format_minutes
from coordinator.render.words import count, dollars, spending
from coordinator.runner.loop import Runner, Step
from coordinator.runner.stages import KEPT, NO_CHANGE
from datalayer import StoreError

MOST_WORKER_ROWS = 16
LAST_LINES = 3
ERROR = r"(?i)(error|exception)(\[\w+\])?(:|$)|\bpanic(ked)?\b"
COLOURS = {"started": "blue", "completed": "green", "failed": "red", "broken": "red"}
WORDS = {"needs_human": "asked", "pending_retry": "failed"}
DOING = {"prepare": "preparing", "work": "working", "capture": "saving", "check": "checking", "land": "landing"}
WINDING_DOWN = "Letting running jobs finish. Ctrl-C again stops them."


def gist(failure: str) -> list[str]:
    """The first line and the last few, and the last error, which a test runner's summary may have pushed up."""
    lines = [line[-300:] for line in failure.splitlines() if any(map(str.isalnum, line))] or [failure.strip()[:300]]
    last = lines[-LAST_LINES - lines[-1].startswith(KEPT) :]
    errors = [line for line in lines if re.search(ERROR, line)][-1:]
    return list(dict.fromkeys([lines[0], *(line for line in errors if line not in last), *last]))


class FleetView:
    def __init__(self, session: Session, plan: str | None) -> None:
        self._session, self._plan = session, plan
        self._print: Callable[[str], None] = lambda line: typer.echo(line, err=session.as_json)
        self._progress = ""
        self._live = sys.stdout.isatty() and not session.as_json

    def wind_down(self) -> None:
        """For a signal handler, so not `print`, which it may have interrupted. A panel would draw over the line."""
        if not self._live:
            with suppress(OSError):
                os.write(2, f"\n{WINDING_DOWN}\n".encode())

    def warn(self, message: str) -> None:
        if self._live:
            self._print(paint(printable(f"warning: {message}"), "yellow"))
        else:
            say(f"warning: {message}")

    def tell(self, step: Step | str) -> None:
        """Text is about the run as a whole."""
        if isinstance(step, str):
            self._print(f"{paint(f'{datetime.now():%T}', 'dim')}  {paint(printable(step), 'yellow')}")
        else:
            self._tell_of_task(step)

    def _tell_of_task(self, step: Step) -> None:
        kind, task, detail, log, flags, usage = step
        word = kind if kind != "overtaken" else WORDS.get(task.status, task.status) if task.claimable else "split"
        title = f"{task.title} ({detail})" if kind in ("started", "recovered") else task.title
        if usage.cost_usd is not None:
            title = f"{title} ({dollars(usage.cost_usd)})"
        if detail.startswith(NO_CHANGE):
            title = f"{NO_CHANGE} {title}"
        cells = (f"{datetime.now():%T}", "dim"), (word.ljust(9), COLOURS.get(word, "yellow")), (task.id, "dim")
        self._print(row(*cells, last=title))
        for flag in flags:
            # Not wrapped, so that a path in it can be copied.
            self._print(paint(printable(f"{' ' * 10}{flag.kind.replace('_', ' ')}: {flag.detail}"), "yellow"))
        if word == "review":
            self._print(row((" " * 8, ""), last=f"It waits for you: jetpack diff {task.id}"))
        if word in ("failed", "asked", "conflict", "looped", "rejected") and log:
            final = ["No attempts are left."] * (task.status == "failed")
            for line in [*gist(detail or task.note or word), f"Log: {os.path.relpath(log)}", *final]:
                self._print(row((" " * 8, ""), last=line))

    @contextmanager
    def following(self, runner: Runner) -> Iterator[None]:
        if not self._live:
            yield
            return
        from rich.live import Live
        from rich.text import Text

        ended = threading.Event()
        measuring = threading.Thread(target=self._measure, args=(len(runner.workers), ended), daemon=True)
        measuring.start()
        try:
            with Live(get_renderable=lambda: Text.from_ansi("\n".join(self._panel(runner))), transient=True) as live:
                self._print = lambda line: live.console.print(Text.from_ansi(line), soft_wrap=True)
                yield
        finally:
            ended.set()
            measuring.join()

    def _measure(self, agents: int, ended: threading.Event) -> None:
        """On a connection of its own, since on a large plan this is slow and must not hold up the claims."""
        with suppress(StoreError), self._session.another() as jetpack:
            rest = 0.0
            while not ended.wait(rest):
                start = time.monotonic()
                counts = jetpack.progress(self._plan).counts
                done, total = counts["completed"], counts.total() - counts["dropped"]
                left = format_minutes(jetpack.forecast(self._plan).minutes(agents))
                self._progress = f"{bar(done / (total or 1), 20, 'green')}  {done:,}/{total:,} done, about {left} left"
                rest = max(0.5, 10 * (time.monotonic() - start))

    def _panel(self, runner: Runner) -> Iterator[str]:
        running = runner.running
        failures = runner.counts["failed"]
        yield ""
        spent = spending(runner.spent)
        yield (
            self._progress
            + paint(f", {count(failures, 'failure')}" * bool(failures), "red")
            + f", {spent}" * bool(spent)
        )
        widest = min(max(map(len, runner.workers)), 20)
        for worker in sorted(runner.workers, key=lambda worker: worker not in running)[:MOST_WORKER_ROWS]:
            if attempt := running.get(worker):
                minutes, seconds = divmod(int(time.monotonic() - attempt.started), 60)
                # With few workers, what each last did has a line of its own.
                roomy, activity = len(runner.workers) <= MOST_WORKER_ROWS // 2, attempt.job.activity
                doing = fit(
                    f"{attempt.task.id} {activity if activity and not roomy else attempt.task.title}",
                    max(width() - widest - 23, 10),
                )
                phase = paint(DOING.get(attempt.phase, attempt.phase).ljust(9), "blue")
                yield f"{fit(worker, widest)}  {minutes:>3}:{seconds:02d}  {phase}  {doing}"
                if activity and roomy:
                    yield paint(fit(" " * (widest + 21) + activity, width()), "dim")
            else:
                yield paint(f"{fit(worker, widest)}          {_why_idle(runner, worker)}", "dim")
        handed_in = [attempt for attempt in list(runner.attempts) if not attempt.needs_worker]
        for attempt in [it for it in handed_in if it.phase == "review"][:MOST_WORKER_ROWS]:
            activity = attempt.reviewer.activity if attempt.reviewer else None
            yield fit(f"In review: {attempt.task.id}  {activity or ''}", width())
        if queued := [attempt for attempt in handed_in if attempt.phase != "review"]:
            yield fit(f"In the merge queue: {', '.join(attempt.task.id for attempt in queued)}", width())
        if runner.interrupts == 1:
            yield paint(WINDING_DOWN, "yellow")


def _why_idle(runner: Runner, worker: str) -> str:
    if (crew := runner.workers[worker]).command in runner.rests.logged_out:
        return "stopped: no login, or no credit"
    return f"resting until {format_clock(until)}" if (until := runner.rests.until(crew)) else "idle"
