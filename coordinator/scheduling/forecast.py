"""How long a fleet would take, by simulating the order that claims use.

Every agent is taken to have every skill, and a person to do their own tasks, and answer questions, without delay.
Once runs have completed a few tasks, estimates are scaled by their `Pace`, and each task is followed by a check,
during which the next may start if the latest run worked ahead.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from heapq import heapify, heappop, heappush
from math import ceil
from typing import TYPE_CHECKING

from datalayer import Task
from datalayer.model import validation
from datalayer.model.paths import folders_around
from datalayer.model.records import Pace

if TYPE_CHECKING:
    from coordinator.scheduling.graph import TaskGraph

DEFAULT_AGENTS = 4
MOST_AGENTS = 64

File = tuple[str, str]


class Forecast:
    def __init__(self, graph: "TaskGraph", now: datetime, pace: Pace | None = None) -> None:
        self.graph = graph
        self._now = now
        self._pace = pace or Pace()
        self._known: dict[int, int] = {}
        self._saturation: tuple[int, int] | None = None
        """The peak number of busy agents, and the minutes taken by any fleet of at least that size."""

    @cached_property
    def _work(self) -> "_Work":
        return _Work(*self.graph._network(), self._now, self._pace)  # noqa: SLF001 - it is no part of the public API

    def minutes(self, agents: int) -> int:
        """The time until the last task is done."""
        validation.number(agents, "number of agents", 1)
        if self._saturation and agents >= self._saturation[0]:
            return self._saturation[1]
        if agents == 1 and self._work.keeps_one_busy:
            return ceil(self._work.total)
        if agents not in self._known:
            minutes, least_idle = _simulate(self._work, agents, {})
            self._known[agents] = ceil(round(minutes, 6))
            if least_idle > 0:
                self._saturation = max(agents - least_idle, 1), self._known[agents]
        return self._known[agents]

    def schedule(self, agents: int) -> list[tuple[Task, float, float]]:
        """Each open task with the minutes from now at which it begins and ends, in order of beginning."""
        work = self._work
        ends: dict[int, float] = {}
        _simulate(work, validation.number(agents, "number of agents", 1), ends)
        spans = [(task, max(ends[node] - work.takes[node], 0), ends[node]) for node, task in enumerate(work.tasks)]
        return sorted(spans, key=lambda span: (round(span[1], 6), not span[0].held, span[2]))

    def enough_agents(self) -> int | None:
        """The number past which more agents stop helping, or None if that is more than 64."""
        unconstrained = self._work.keeps_one_busy and not self._work.files
        fastest = self.graph.critical_minutes() if unconstrained else self.minutes(len(self._work.takes) + 1)
        sizes = range(max(int(self._work.total / (fastest or 1)), 1), MOST_AGENTS + 1)
        found = bisect_left(sizes, True, key=lambda agents: self.minutes(agents) <= fastest)
        return sizes[found] if found < len(sizes) else None


class _Work:
    """The input of a simulation. Leaves are numbered in claim order, so the smallest number goes first."""

    def __init__(self, tasks: list[Task], followers: list[list[int]], now: datetime, pace: Pace) -> None:
        self.tasks = tasks
        self.takes: list[float] = [task.minutes * (1 if task.assignee == "human" else pace.scale) for task in tasks]
        self.held = [node for node, task in enumerate(tasks) if task.lease_until]
        for node in self.held:
            spent = (now - (tasks[node].claimed_at or now)).total_seconds() / 60
            self.takes[node] = max(self.takes[node] - spent, min(self.takes[node], 1))
        self.for_person = {node for node, task in enumerate(tasks) if task.assignee == "human"}.difference(self.held)
        self.total = sum(self.takes) - sum(self.takes[node] for node in self.for_person)

        self.files = _shared_files(tasks, self.for_person)

        self.followers = followers
        checks = self._add_checks(pace) if pace.check_minutes else {}
        # A `not_before` time becomes an extra node that ends at that time, and that its task waits on.
        self.timers: list[tuple[float, int]] = []
        for node, task in enumerate(tasks):
            if task.not_before:
                heappush(self.timers, ((task.not_before - now).total_seconds() / 60, len(followers)))
                followers.append([node])
        self.without_agent = {node: checks.get(node, 0) for node in range(len(tasks), len(followers))}
        """The minutes of each node that needs no agent: groups, checks, timers and a person's tasks."""
        self.without_agent |= {node: self.takes[node] for node in self.for_person}
        self.waits = [0] * len(followers)
        for after in followers:
            for follower in after:
                self.waits[follower] += 1
        for node in (*self.held, *(timer for _, timer in self.timers)):
            self.waits[node] = -1
        self.keeps_one_busy = not (self.held or self.for_person or self.timers) and pace == Pace()

    def _add_checks(self, pace: Pace) -> dict[int, float]:
        """A check becomes two extra nodes after its task, which need no agent. Only the first keeps the task's
        dependents waiting. Returns the minutes of each."""
        followers = self.followers
        minutes: dict[int, float] = {}
        for node in range(len(self.tasks)):
            if node in self.for_person:
                continue
            waited = pace.check_minutes
            if pace.ahead and node not in self.files:  # In a chain, this many more tasks are under way at once.
                waited = max((self.takes[node] + waited) / (pace.ahead + 1) - self.takes[node], 0)
            first, rest = len(followers), len(followers) + 1
            minutes[first] = waited
            minutes[rest] = pace.check_minutes - waited
            followers += [[*followers[node], rest], []]
            followers[node] = [first]
        return minutes


