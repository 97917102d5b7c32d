"""What the loop remembers of each crew: whether it rests, and whether its command works. `policy` has the rules."""

import time
from collections import defaultdict
from datetime import UTC, datetime

from coordinator.render.durations import format_clock
from coordinator.runner import policy
from coordinator.runner.journal import Journal
from coordinator.runner.model import Outcome, Result
from coordinator.runner.policy import Breaker, News, Rest
from coordinator.runner.refusals import Refusals
from coordinator.runner.settings import Crew, Settings
from datalayer import Task

MOST_SAID = 300

Command = tuple[str, ...]


class Crews:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self._settings = settings
        self._journal = journal
        self._rests: dict[Command, Rest] = {}
        self.refusals: defaultdict[Command, Refusals] = defaultdict(Refusals)
        self.logged_out: dict[Command, str] = {}
        self.breakers: defaultdict[str, Breaker] = defaultdict(Breaker)
        self.last_failures: dict[str, str] = {}

    def may_work(self, crew: Crew) -> bool:
        return self._rests.get(crew.command, Rest()).may_work(time.time())

    def rests_until(self, crew: Crew) -> datetime | None:
        until = self._rests.get(crew.command, Rest()).until
        return datetime.fromtimestamp(until, UTC) if until > time.time() else None

    def able(self) -> list[Crew]:
        return [crew for crew in self._settings.crews if crew.command not in self.logged_out]

    def note_job(self, crew: Crew, job: Result) -> None:
        if job.outcome is Outcome.COMPLETED:
            self.refusals[crew.command].note_finished_job()
        before = self._rests.get(crew.command, Rest())
        rest, news = policy.rest_after(before, job, time.time(), self._settings.pause.total_seconds())
        self._rests[crew.command] = rest
        said = " ".join(job.detail.split())[-MOST_SAID:]
        if news is News.LOGGED_OUT:
            why = "with no login or no credit" if job.outcome is Outcome.NO_LOGIN else "since their agent cannot begin"
            text = f"{_who(crew)} stopped, {why}. Mend that, and run again: {said}"
            self.logged_out[crew.command] = text
            self._journal.announce("needs_you", text)
        elif news:
            until = format_clock(datetime.fromtimestamp(rest.until, UTC))
            self._journal.announce("paused" if news is News.RESTING else "", f"{_who(crew)} rest until {until}: {said}")

    def note_attempt(self, crew: Crew, claimed: Task, result: Result) -> None:
        before = self.breakers[crew.name]
        after = policy.breaker_after(before, result.outcome, claimed.id, is_first_attempt=not claimed.attempts)
        self.breakers[crew.name] = after
        if claimed.id in after.streak and result.rule.uses_attempt:
            self.last_failures[crew.name] = result.detail

    def notices(self) -> list[str]:
        found = []
        for crew in self._settings.crews:
            if crew.command in self.logged_out:
                found.append(self.logged_out[crew.command])
            elif until := self.rests_until(crew):
                found.append(f"{_who(crew)} rest until {format_clock(until)}.")
        return list(dict.fromkeys(found))

    def rest_past_deadline(self) -> str | None:
        deadline = self._settings.bounds.until
        ends = map(self.rests_until, self.able())
        if deadline and all(end and end >= deadline for end in ends):
            return f"its workers would rest past {format_clock(deadline)}"
        return None


def _who(crew: Crew) -> str:
    name = crew.preset or crew.name
    return "The workers" if name == "worker" else f"The {name} workers"
