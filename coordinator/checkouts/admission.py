"""Lets checks start, in the order in which they come, and learns whether they disturb each other."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf

from coordinator.processes.launcher import WATCH_SECONDS, Launcher

Span = tuple[float, float]
MOSTLY = 0.8


@dataclass(eq=False)
class Visit:
    commit: str
    command: str
    must_be_alone: bool
    had_company: bool = False
    passed: bool | None = None
    ran: Span = (0, 0)
    """When its command began and ended."""
    passing_company: list[Span] = field(default_factory=list)
    """When the same command has run elsewhere meanwhile, and passed."""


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
        if any(_mostly_overlap(visit.ran, other) for other in visit.passing_company):
            self._passed_together += 1
        for other in self._inside:
            if other.command == visit.command:
                other.passing_company.append(visit.ran)


def _mostly_overlap(one: Span, other: Span) -> bool:
    """Checks that only meet at their edges may still have taken turns with a port."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared >= MOSTLY * min(one[1] - one[0], other[1] - other[0])
