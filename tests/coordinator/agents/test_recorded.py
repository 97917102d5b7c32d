"""Replays what the real programs printed. `make test-agents RECORD=1` records it again."""

import json
import random
import time
from contextlib import suppress

import pytest

from coordinator.agents.events import AgentResult
from coordinator.agents.registry import ADAPTERS
from datalayer.model.records import Usage
from tests.support.agent_streams import SCENARIOS, STREAMS, Stream, check, replay

ODD_VALUES = [None, True, -1, 1.5, 10**400, float("nan"), float("inf"), "", "\ud800\0", "9" * 5000, [], [[1]], {"": {}}]


@pytest.fixture
def zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


@pytest.mark.parametrize(("agent", "scenario"), SCENARIOS)
def test_a_recorded_stream_is_read_rightly(agent, scenario, zone):
    zone("UTC")
    check(agent, scenario, Stream.recorded(agent, scenario))


@pytest.mark.parametrize(
    ("said", "expected"),
    [("Dec 1st, 2031 12:05 AM", "2031-12-01 00:06:00-05:00"), ("Jul 22nd, 2031 12:59 PM", "2031-07-22 13:00:00-04:00")],
)
def test_codex_gives_its_reset_in_local_time(zone, said, expected):
    zone("EST5EDT,M3.2.0,M11.1.0")
    event = {"type": "turn.failed", "error": {"message": f"You’ve hit your usage limit. Try again at {said}."}}
    assert str(replay("codex", Stream([json.dumps(event)], 1)).result.resets_at) == expected


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_a_killed_agent_has_its_tokens_counted_once(agent):
    lines = Stream.recorded(agent, "work").lines
    before_the_end = lines[: next(number for number, line in enumerate(lines) if "check ran" in line) + 2]
    repeated = [line for line in before_the_end for _ in range(2)]
    seen = replay(agent, Stream(repeated, -9))
    assert (seen.result.kind, seen.usage[1:]) == ("error", (2000, 200))


@pytest.mark.parametrize(("agent", "scenario"), [("claude", "rate"), ("codex", "outage"), ("opencode", "usage")])
def test_an_error_that_it_got_over_is_not_its_last_word(agent, scenario):
    endings = ('"is_error"', "turn.failed")
    retrying = [line for line in Stream.recorded(agent, scenario).lines if not any(word in line for word in endings)]
    seen = replay(agent, Stream(retrying + Stream.recorded(agent, "work").lines))
    assert seen.of(AgentResult) == [seen.result] == [AgentResult("finished", "All done.")]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
@pytest.mark.parametrize("words", ["status 429: usage limit", "API Error: 401, not logged in", "Loop detected"])
def test_what_the_model_or_a_tool_says_decides_nothing(agent, words):
    lines = [
        line.replace("All done.", words).replace("check ran", words) for line in Stream.recorded(agent, "work").lines
    ]
    assert replay(agent, Stream(lines)).result == AgentResult("finished", words)
    assert replay(agent, Stream([*lines[:-1], words], 1)).result.kind == "error"


def test_a_short_delay_is_not_the_end_of_geminis_daily_quota():
    stream = Stream.recorded("gemini", "usage")
    lines = [line.replace("retry in 10", "retry in 0.10") for line in stream.lines]
    result = replay("gemini", stream._replace(lines=lines)).result
    assert (result.kind, result.resets_at) == ("limit", None)


@pytest.mark.long
def test_opencode_rests_if_it_stalls_on_a_limit(project):
    [id] = project.add("a task", max_attempts=1)
    limited, working = (STREAMS / "opencode" / f"{name}.txt" for name in ("usage", "work"))
    project.program("opencode", f'if mkdir "$OUT/met"; then cat "{limited}"; sleep 50; else cat "{working}"; fi')
    assert "rest until" in project.run("--no-worktrees --preset opencode --stall 2s --backoff 1s")
    assert project.tasks.get(id).result == "All done."


def spoilt(value, chance):
    if chance.random() < 0.08:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: spoilt(one, chance) for key, one in value.items() if chance.random() > 0.03}
    return [spoilt(one, chance) for one in value] if isinstance(value, list) else value


@pytest.mark.parametrize("agent", ADAPTERS)
def test_no_line_makes_an_adapter_raise(agent):
    chance = random.Random(0)
    streams = [Stream.recorded(*pair).lines for pair in SCENARIOS if pair[0] == agent or agent == "cursor"]
    broken = ["{", "[{", "}", '{"a":' * 5000, '{"a":' + "9" * 5000 + "}", "x" * 10**5, "\ud800", ""]
    for _ in range(200):
        lines = []
        for line in chance.choice(streams):
            with suppress(ValueError):
                line = json.dumps(spoilt(json.loads(line), chance))
            lines.append(chance.choices([line, line[: len(line) // 2], chance.choice(broken)], [20, 1, 1])[0])
        seen = replay(agent, Stream(lines, chance.choice([0, 1, 53, 173, -9])))
        # The runner stores these.
        "".join([seen.result.text, seen.session or "", *seen.actions, *seen.refused]).encode()
        assert all(count is None or 0 <= count < 2**63 for usage in seen.of(Usage) for count in usage)


def test_an_absurd_cost_is_no_cost_since_a_sum_of_them_would_not_fit_in_the_store():
    costs = [0.25, *[10**12 - 1] * 10]
    steps = [json.dumps({"type": "step_finish", "part": {"id": str(n), "cost": it}}) for n, it in enumerate(costs)]
    assert replay("opencode", Stream(steps)).usage.cost_usd == 0.25
    assert replay("claude", Stream([json.dumps({"type": "result", "total_cost_usd": costs[1]})])).usage.cost_usd is None
