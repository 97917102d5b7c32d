"""Reads the file in which the stand-ins and the driver note what they do, a line at a time and in the true order."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Session:
    """One start of the stand-in. Money is in cents."""

    id: str
    task: str
    runner: str
    conversation: str
    """Shared with the sessions that it resumes."""
    charge: int
    total: int
    """Of the conversation so far."""
    met_full_disk: bool
    said: dict[str, str] = field(default_factory=dict)
    """Its other notes, by kind."""

    @property
    def has_ended(self):
        return bool(self.said.keys() & {"reported", "stopped"})


class Notes:
    def __init__(self, text):
        self.sessions, self.killed, self.crashed, self.exits = {}, set(), [], {}
        self.met_full_disk = set()
        """The runners that did."""
        self.store_restarts = self.full_disks = 0
        self._alive, self._is_full = set(), False
        for kind, *facts in (line.split(":") for line in text.splitlines()):
            if len(facts) > 1 and kind != "exited":
                self._of_stand_in(kind, *facts)
            else:
                self._of_driver(kind, *facts)

    def _of_stand_in(self, kind, task, id, *facts):
        if kind == "began":
            runner, conversation, charge, total = facts
            self.sessions[id] = Session(id, task, runner, conversation, int(charge), int(total), self._is_full)
        elif id in self.sessions:
            self.sessions[id].said[kind] = "".join(facts)

    def _of_driver(self, kind, runner=None, status=None):
        self._alive = self._alive | {runner} if kind == "started" else self._alive - {runner}
        if kind == "killed":
            self.killed.add(runner)
        elif kind == "exited":
            self.exits[runner] = int(status)
        elif kind == "crashed":
            self.crashed.append(runner)
        self.store_restarts += kind == "restarted"
        self.full_disks += kind == "full"
        self._is_full = kind == "full" or (self._is_full and kind != "freed")
        if self._is_full:
            self.met_full_disk |= self._alive
            for session in self.sessions.values():
                session.met_full_disk |= session.runner in self._alive and not session.has_ended

    def by_task(self):
        found = defaultdict(list)
        for session in self.sessions.values():
            found[session.task].append(session)
        return found
