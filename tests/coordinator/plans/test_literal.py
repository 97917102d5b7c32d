"""`jetpack plan` holds an answer to what is literal in the source, and lets it defer, dispute and find nothing left."""

from pathlib import Path

import pytest

from coordinator.plans.derived import request
from coordinator.plans.derived.commission import from_text

pytestmark = pytest.mark.parametrize("new_store", ["file"], indirect=True)

BOXES = "# Shelf\n- [x] Lay it out\n- [ ] Lend\n- [ ] Remind\n"
WORDS = """\
# Shelf

We lend tools.

## Steps

1. Lay it out (shipped in May)
2. Lend ✅
3. Remind

Talk to Ada first.
"""
HEAD = "---\nsource: tasks.md\n---\n"
SOUND = "- [x] Lay out [from: 2]\n- [ ] Lend [from: 3]\n- [ ] Remind [from: 4]\n"
TASKS, PLAN = Path("tasks.md"), Path("tasks.jetpack.md")


def judge(jetpack, source, answer):
    return jetpack.judge_plan(from_text(source, "tasks.md", None), HEAD + answer, 4)


@pytest.mark.parametrize(
    ("source", "answer", "warnings"),
    [
        (WORDS, "- [x] Lay out [from: 7]\n- [x] Lend [from: 8]\n- [ ] Remind [from: 9]\n", ["seems open"]),
        (WORDS, "- [ ] Lay out [from: 7]\n- [ ] Lend [from: 8]\n", ["may be work", "seems done"]),
        ("## Done\n- [ ] Lend\n## To do\n- [ ] Remind\n", "- [ ] a [from: 2]\n- [ ] b [from: 4]\n", ["seems done"]),
        (BOXES, SOUND.replace("[x]", "[ ]") + "\nDisputed: 2 (there is no such folder)\n", []),
        (BOXES, SOUND.replace("[ ] Lend", "[x] Lend") + "\nDisputed: 3 (see lend.py)\n", []),
        (BOXES, "- [x] Lay out [from: 2]\n- [ ] Lend [from: 3]\nDeferred: 4 (after launch)\n", []),
        (BOXES, "Nothing left: it is all built\nDisputed: 3 (see lend.py)\nDeferred: 4 (after launch)\n", []),
        (WORDS, "Nothing left: it is all built\n", []),
    ],
)
def test_a_guess_is_at_most_a_warning_and_a_box_can_be_disputed(jetpack, source, answer, warnings):
    judgement = judge(jetpack, source, answer)
    assert (judgement.faults, len(judgement.warnings)) == ([], len(warnings))
    assert all(part in note.message for part, note in zip(warnings, judgement.warnings, strict=True))
    assert bool(judgement.nothing_left) == answer.startswith("Nothing")


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (SOUND.replace("[x]", "[ ]") + "\nDisputed: 3 (another line)\n", '"Disputed: 2 (the reason)"'),
        (SOUND.replace("[x]", "[ ]") + "\nDisputed: 2\n", "say why"),
        (SOUND + "\nDisputed: the first one\n", "begin with the lines"),
        (SOUND + "\nDeferred: 40 (later)\n", "40 is no range"),
        (SOUND + "\nNothing left: it is built\n", "has open tasks"),
        ("Nothing left: it is built\nDeferred: 4 (later)\n", "no task covers line 3"),
        ("Deferred: 2-4 (later)\n", "Nothing left"),
    ],
)
def test_a_remark_must_name_its_lines_and_its_reason(jetpack, answer, fault):
    [found] = judge(jetpack, BOXES, answer).faults
    assert fault in found.message


def test_the_request_has_the_doubts_and_the_goal(jetpack):
    made = from_text(WORDS, "tasks.md", "Only lending")
    text = request.request(made)
    assert made.original.reading.task_doubts
    assert all(doubt.message in text for doubt in made.original.reading.doubts)
    assert ("goal: Only lending" in text, "Lend (a guess; seems done)" in text) == (True, True)


def test_a_goal_may_defer_work_too(jetpack, load):
    made = from_text(None, "", "Lend tools")
    answer = made.stamped("- [ ] Lend\nDeferred: reminders (no provider)\n")
    assert jetpack.judge_plan(made, answer, 4).json()["deferred"] == [
        {"lines": "", "reason": "reminders (no provider)"}
    ]
    assert (list(load(answer)), load.report.doubts) == (["Lend"], [])


def test_a_deferred_box_is_never_ticked(jetpack, tasks):
    TASKS.write_text(BOXES)
    PLAN.write_text(f"{HEAD}- [ ] Lend [from: 3-4]\n\nDeferred: 4 (later)\n")
    tasks.update(jetpack.load(PLAN).tasks[0].id, status="completed")
    jetpack.sync()
    assert TASKS.read_text() == BOXES.replace("[ ]", "[x]", 1)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_refused_answer_is_not_the_earlier_plan(jetpack, is_loaded):
    TASKS.write_text(BOXES)
    if is_loaded:
        PLAN.write_text(HEAD + SOUND)
        jetpack.load(PLAN)
    refused = HEAD + SOUND.replace("[ ] Lend", "[x] Lend [id: wrong]")
    PLAN.write_text(refused)
    made = jetpack.commission("tasks.md", None, None, None)
    assert ("[id: wrong]" in request.request(made), "The earlier plan" in request.request(made)) == (False, is_loaded)
    assert [bool(jetpack.judge_plan(made, it, 4).faults) for it in (refused, HEAD + SOUND)] == [True, False]
    assert made.save(HEAD + SOUND).read_text() == refused


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("1. a\n2. b\n3. c\n", 3),
        ("1. a\n2. b\n", 0),
        ("- a\n- b [after: a]\n- c [after: a]\n", 0),
        ("---\nplanned-by: jetpack\n---\n- a\n- b [after: a]\n- c [after: b]\n", 0),
    ],
)
def test_one_chain_is_noticed(jetpack, load, text, length):
    load(text)
    assert load.report.chain == length
