"""One sample plan per dialect, against model-labelled expectations."""

import json
from pathlib import Path

import pytest

from planloader import parse_plan
from tests.planloader.reading import prerequisites

CASES = sorted((Path(__file__).parent / "cases").glob("*.md"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)


@each_case
def test_reads_as_expected(case):
    expected = json.loads(case.with_suffix(".expect.json").read_text())
    plan = parse_plan(case.read_bytes())
    assert [task.title for task in plan.leaves] == expected["leaves"]
    assert [task.title for task in plan.leaves if task.done] == expected["done"]
    before = prerequisites(plan)
    assert [(a, b) for a, b in expected["before"] if a not in before[b]] == []
    assert [(a, b) for a, b in expected["parallel"] if a in before[b] or b in before[a]] == []


@each_case
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
    ],
    ids=["crlf", "cr", "bom", "no final newline"],
)
def test_how_the_file_was_saved_makes_no_difference(case, resave):
    text = case.read_text()
    assert parse_plan(resave(text).encode()) == parse_plan(text)
