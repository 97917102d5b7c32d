"""How long a fleet would take, by simulating the order that claims use.

Every agent is taken to have every skill, and a person to do their own tasks, and answer questions, without delay.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from heapq import heappop, heappush
from math import ceil
from typing import TYPE_CHECKING

from datalayer import Task, fields

if TYPE_CHECKING:
    from coordinator.graph import TaskGraph

MOST_AGENTS = 64


class Forecast:
    def __init__(self, graph: "TaskGraph", now: datetime) -> None:
        tasks, self._followers = graph._network()
        self._takes = [_minutes_left(task, now) for task in tasks]
        self._files = [[(task.repository, path) for path in task.files] if task.files else () for task in tasks]
        self._for_person = {node for node, task in enumerate(tasks) if task.assignee == "human"}
        self._held = [node for node, task in enumerate(tasks) if task.held]
        self._waits = [0] * len(self._followers)
        for followers in self._followers:
            for follower in followers:
                self._waits[follower] += 1
        # A schedule is one more thing to wait for, and is known by the complement of its task's position.
        self._timers = sorted(
            ((task.not_before - now).total_seconds() / 60, ~node) for node, task in enumerate(tasks) if task.not_before
        )
        for _, timer in self._timers:
            self._waits[~timer] += 1
        self._known: dict[int, int] = {}

    def minutes(self, agents: int) -> int:
        """The time until the last task is done."""
        if fields.number(agents, "number of agents", 1) not in self._known:
            self._known[agents] = ceil(round(_Run(self, agents).finish(), 6))
        return self._known[agents]

    def enough_agents(self) -> int | None:
        """The number past which more agents stop helping, or None if that is more than 64."""
        fastest = self.minutes(len(self._takes) + 1)
        work = sum(minutes for node, minutes in enumerate(self._takes) if node not in self._for_person)
        sizes = range(max(int(work / (fastest or 1)), 1), MOST_AGENTS + 1)
        found = bisect_left(sizes, True, key=lambda agents: self.minutes(agents) <= fastest)
        return sizes[found] if found < len(sizes) else None


def _minutes_left(task: Task, now: datetime) -> float:
    if task.held and task.claimed_at:
        return max(task.minutes - (now - task.claimed_at).total_seconds() / 60, min(task.minutes, 1))
    return task.minutes


class _Run:
    """One simulation. A leaf is known by its position in the claim order, so the smallest goes first."""

    def __init__(self, plan: Forecast, agents: int) -> None:
        self.plan = plan
        self.free = agents
        self.now = 0.0
        self.waits = list(plan._waits)
        self.ends = list(plan._timers)
        self.ready: list[int] = []
        self.busy_files: set[tuple[str, str]] = set()
        self.queued_for: defaultdict[tuple[str, str], list[int]] = defaultdict(list)

    def finish(self) -> float:
        for node in self.plan._held:
            self.waits[node] = -1
            self.start(node)
        for node, waits in enumerate(list(self.waits)):
            if waits == 0:
                self.release(node)
        ends = self.ends
        while True:
            while self.ready and self.free > 0:
                self.offer(heappop(self.ready))
            if not ends:
                return self.now
            self.now = ends[0][0]
            while ends and ends[0][0] == self.now:
                self.end(heappop(ends)[1])

    def release(self, node: int) -> None:
        if node >= len(self.plan._takes):
            self.count_down(self.plan._followers[node])
        elif node in self.plan._for_person:
            heappush(self.ends, (self.now + self.plan._takes[node], node))
        else:
            heappush(self.ready, node)

    def offer(self, node: int) -> None:
        files = self.plan._files[node]
        if files and (busy := next((file for file in files if file in self.busy_files), None)):
            heappush(self.queued_for[busy], node)
            self.wake(files)
        else:
            self.start(node)

    def start(self, node: int) -> None:
        self.free -= 1
        self.busy_files.update(self.plan._files[node])
        heappush(self.ends, (self.now + self.plan._takes[node], node))

    def end(self, node: int) -> None:
        if node < 0:
            return self.count_down([~node])
        if node not in self.plan._for_person:
            self.free += 1
            if files := self.plan._files[node]:
                self.busy_files.difference_update(files)
                self.wake(files)
        return self.count_down(self.plan._followers[node])

    def count_down(self, nodes: list[int]) -> None:
        for node in nodes:
            self.waits[node] -= 1
            if self.waits[node] == 0:
                self.release(node)

    def wake(self, files: Sequence[tuple[str, str]]) -> None:
        """Only the best waiter for each free file, or a thousand tasks on one file would cost a million steps."""
        for file in files:
            if file not in self.busy_files and self.queued_for[file]:
                heappush(self.ready, heappop(self.queued_for[file]))
