"""Examines the changes in the merge queue, each in a thread of its own."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from coordinator.processes.launcher import Launcher, Stopped
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence.examine import Examination, examine
from coordinator.runner.evidence.trial import Passed
from coordinator.runner.model import Result
from coordinator.runner.queue.model import Entry
from datalayer import Task
from datalayer.model.changes import Change


class News(NamedTuple):
    name: str
    launcher: Launcher
    """It tells this examination from another of the same change."""
    ended: Change | Result | Exception | None
    """None says only that somebody must look at the change."""


class UnderWay(NamedTuple):
    launcher: Launcher
    passed: Future[Passed]


class Examiner:
    """Only the queue's thread calls it."""

    def __init__(self, run: Run, post: Callable[[News], None]) -> None:
        self._run = run
        self._post = post
        self._under_way: dict[str, UnderWay] = {}
        self._threads: list[threading.Thread] = []

    def start(self, entry: Entry, attempt: Attempt, change: Change, ending: Sequence[Task]) -> None:
        launcher = self._run.new_launcher()
        passed: Future[Passed] = Future()
        doubt = partial(self._post, News(entry.name, launcher, None))
        asked = Examination(attempt, change, launcher, entry.onto, entry.commit, ending, passed.result, doubt)

        def carry_out() -> None:
            try:
                self._post(News(entry.name, launcher, examine(self._run, asked)))
            except Exception as error:
                self._post(News(entry.name, launcher, error))

        self._under_way[entry.name] = UnderWay(launcher, passed)
        thread = threading.Thread(target=carry_out, daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def note_checks(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            under_way = self._under_way.get(entry.name)
            if under_way and entry.is_cleared and not under_way.passed.done():
                under_way.passed.set_result(Passed(entry.passed_as or entry.commit, entry.onto))

    def counts(self, news: News) -> bool:
        return news.name in self._under_way and self._under_way[news.name].launcher is news.launcher

    def stop(self, name: str) -> None:
        under_way = self._under_way.pop(name, None)
        if under_way:
            under_way.launcher.stop()
            if not under_way.passed.done():
                under_way.passed.set_exception(Stopped())

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
