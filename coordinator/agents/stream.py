"""What the adapters of agents that print JSON events have in common."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence

from coordinator.agents.adapter import Adapter
from coordinator.agents.events import Activity, AgentEvent, AgentResult, SessionStarted
from coordinator.agents.fields import Fields, JsonLines, plain
from datalayer.model.records import Usage

PROMPT = "Do what standard input asks, in the current directory. End with a summary of what you did."
SHORT_CHARACTERS = 2000
KEPT_LINES = 40
LONGEST_NOTICE = 100_000
# The arguments that say most about a tool's call, best first.
SUBJECTS = ("command", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "description", "id")


def shortened(text: str) -> str:
    half = SHORT_CHARACTERS // 2
    return text if len(text) <= SHORT_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


def output(text: str) -> Iterator[Activity]:
    if text.strip():
        yield Activity(shortened(text.rstrip()), is_output=True)


def is_given(arguments: Sequence[str], *options: str) -> bool:
    """Whether the user has given one of these. Some programs refuse an option that comes twice."""
    return any(word.partition("=")[0] in options or word[:2] in options for word in arguments)


class StreamAdapter(Adapter):
    def __init__(self) -> None:
        self._lines = JsonLines()
        self._notices: deque[str] = deque(maxlen=KEPT_LINES)
        self._folder = ""
        self._session = ""
        self._said = ""
        self._usage = Usage()
        self._last_word: AgentResult | None = None

    @abstractmethod
    def _event(self, event: Fields) -> Iterator[AgentEvent]: ...

    def read(self, line: str) -> Iterator[AgentEvent]:
        for piece in self._lines.feed(line.rstrip("\r\n")):
            if isinstance(piece, str):
                yield from self._notice(plain(piece[:LONGEST_NOTICE]))
            else:
                yield from self._event(piece)

    def result(self, status: int) -> AgentResult:
        if self._last_word and (self._last_word.kind != "finished" or not status):
            return self._last_word
        notices = "\n".join([*self._notices, *map(plain, self._lines.unfinished)]).strip()
        if not status:
            return AgentResult("finished", self._said.strip() or notices)
        return AgentResult("error", f"{self._said}\n{notices}".strip())

    def _notice(self, line: str) -> Iterator[AgentEvent]:
        """Takes a line that is not JSON."""
        for activity in output(line):
            self._notices.append(activity.text)
            yield activity

    def _start(self, session: Fields) -> Iterator[AgentEvent]:
        if session.text and not self._session:
            self._session = session.text
            yield SessionStarted(session.text)

    def _say(self, text: str) -> Iterator[AgentEvent]:
        if text.strip():
            self._said = text.strip()
            yield Activity(self._said)

    def _count(self, usage: Usage) -> Iterator[AgentEvent]:
        """Takes the totals so far. What they leave out stays as it was."""
        known = self._usage._replace(**{name: value for name, value in usage._asdict().items() if value is not None})
        if known != self._usage:
            self._usage = known
            yield known

    def _end(self, result: AgentResult) -> AgentResult:
        self._last_word = result
        return result

    def _call(self, tool: str, arguments: Fields) -> str:
        """A tool's call in a few words, such as `Edit: src/a.py`."""
        subject = next(filter(None, (arguments[name].text for name in SUBJECTS)), "")
        return shortened(": ".join(filter(None, (tool or "A tool", self._relative(subject)))))

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self._folder}/") if self._folder else path
