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
from coordinator.render.words import count, dollars, spending, verdict_words
from coordinator.reports.verdicts import Shown
from coordinator.runner.attempt.conclude import NO_CHANGE
from coordinator.runner.crews import Crews
from coordinator.runner.journal import Concluded, Step
from coordinator.runner.model import Move, Outcome, Stage
from coordinator.runner.progress import Place, Progress
from coordinator.runner.run import Runner
from coordinator.runner.settings import Crew
from datalayer import StoreError, Task
from datalayer.model.changes import Verdict

MOST_WORKER_ROWS = 16
LAST_LINES = 3
ERROR = r"(?i)(error|exception)(\[\w+\])?(:|$)|\bpanic(ked)?\b"
COLOURS = {"started": "blue", "completed": "green", "failed": "red", "broken": "red"}
WORDS = {"needs_human": "asked", "pending_retry": "failed"}
EXPLAINED = ("failed", "asked", "conflict", "looped", "rejected", "lost")
DOING = {Stage.PREPARE: "preparing", Stage.WORK: "working", Stage.CAPTURE: "saving", Stage.CHECK: "checking"}
WINDING_DOWN = "Letting running jobs finish. Ctrl-C again stops them."
WINDING_DOWN_DETACHED = "Letting running jobs finish. To stop them too: jetpack stop --now"


def gist(failure: str) -> list[str]:
    """The first line and the last few, and the last error, which a test runner's summary may have pushed up."""
    lines = [line[-300:] for line in failure.splitlines() if any(map(str.isalnum, line))] or [failure.strip()[:300]]
    last = lines[-LAST_LINES:]
    errors = [line for line in lines if re.search(ERROR, line)][-1:]
    return list(dict.fromkeys([lines[0], *(line for line in errors if line not in last), *last]))


class FleetView:
    def __init__(self, session: Session, plan: str | None, *, is_detached: bool = False) -> None:
        self._session = session
        self._plan = plan
        self._print: Callable[[str], None] = lambda line: typer.echo(line, err=session.as_json)
        self._progress = ""
        self._live = sys.stdout.isatty() and not (session.as_json or is_detached)
        self._winding_down = WINDING_DOWN_DETACHED if is_detached else WINDING_DOWN

    def wind_down(self) -> None:
        """A signal handler calls this, and may have interrupted `print`. In a terminal, the panel says it instead."""
        if not self._live:
            with suppress(OSError):
                os.write(2, f"\n{self._winding_down}\n".encode())

    def warn(self, message: str) -> None:
        if self._live:
            self._print(paint(printable(f"warning: {message}"), "yellow"))
        else:
            say(f"warning: {message}")

    def tell(self, what: Step | Concluded | str) -> None:
        """Text is about the run as a whole."""
        if isinstance(what, str):
            self._print(f"{paint(f'{datetime.now():%T}', 'dim')}  {paint(printable(what), 'yellow')}")
        elif isinstance(what, Step):
            self._headline(
                what.word, what.task, f"{what.task.title} ({what.remark})" if what.remark else what.task.title
            )
        else:
            self._tell_of_end(what)

    def _headline(self, word: str, task: Task, title: str) -> None:
        cells = (f"{datetime.now():%T}", "dim"), (word.ljust(9), COLOURS.get(word, "yellow")), (task.id, "dim")
        self._print(row(*cells, last=title))

    def _tell_of_end(self, ended: Concluded) -> None:
        title = ended.task.title
        if ended.usage.cost_usd is not None:
            title = f"{title} ({dollars(ended.usage.cost_usd)})"
        if ended.changed_nothing:
            title = f"{NO_CHANGE} {title}"
        self._headline(_word(ended), ended.task, title)
        shown = _verdict(ended)
        if shown and all(flag.kind != shown.verdict for flag in ended.flags):
            colour = "green" if shown.verdict is Verdict.PROVED else "yellow"
            self._print(paint(printable(f"{' ' * 10}{verdict_words(*shown)}"), colour))
        for flag in ended.flags:
            # It is not wrapped, so that a path in it can be copied.
            self._print(paint(printable(f"{' ' * 10}{flag.kind.replace('_', ' ')}: {flag.detail}"), "yellow"))
        for line in _explanation(ended):
            self._print(row((" " * 8, ""), last=line))

    @contextmanager
    def following(self, runner: Runner) -> Iterator[None]:
        if not self._live:
            yield
            return
        from rich.live import Live
        from rich.text import Text

        ended = threading.Event()
        measuring = threading.Thread(target=self._measure, args=(runner.settings.workers, ended), daemon=True)
        measuring.start()
        try:
            with Live(get_renderable=lambda: Text.from_ansi("\n".join(self._panel(runner))), transient=True) as live:
                self._print = lambda line: live.console.print(Text.from_ansi(line), soft_wrap=True)
                yield
        finally:
            ended.set()
            measuring.join()

    def _measure(self, agents: int, ended: threading.Event) -> None:
        """It uses a connection of its own, since on a large plan this is slow and must not hold up the claims."""
        with suppress(StoreError), self._session.another() as jetpack:
            rest = 0.0
            while not ended.wait(rest):
                start = time.monotonic()
                counts = jetpack.progress(self._plan).counts
                done = counts["completed"]
                total = counts.total() - counts["dropped"]
                left = format_minutes(jetpack.forecast(self._plan).minutes(agents))
                self._progress = f"{bar(done / (total or 1), 20, 'green')}  {done:,}/{total:,} done, about {left} left"
                rest = max(0.5, 10 * (time.monotonic() - start))

    def _panel(self, runner: Runner) -> Iterator[str]:
        if not runner.loop:
            return
        attempts = runner.loop.attempts
        headline = self._progress
        if failures := runner.counts["failed"]:
            headline += paint(f", {count(failures, 'failure')}", "red")
        if spent := spending(attempts.spent):
            headline += f", {spent}"
        yield ""
        yield headline
        yield from _worker_rows(runner, attempts.at(Place.WITH_WORKER), runner.loop.crews)
        in_review = [*attempts.at(Place.GATHERING), *attempts.at(Place.AWAITING_EVIDENCE)]
        for progress in in_review[:MOST_WORKER_ROWS]:
            reviewer = progress.attempt.reviewer
            yield fit(f"In review: {progress.attempt.task.id}  {(reviewer and reviewer.activity) or ''}", width())
        if queued := attempts.at(Place.IN_QUEUE):
            yield fit(f"In the merge queue: {', '.join(progress.attempt.task.id for progress in queued)}", width())
        for plan, activity in runner.loop.plan_ends.under_way()[:MOST_WORKER_ROWS]:
            yield fit(f"Looking over {plan} as a whole  {activity or ''}", width())
        if runner.interrupts == 1:
            yield paint(WINDING_DOWN, "yellow")


