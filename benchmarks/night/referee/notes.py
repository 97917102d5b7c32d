"""Reads the notes of the stand-ins, the people and the driver, which are lines of JSON in the true order."""

import json
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Session:
    """One start of the stand-in. Money is in cents."""

    id: str
    task: str
    role: str
    runner: str
    conversation: str
    """It is shared with the sessions that it resumes."""
    charge: int
    total: int
    """Of the conversation so far."""
    met_full_disk: bool = False
    notes: list = field(default_factory=list)

    def all(self, kind):
        return [note for note in self.notes if note["kind"] == kind]

    def said(self, kind, fact="at"):
        return next((note[fact] for note in self.all(kind)), None)


class Notes:
    def __init__(self, text):
        self.sessions = {}
        self.met_full_disk = set()
        """The runs that did."""
        self._by_kind = defaultdict(list)
        self._alive = set()
        self._is_full = False
        for note in map(json.loads, text.splitlines()):
            self._take(note)

    def all(self, kind):
        return self._by_kind[kind]

    def of_user(self, *deeds):
        return [note for note in self.all("user") if note["deed"] in deeds]

    def _take(self, note):
        kind = note["kind"]
        self._by_kind[kind].append(note)
        if kind == "began":
            names = "session", "task", "role", "runner", "conversation", "charge", "total"
            self.sessions[note["session"]] = Session(*(note[name] for name in names))
        elif "session" in note:
            self.sessions[note["session"]].notes.append(note)
        elif kind == "started":
            self._alive.add(note["runner"])
        elif kind in ("killed", "exited"):
            self._alive.discard(note["runner"])
        elif kind in ("full", "freed"):
            self._is_full = kind == "full"
        if self._is_full:
            self.met_full_disk |= self._alive
            for session in self.sessions.values():
                session.met_full_disk |= not session.all("gone")
