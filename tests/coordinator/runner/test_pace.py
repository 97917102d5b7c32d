"""What `status` and the forecast make of the stages that runs record."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from coordinator.service.operations import Service
from datalayer.model.records import Pace

LONG = timedelta(hours=10)


def attempt(jetpack, clock, work, check=0, *, passes=True):
    claim = jetpack.next("worker", lease=LONG)
    jetpack.record_attempt(claim, phase="work")
    clock.advance(minutes=work)
    jetpack.record_attempt(claim, phase="check")
    clock.advance(minutes=check)
    if passes:
        jetpack.complete_with_commit(claim, "done", None)
    else:
        jetpack.fail(claim, "the check failed", timedelta(0))


def finish(jetpack, clock, count, work, check=0):
    for _ in range(count):
        jetpack.data.tasks.create("task", estimated_minutes=10)
        attempt(jetpack, clock, work, check)


def test_the_pace_is_known_once_runs_have_completed_three_tasks(jetpack, tasks, clock):
    finish(jetpack, clock, 2, work=20, check=3)
    tasks.create("outside a run")
    jetpack.complete(jetpack.next("ada"), "done")
    assert jetpack.pace() == Pace()
    finish(jetpack, clock, 1, work=50, check=6)
    assert jetpack.pace() == Pace(3, 4)


def test_a_failed_attempt_counts_as_work(jetpack, tasks, clock):
    tasks.create("twice", estimated_minutes=10)
    attempt(jetpack, clock, work=30, passes=False)
    attempt(jetpack, clock, work=10)
    finish(jetpack, clock, 2, work=10)
    assert jetpack.pace().scale == 2


@pytest.mark.parametrize("new_store", ["file"], indirect=True)
def test_only_the_last_fifty_count(jetpack, clock):
    finish(jetpack, clock, 1, work=500)
    finish(jetpack, clock, 49, work=5)
    assert jetpack.pace().scale > 1
    finish(jetpack, clock, 1, work=5)
    assert jetpack.pace().scale == 0.5


@pytest.mark.parametrize("new_store", ["file"], indirect=True)
@pytest.mark.parametrize(
    ("second", "minutes"),
    [
        ({}, 20 + 20 + 5),
        ({"dependencies": ["bd-0004"]}, 25 + 25),
        ({"dependencies": ["bd-0004"], "assignee": "human"}, 35),
    ],
)
def test_the_forecast_scales_agents_work_and_a_check_delays_dependents_but_no_agent(jetpack, clock, second, minutes):
    finish(jetpack, clock, 3, work=20, check=5)
    jetpack.data.tasks.create("first", estimated_minutes=10)
    jetpack.data.tasks.create("second", estimated_minutes=10, **second)
    assert jetpack.forecast().minutes(1) == minutes


def test_status_shows_the_time_in_the_stage_and_in_all(cli, clock, tmp_path):
    clock.now = datetime.now(UTC) - timedelta(minutes=75)
    with Service.open(tmp_path / "store.db", clock=clock) as jetpack:
        jetpack.data.tasks.create("one")
        claim = jetpack.next("worker", lease=LONG)
        clock.advance(minutes=45)
        jetpack.record_attempt(claim, phase="check")
    shown = " ".join(cli("--db", tmp_path / "store.db", "status").out.split())
    assert re.search(r"stage check for 3\dm, 1h ?1\dm in all", shown), shown