def _shared_files(tasks: list[Task], for_person: set[int]) -> dict[int, list[File]]:
    """For each agent's task that has any, the files that another task names too. A folder also stands for all that is
    named inside it."""
    uses = Counter((task.repository, path) for task in tasks for path in task.files)
    inside: defaultdict[File, list[File]] = defaultdict(list)
    for repository, path in uses:
        for folder in folders_around(path):
            if (repository, folder) in uses:
                inside[repository, folder].append((repository, path))
                uses[repository, path] += 1
    shared: defaultdict[int, list[File]] = defaultdict(list)
    for node, task in enumerate(tasks):
        for path in task.files:
            file = task.repository, path
            if (uses[file] > 1 or file in inside) and node not in for_person:
                shared[node] += [file, *inside.get(file, ())]
    return shared


def _simulate(work: _Work, agents: int, ended: dict[int, float]) -> tuple[float, int]:
    """Returns when the last task ends, and the fewest agents ever idle. Fills `ended` with each node's end time."""
    takes, followers, without_agent = work.takes, work.followers, work.without_agent
    waits = list(work.waits)
    ends = work.timers + [(takes[node], node) for node in work.held]
    heapify(ends)
    files = _Files(work.files, work.held)
    released = [node for node, count in enumerate(waits) if count == 0]
    now = 0.0
    idle = agents - len(work.held)
    least_idle = idle
    while True:
        for node in released:
            if node in without_agent:
                heappush(ends, (now + without_agent[node], node))
            else:
                heappush(files.ready, node)
        # Process every node that ends now before assigning agents, so that they choose among all released tasks.
        while idle > 0 and files.ready and not (ends and ends[0][0] <= now):
            node = heappop(files.ready)
            if node in work.files:
                taken = files.take(node)
                if not taken:
                    continue
            idle -= 1
            heappush(ends, (now + takes[node], node))
        least_idle = idle if idle < least_idle else least_idle
        if not ends:
            return now, least_idle
        now, node = heappop(ends)
        ended[node] = now
        if node not in without_agent:
            idle += 1
        if node in work.files:
            files.give_back(node)
        released = []
        for follower in followers[node]:
            waits[follower] -= 1
            if not waits[follower]:
                released.append(follower)


class _Files:
    """Keeps tasks that share a file apart, by moving them between `ready` and a queue for each file."""

    def __init__(self, named: dict[int, list[File]], held: list[int]) -> None:
        self.ready: list[int] = []
        self._named = named
        self._busy: set[File] = set()
        self._queues: defaultdict[File, list[int]] = defaultdict(list)
        for node in held:
            self.take(node)

    def take(self, node: int) -> bool:
        """Reserve the node's files. If one is busy, queue the node for that file and return False."""
        files = self._named.get(node, ())
        if busy := next((file for file in files if file in self._busy), None):
            heappush(self._queues[busy], node)
            self._wake(files)
        else:
            self._busy.update(files)
        return not busy

    def give_back(self, node: int) -> None:
        self._busy.difference_update(self._named[node])
        self._wake(self._named[node])

    def _wake(self, files: Sequence[File]) -> None:
        """Requeue only the best waiter for each free file. Requeuing them all would take quadratic time."""
        for file in files:
            if file not in self._busy and self._queues[file]:
                heappush(self.ready, heappop(self._queues[file]))