def _word(ended: Concluded) -> str:
    """If someone else has ended the claim, the task's status says what they did."""
    if ended.result.rule.move is not Move.NONE:
        return ended.result.rule.word
    return WORDS.get(ended.task.status, ended.task.status) if ended.task.claimable else "split"


def _verdict(ended: Concluded) -> Shown | None:
    """After any other ending, the task's latest verdict may be that of an earlier change."""
    if ended.judged and ended.result.outcome in (Outcome.COMPLETED, Outcome.REVIEW, Outcome.REJECTED):
        return ended.judged.evidence
    return None


def _explanation(ended: Concluded) -> Iterator[str]:
    task, result = ended.task, ended.result
    rule = result.rule
    if rule.move is Move.AWAIT_REVIEW:
        yield f"It waits for you: jetpack diff {task.id}"
    elif result.outcome is Outcome.ELSEWHERE:
        yield result.detail
    elif _word(ended) in EXPLAINED:
        yield from gist(result.detail or task.note or rule.word)
        if ended.kept:
            yield f"Its work is on the branch {ended.kept}."
        yield f"Log: {os.path.relpath(ended.log)}"
        if task.status == "failed":
            yield "No attempts are left."


def _worker_rows(runner: Runner, working: list[Progress], crews: Crews) -> Iterator[str]:
    workers = {worker: crew for crew in runner.settings.crews for worker in crew.workers}
    busy = {progress.attempt.task.assigned_agent: progress for progress in working}
    widest = min(max(map(len, workers)), 20)
    is_roomy = len(workers) <= MOST_WORKER_ROWS // 2
    for worker in sorted(workers, key=lambda worker: worker not in busy)[:MOST_WORKER_ROWS]:
        if worker not in busy:
            yield paint(f"{fit(worker, widest)}          {_why_idle(crews, workers[worker])}", "dim")
            continue
        progress = busy[worker]
        task = progress.attempt.task
        activity = progress.attempt.job.activity
        minutes, seconds = divmod(int(time.monotonic() - progress.started), 60)
        # With few workers, what each last did has a line of its own. With many, it takes the place of the title.
        words = task.title if is_roomy else activity or task.title
        doing = fit(f"{task.id} {words}", max(width() - widest - 23, 10))
        stage = paint(DOING.get(progress.stage, progress.stage).ljust(9), "blue")
        yield f"{fit(worker, widest)}  {minutes:>3}:{seconds:02d}  {stage}  {doing}"
        if activity and is_roomy:
            yield paint(fit(" " * (widest + 21) + activity, width()), "dim")


def _why_idle(crews: Crews, crew: Crew) -> str:
    if crew.command in crews.logged_out:
        return "stopped: no login, or no credit"
    until = crews.rests_until(crew)
    return f"resting until {format_clock(until)}" if until else "idle"
