"""What each agent's stream must be read as, whether it comes from the real program or from a recording."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pytest

from coordinator.agents.events import Activity, AgentResult, SessionStarted, ToolRefused
from coordinator.agents.registry import ADAPTERS
from datalayer.model.records import Usage

STREAMS = Path(__file__).parents[1] / "coordinator" / "agents" / "streams"
COMMON = {"usage": "limit", "login": "login", "other": "error"}
MOST = COMMON | {"rate": "limit", "outage": "limit", "no-key": "login", "context": "context"}
# The kind of result that each way to end must have.
ENDINGS = {
    "claude": MOST | {"credit": "login", "cap": "cap"},
    "codex": MOST | {"credit": "login", "weekly": "limit"},
    "gemini": MOST | {"loop": "loop", "cap": "cap"},
    "opencode": COMMON | {"credit": "login", "shortened": "finished"},
    "opencode2": {"login": "login", "other": "error", "credit": "login", "context": "context"},
}
SCENARIOS = [(agent, name) for agent in ENDINGS for name in ("work", "resumed", "unknown-session", *ENDINGS[agent])]
ANSWER_USD = {"claude": 0.00262, "opencode": 0.00396, "opencode2": 0.00396}
COMMAND_TOOLS = {"claude": "Bash", "codex": "Shell", "gemini": "run_shell_command", "opencode": "bash"}
COMMAND_TOOLS["opencode2"] = "shell"


class Stream(NamedTuple):
    lines: list[str]
    status: int = 0
    reset: int | None = None
    """When the scripted model said that its limit would reset."""

    @classmethod
    def recorded(cls, agent, scenario):
        first, *lines = (STREAMS / agent / f"{scenario}.txt").read_text().splitlines()
        return cls(lines, **json.loads(first))


class Seen(NamedTuple):
    events: list
    result: AgentResult

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def session(self):
        return next((event.id for event in self.of(SessionStarted)), None)

    @property
    def usage(self):
        return [Usage(), *self.of(Usage)][-1]

    @property
    def actions(self):
        return [event.text for event in self.of(Activity) if not event.is_output]

    @property
    def refused(self):
        return [event.tool for event in self.of(ToolRefused)]


def preset_of(agent):
    return agent.removesuffix("2")


def replay(agent, stream):
    adapter = ADAPTERS[preset_of(agent)]()
    return Seen([event for line in stream.lines for event in adapter.read(line)], adapter.result(stream.status))


def usage_of(agent, answers, earlier=0):
    """What the agent should report after so many of the scripted model's answers."""
    each = Usage(ANSWER_USD.get(agent), 1000, 100)._asdict()
    adapter = ADAPTERS[preset_of(agent)]
    counts = {name: answers + earlier * (name in adapter.covers_session) for name in adapter.reports}
    assert set(counts) == {name for name in each if each[name]}
    return pytest.approx(Usage(**{name: each[name] * count for name, count in counts.items()}))


def check(agent, scenario, stream):
    seen = replay(agent, stream)
    if scenario == "work":
        tool = COMMAND_TOOLS[agent]
        assert seen.actions[0].endswith("a.txt")
        assert seen.actions[1:] == [f"{tool}: check -q", f"{tool}: other", "All done."]
        assert Activity("check ran: -q", is_output=True) in seen.events
        assert seen.refused == ([] if agent == "codex" else [f"{tool}: other"])
        assert seen.of(AgentResult) == [seen.result] == [AgentResult("finished", "All done.")]
        assert seen.events.index(SessionStarted(seen.session)) < seen.events.index(Activity(seen.actions[0]))
        assert seen.usage == usage_of(agent, 4)
    elif scenario == "resumed":
        assert seen.result == AgentResult("finished", "Mended.")
        assert seen.usage == usage_of(agent, 1, earlier=4)
    elif scenario == "unknown-session":
        assert (seen.result.kind, seen.actions) == ("error", [])
    else:
        assert seen.result.kind == ENDINGS[agent][scenario]
        assert seen.result.from_service == (scenario == "other")
        assert scenario == "shortened" or len(seen.of(AgentResult)) <= 1
        check_reset(agent, scenario, seen.result.resets_at, stream.reset)
    assert seen.result.text
    return seen


def check_reset(agent, scenario, found, reset):
    if scenario not in ("usage", "weekly") or agent == "opencode":
        assert found is None
    elif agent == "gemini":
        assert (found - datetime.now(UTC)).total_seconds() == pytest.approx(3 * 3600, abs=60)
    elif agent == "codex":
        late = found.timestamp() - reset
        # Today's reset has no date, so on a later day only its time of day is the same.
        assert 0 < (late if scenario == "weekly" else late % 86400) <= 60
    else:
        assert found.timestamp() == reset
