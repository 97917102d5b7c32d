"""What an agent prints, followed as a run follows it: through the job, the rests and the store. No program starts."""

import io
import json
import math
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

from benchmarks.fuzz.edits import ODD_VALUES, edit_json, edit_lines
from coordinator.agents.agent_job import AgentJob
from coordinator.agents.jobs import JobRequest
from coordinator.agents.registry import ADAPTERS
from coordinator.agents.relay import Assignment
from coordinator.processes.launcher import Ended
from coordinator.processes.shell import Shell, plain_text
from coordinator.render.json import to_json
from coordinator.runner import policy
from coordinator.runner.model import Outcome
from coordinator.runner.settings import Crew
from coordinator.service.operations import Service
from datalayer.model.flags import Flag

RECORDINGS = Path(__file__).parents[2] / "tests/coordinator/agents/streams"
# Cursor has no recording. Its events are like Claude's, but for these.
CURSOR_CALLS = [
    json.dumps(
        {"type": "tool_call", "subtype": stage, "tool_call": {"shellToolCall": {"args": {"command": "ls"}} | it}}
    )
    for stage, it in [
        ("started", {}),
        *(("completed", {"result": {name: {"stdout": "a"}}}) for name in ("ok", "rejected")),
    ]
]
WORDS = [
    *("status 429", "retry in 99999999999999999999d", "retry in 1.2.3s", "retry in ٣s", "reset after 300d 2h"),
    *(
        f"usage limit. Try again at {day}11:59 PM"
        for day in ("", "Dec 31st, 9999 ", "Jan 1st, 0001 ", "Feb 30th, 2031 ")
    ),
    *("daily quota", "Loop detected", "sh -c '", "\x1b[31m\x1b]0;", "\r", "{", "[{", "}", '"', "\\", "\\ud800"),
]
VALUES = [*ODD_VALUES, *WORDS, float("inf"), -0.0, 1e-9, 999_999, 10**12 - 1, 2**33 - 1, 401, 429]
STATUSES = [0, 0, 1, 41, 53, 75, 173, -9]


@cache
def seeds(agent):
    files = sorted((RECORDINGS / ("claude" if agent == "cursor" else agent)).iterdir())
    return ["\n".join(CURSOR_CALLS * (agent == "cursor") + file.read_text().splitlines()[1:]) for file in files]


def edit(agent, text, rng):
    lines = text.split("\n")
    if rng.random() < 0.3:
        return edit_lines(text, rng, rng.choice(seeds(agent)).split("\n"), WORDS)
    if rng.random() < 0.05:  # Sums can outgrow what each of their parts fits in.
        line = rng.choice(lines)
        return "\n".join([*(line.replace('"id":', f'"id": "{n}", "was":') for n in range(12)), *lines])
    at = rng.randrange(len(lines))
    lines[at] = edit_json(lines[at], rng, VALUES)
    return "\n".join(lines)


class Replay:
    """Stands in for the launcher. The job looks once when half the stream is written, which may be in a line."""

    def __init__(self, data, status):
        self.data, self.status, self.new_sessions = data, status, 0

    def run(self, words, folder, environment, prompt, output, *, monitor, supervised, follower):
        self.new_sessions += {"--resume", "resume", "--session"}.isdisjoint(words)
        output.write(self.data[: len(self.data) // 2])
        monitor()
        output.write(self.data[len(self.data) // 2 :])
        return Ended(self.status, None, 1)


def attempt(crew, replay, earlier=None):
    folder, brief, stream = Path.cwd(), Path("brief.md"), Path("stream.jsonl")
    brief.write_text("Do it."), stream.write_text("")
    relay = SimpleNamespace(folder=folder, mailbox=folder, variables={}, open=tuple, answer_requests=tuple)
    relay.assignment = Assignment("1", "token", None, ":memory:", "default", [])
    job = AgentJob(crew, None, relay, stream)
    if earlier:
        job.go_on_from(earlier)
    outcome = job.run(JobRequest(Shell(replay, folder, os.environ, io.BytesIO()), "program", brief, []))
    assert all(it is None or (math.isfinite(it) and it >= 0) for it in job.usage), "the usage is no count"
    return job, outcome


def is_event(line):
    with suppress(ValueError, RecursionError):
        return line.startswith(b"{") and bool(json.loads(line))
    return False


def following(agent, data):
    crew, status = Crew("worker", ("program",), agent, 1, (), "default"), STATUSES[len(data) % len(STATUSES)]
    job, outcome = attempt(crew, Replay(data, status))
    rest, _ = policy.rest_after(policy.Rest(), outcome, time.time(), 1)
    datetime.fromtimestamp(rest.until, UTC)  # A run shows when the rest ends.
    with Service.open(":memory:") as jetpack:
        claim = jetpack.claim(jetpack.data.tasks.create("task").id, "ada", gated=True)
        jetpack.record_attempt(claim, phase="work", activity=job.activity, **job.session(), **job.usage._asdict())
        jetpack.flag(claim.task.id, [Flag("tools_refused", tool) for tool in job.refused])
        report = {Outcome.COMPLETED: jetpack.complete, Outcome.FAILED: jetpack.fail}.get(
            outcome.outcome, jetpack.hand_back
        )
        report(claim, plain_text(outcome.detail) if "\0" in outcome.detail else outcome.detail)
        [stored] = jetpack.attempts(claim.task.id)
        json.dumps(jetpack.report().usage, default=to_json, allow_nan=False)
    cost = job.usage.cost_usd or 0
    assert math.isclose(stored.cost_usd or 0, cost, abs_tol=1e-6), "the store has another cost"

    repeated = b"\n".join(line for line in data.split(b"\n") for _ in range(1 + is_event(line)))
    assert (attempt(crew, Replay(repeated, status))[0].usage.cost_usd or 0) == cost, "a repeated event costs twice"
    if "cost_usd" in ADAPTERS[agent].covers_session:
        later = attempt(crew, again := Replay(data, status), stored)[0].usage.cost_usd or 0
        assert math.isclose(later, cost * again.new_sessions, abs_tol=1e-5), "a resumed session costs twice"


TARGETS = {it: (partial(following, it), partial(edit, it), partial(seeds, it)) for it in ADAPTERS}
