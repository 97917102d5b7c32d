import pytest

from planloader import parse_plan
from planloader.write.checkboxes import tick


def test_only_the_boxes_change():
    source = "\ufeff- [ ] One [ ]\r\n* [~] Two\u2028\r1. [ ] Three\n-\t[X] Four".encode()
    assert tick(source, [1, 2, 4]) == "\ufeff- [x] One [ ]\r\n* [x] Two\u2028\r1. [ ] Three\n-\t[X] Four".encode()


def test_steps_are_their_tasks_boxes_and_a_parents_box_is_its_own():
    plan = parse_plan("- [ ] 1. Parent\n  - [ ] Task: Child\n    - [x] First\n    - [ ] Second")
    assert [item.boxes for item in plan.items] == [(1,), (2, 4)]


@pytest.mark.parametrize("text", ["### [ ] Task 1: One", "| ID | Task | Done |\n|-|-|-|\n| 1 | One | [ ] |"])
def test_headings_and_rows_may_have_boxes(text):
    [task] = parse_plan(text).leaves
    assert parse_plan(tick(text.encode(), task.boxes)).leaves[0].done


def test_a_line_that_is_not_there_is_refused():
    with pytest.raises(ValueError, match="no line 2"):
        tick(b"- [ ] One", [2])


def test_colour_codes_around_a_box_are_kept():
    assert tick(b"\x1b[1m- [ ] Task\x1b[0m", [1]) == b"\x1b[1m- [x] Task\x1b[0m"


def test_ticking_a_step_changes_no_field():
    source = b"## Task 1: Measure\n### Skills\n- [ ] Learn SQL\n"
    before, after = (parse_plan(text).leaves[0] for text in (source, tick(source, [3])))
    assert (after.done, after.skills) == (True, before.skills)
