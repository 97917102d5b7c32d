"""An agent's session and what it has spent in one attempt, as its stream tells them.

A copy lies in the attempt's folder. If the runner dies, the next one reads on from there, so nothing told is lost.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from coordinator.agents.events import Activity, AgentEvent, AgentResult, SessionStarted
from coordinator.agents.registry import ADAPTERS
from coordinator.agents.stream_lines import remaining_lines
from coordinator.checkouts.folders import write_whole
from coordinator.processes.shell import RESULT_BYTES, plain_text
from datalayer.model.changes import NO_OUTPUT
from datalayer.model.records import Usage

FILE = "tally.json"


class Tally:
    def __init__(self, preset: str, most_said: int = RESULT_BYTES) -> None:
        self.preset = preset
        self._most_said = most_said
        self.session: str | None = None
        self.usage = self.session_usage = Usage()
        self.has_ended = False
        """Whether the agent has given its result, and done nothing since."""
        self.final_reply: str | None = None
        """What the agent said last, if it finished its work."""
        self.last_words: str | None = None
        """The end of all such replies. An agent that had to be reminded has said the most in its first."""
        self._spent_before = self._counted_before = Usage()
        """The attempt's usage and the session's, when the agent was last started."""

    def session_fields(self) -> dict[str, Any]:
        session = {"preset": self.preset, "session": self.session, "session_usage": self.session_usage}
        return session | {"last_words": self.last_words}

    def begin(self) -> None:
        self.has_ended = False
        self.final_reply = None
        self._spent_before = self.usage
        if not self.session:
            self.session_usage = Usage()
        self._counted_before = self.session_usage

    def note(self, event: AgentEvent) -> None:
        match event:
            case Activity(is_output=False):
                self.has_ended = False
            case SessionStarted(id):
                self.session = plain_text(id)[:200]
            case Usage():
                self._count(event)
            case AgentResult():
                self.has_ended = True

    def _count(self, reported: Usage) -> None:
        own = reported._asdict()
        totals = self.session_usage._asdict()
        for field in ADAPTERS[self.preset].covers_session:
            if own[field]:  # A start that fails, as at a usage limit, reports 0 whatever the session has spent.
                totals[field] = own[field]
                before = getattr(self._counted_before, field) or 0
                if own[field] >= before:  # A total that has gone down has started again from zero.
                    own[field] -= before
        self.usage = Usage.total([self._spent_before, Usage(**own)])
        self.session_usage = Usage(**totals)

    def end(self, result: AgentResult) -> None:
        if result.kind in ("context", "loop"):  # In the same session, it would end the same way.
            self.session = None
        if result.kind == "finished" and self.has_ended:
            self.final_reply = result.text[-self._most_said :].strip() or NO_OUTPUT
            replies = dict.fromkeys([self.last_words or "", plain_text(result.text).strip()])
            self.last_words = "\n\n".join(replies)[-self._most_said :].strip() or None

    def save(self, folder: Path, unread: tuple[str, int] | None = None) -> None:
        """`unread` is the stream's file, and the place in it from which nothing is counted yet."""
        facts = [self.preset, self.session, self.usage, self.session_usage, self.final_reply, unread, self.last_words]
        write_whole(folder / FILE, json.dumps(facts).encode())

    @classmethod
    def recover(cls, folder: Path) -> Self | None:
        """None if no agent was started from this folder."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            preset, session, usage, session_usage, reply, unread, *words = json.loads((folder / FILE).read_bytes())
            tally = cls(preset)
            tally.session, tally.final_reply = session, reply
            tally.last_words = next(iter(words), None)  # A run of format 2 saved none.
            tally.usage, tally.session_usage = Usage(*usage), Usage(*session_usage)
            if unread:
                tally.read(*unread)
            return tally
        return None

    def read(self, stream: str, start: int = 0) -> None:
        """Count what an agent has printed to this file, where nobody was following it."""
        adapter = ADAPTERS[self.preset]()
        self.begin()
        with open(stream, "rb") as reader:
            reader.seek(start)
            for line in remaining_lines(reader):
                for event in adapter.read(line.decode(errors="replace")):
                    self.note(event)
        if self.has_ended:
            self.end(adapter.result(0))
