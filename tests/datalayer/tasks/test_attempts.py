from datetime import timedelta

import pytest

from datalayer import LeaseLost


def test_every_claim_is_an_attempt_with_its_ending(jetpack, tasks, clock):
    id = tasks.create("one", max_attempts=None).id
    began = clock.now
    jetpack.release(jetpack.next("ada"))
    jetpack.fail(jetpack.next("bob"), "no disk", timedelta(0))
    late = jetpack.next("cy")
    clock.advance(hours=1)
    assert jetpack.attempts(id)[-1].outcome == "expired"
    jetpack.ask(late, "which?")
    tasks.retry(id)
    jetpack.split(jetpack.next("di"), "- part")
    assert [(it.number, it.agent, it.outcome, it.detail) for it in jetpack.attempts(id)] == [
        (1, "ada", "released", None),
        (2, "bob", "failed", "no disk"),
        (3, "cy", "asked", "which?"),
        (4, "di", "split", "into 1 subtasks"),
    ]
    assert (jetpack.attempts(id)[2].started_at, jetpack.attempts(id)[2].ended_at) == (began, clock.now)


def test_its_holder_records_stage_session_usage_and_commit(jetpack, tasks):
    id = tasks.create("one").id
    claim = jetpack.next("ada")
    values = {
        "phase": "land",
        "session": "s",
        "cost_usd": 0.1234,
        "input_tokens": 7,
        "output_tokens": 0,
        "commit": "abc",
    }
    jetpack.record_attempt(claim, **values)
    jetpack.release(claim)
    with pytest.raises(LeaseLost):
        jetpack.record_attempt(claim, phase="work")
    jetpack.next("bob")
    first, second = jetpack.attempts(id)
    assert [{name: getattr(it, name) for name in values} for it in (first, second)] == [values, dict.fromkeys(values)]


def test_show_lists_them(cli):
    cli("add", "one")
    cli("next", "--agent", "ada")
    [attempt] = cli("show", "1", "--json").json["attemptLog"]
    assert attempt.pop("startedAt")
    nothing = dict.fromkeys(["model", "phase", "outcome", "endedAt", "costUsd", "inputTokens", "outputTokens", "log"])
    assert attempt == {"number": 1, "agent": "ada", **nothing}


def test_a_run_is_alive_until_it_ends_or_falls_silent(jetpack, clock):
    jetpack.record_run("one", "here", 2, []), jetpack.record_run("two", "there", 1, [])
    clock.advance(seconds=15)
    jetpack.record_run("one", "here", 2, ["They rest."])
    clock.advance(seconds=15)
    assert [(run.host, run.notices) for run in jetpack.live_runs()] == [("here", ["They rest."])]
    jetpack.end_run("one", "drained")
    assert jetpack.live_runs() == []
