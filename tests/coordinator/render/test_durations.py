import time
from datetime import UTC, datetime

import pytest

from coordinator.render.durations import parse_moment
from datalayer import Invalid

# 23:00 in Berlin, on the night in which the clocks go forward.
NOW = datetime(2030, 3, 30, 22, tzinfo=UTC)


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "past", "expected"),
    [
        ("07:00", False, "03-31 05:00"),
        ("7am", False, "03-31 05:00"),
        ("11:30 PM", False, "03-30 22:30"),
        ("12am", False, "03-30 23:00"),
        ("07:00", True, "03-30 06:00"),
        ("7m", False, "03-30 22:07"),
        ("8h", True, "03-30 14:00"),
        ("2030-04-01T09:00+01:00", False, "04-01 08:00"),
    ],
)
def test_a_time_of_day_is_the_next_or_last_on_this_machines_clock(text, past, expected):
    assert f"{parse_moment(text, NOW, past=past):%m-%d %H:%M}" == expected


@pytest.mark.parametrize("text", ["7", "25:00", "13pm", "7:5", ""])
def test_what_is_not_a_time_is_refused(text):
    with pytest.raises(Invalid):
        parse_moment(text, NOW)
