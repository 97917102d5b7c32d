"""Lets checks start, in the order in which they come, and learns whether they disturb each other."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from coordinator.processes.launcher import WATCH_SECONDS, Launcher


@dataclass(eq=False)
class Visit:
    commit: str
    command: str
    must_be_alone: bool
    had_company: bool = False
    had_passing_company: bool = False
    """Whether the same command has passed elsewhere meanwhile."""
    passed: bool | None = None


class Admission:
    def __init__(self, most: float = inf) -> None:
        self._most = most
        self._changed = threading.Condition()
        self._waiting: deque[Visit] = deque()
        self._inside: list[Visit] = []
        self._failed: dict[tuple[str, str], bool] = {}
        """By commit and command, with whether it had company."""
        self._passed_together = 0
        self._disturbed = 0
        self.has_seen_chance = False
        """Whether a check has failed, and then passed on the same commit."""

    @property
    def checks_get_on(self) -> bool:
        return self._passed_together > self._disturbed

    @property
    def checks_clash(self) -> bool:
        return self._disturbed > self._passed_together

    @property
    def has_room_for_more(self) -> bool:
        return self._most > 1 and not self.checks_clash

    @contextmanager
    def admitting(self, visit: Visit, launcher: Launcher) -> Iterator[None]:
        self._enter(visit, launcher)
        try:
            yield
        finally:
            with self._changed:
                self._inside.remove(visit)
                self._learn(visit)
                self._changed.notify_all()

    def _enter(self, visit: Visit, launcher: Launcher) -> None:
        with self._changed:
            self._waiting.append(visit)
            try:
                while not self._may_enter(visit):
                    launcher.raise_if_stopped()
                    self._changed.wait(WATCH_SECONDS)
            finally:
                self._waiting.remove(visit)
                self._changed.notify_all()
            for other in self._inside:
                other.had_company = True
                visit.had_company = True
            self._inside.append(visit)

    def _may_enter(self, visit: Visit) -> bool:
        if self._waiting[0] is not visit or len(self._inside) >= self._most:
            return False
        return not (self._inside and any(it.must_be_alone for it in (visit, *self._inside)))

    def _learn(self, visit: Visit) -> None:
        key = visit.commit, visit.command
        if visit.passed is False:
            self._failed[key] = visit.had_company
        if not visit.passed:
            return
        if key in self._failed:
            self.has_seen_chance = True
            self._disturbed += self._failed.pop(key)
        if visit.had_passing_company:
            self._passed_together += 1
        for other in self._inside:
            if other.command == visit.command:
                other.had_passing_company = True
