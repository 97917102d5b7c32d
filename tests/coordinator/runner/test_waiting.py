"""How long a run waits on its pull request, as a table."""

import pytest

from coordinator.delivery.following.findings import Look
from coordinator.delivery.following.rules import Checks
from coordinator.github.model import Check, Merging, Result
from coordinator.runner.pull_request.waiting import Verdict, Waited, next_look, pause_after_failures, verdict

GREEN = Look("url", "open", "head", Merging.POSSIBLE, Checks.GREEN, [], False, *[[]] * 8)
PENDING = {"standing": Checks.PENDING, "checks": [Check("lint", Result.PENDING)]}
MISSING = {"standing": Checks.MISSING}
HOUR = 3600


@pytest.mark.parametrize(
    ("found", "seconds", "expected"),
    [
        ({}, 0, Verdict.WAIT),
        ({}, 10, Verdict.READY),
        ({"merging": Merging.BLOCKED}, 10, Verdict.READY),
        ({"merging": Merging.UNKNOWN}, 10, Verdict.WAIT),
        ({"state": "closed", **PENDING}, 0, Verdict.OVER),
        ({"open": ["1.2"]}, 10, Verdict.STUCK),
        ({"problems": ["a reply cannot be sent"]}, 10, Verdict.STUCK),
        ({"undelivered": ["1.2"]}, 0, Verdict.DELIVER),
        ({"standing": Checks.RED}, 10, Verdict.STUCK),
        (PENDING, HOUR, Verdict.WAIT),
        (PENDING, 7 * HOUR, Verdict.STUCK),
        (MISSING, 10, Verdict.WAIT),
        (MISSING, 30, Verdict.READY),
        ({**MISSING, "expects_checks": True}, 120, Verdict.WAIT),
        ({**MISSING, "expects_checks": True}, HOUR, Verdict.READY),
        ({**MISSING, "expects_checks": True, "merging": Merging.BLOCKED}, HOUR, Verdict.STUCK),
        ({**MISSING, "merging": Merging.CONFLICTS}, 0, Verdict.DELIVER),
        ({**PENDING, "merging": Merging.BEHIND}, 60, Verdict.WAIT),
        ({"merging": Merging.BEHIND}, 60, Verdict.DELIVER),
    ],
)
def test_verdicts(found, seconds, expected):
    assert verdict(GREEN._replace(**found), Waited(), seconds) is expected


def test_it_does_not_deliver_one_commit_for_ever():
    assert verdict(GREEN._replace(merging=Merging.CONFLICTS), Waited(deliveries=3), 0) is Verdict.STUCK


def test_an_hour_of_waiting_takes_about_a_look_a_minute_and_fewer_tries_at_a_limit():
    now = looks = 0
    while now < HOUR:
        looks += 1
        now = next_look(GREEN._replace(**PENDING), Waited(looks=looks), now)
    assert 60 <= looks <= 70
    assert sum(pause_after_failures(tries, is_limit=True) for tries in range(1, 20)) > HOUR
