"""When a reading is sure, and what it says when it is not."""

import pytest

from tests.planloader.reading import read

FIVE = "".join(f"- Page {name}\n" for name in "ABCDE")
STEPS = "# Login\n## Context\nWords.\n## Steps\n1. Table\n2. Endpoint\n3. Form\n## Edge cases\n- Expiry\n"
STORIES = """\
## Phase 1: Setup
- [ ] T001 Start
## Phase 2: User Story 1
- [ ] T002 Lend in {}
## Phase 3: User Story 2
- [ ] T003 Return in desk.py
## Dependencies
- **User Stories**: All depend on Setup
"""


@pytest.mark.parametrize(
    "text",
    [
        "- One\n- Two",
        FIVE + "- Last [after: Page A]",
        "---\njetpack: exact\n---\n" + FIVE,
        "# Pages\nThese can be done in any order.\n" + FIVE,
        "## Done\n" + FIVE + "## Next\n- One",
        STEPS,
        STORIES.format("loan.py"),
        "- [ ] T001 One\n- [ ] T002 [P] Two\n- [ ] T003 [P] Three\n## Notes\n- A remark",
        "| ID | Task | Depends |\n|-|-|-|\n" + "".join(f"| A{number} | Job | - |\n" for number in range(6)),
    ],
)
def test_our_syntax_and_a_stated_order_are_sure(text):
    plan = read(text)
    assert (plan.confidence, plan.doubts, plan.warnings) == ("sure", [], [])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# Pages\n" + FIVE, 2, "5 tasks may run beside others"),
        ("# Plan\n## Tasks\nWords.\n- [ ] One\n- [ ] Two", 5, "waits for the one before"),
        ("| ID | Task |\n|-|-|\n| A1 | One |\n| A2 | Two |", 4, "waits for the one before"),
        (STEPS + "## Later\n- [ ] Ask design", 11, "may be work"),
        (STEPS.replace("Form", "Form [estimate: 1h]"), 8, "may be remarks"),
        ("# Plan\n## Task 1: Mail\n- Draft\n- Send", 2, "may be steps"),
        ("# Plan\n## Pages\nWords.\n- One", 4, "nothing says that these are the work"),
        ("# Plan\n## Context\nWords.\n## Notes\n- One", 5, "does not suggest work"),
        ("## Phase 1: Start\nWords.\n- Dig\n- Plant", 1, "may be several"),
        ("# Plan\n**Status:** Complete\n## Task 1: Dig\nWords.", 2, "the work is done"),
        ("## Task 1: Dig\nWords.\n## Record\nAll tasks are complete.", 4, "the work is done"),
        ("---\nstatus: done\n---\n- [ ] T001 Dig", 2, "the work is done"),
        ("## Task 1: Dig\nWords.\n## Task 2: Plant\n## Log\nTask 2 went well ✅", 3, "may say that it is done"),
        ("## Task 1: Dig\n> Status: done\n## Task 2: Plant", 1, "may say that it is done"),
        ("# Plan\n## Changes\nWords.\n### 1. Dig\n### 2. Plant\n### Tidy up\nWords.", 6, "may be work"),
        ("- [x] Task: Dig\n  - [ ] Subtask: Weed", 1, "unticked boxes are read as open"),
        ("- [ ] T001 One (depends on T009)", 1, "T009"),
        ("- One\n```\n- Two", 2, "never closes"),
        (STORIES.format("desk.py"), 5, "both change desk.py"),
    ],
)
def test_a_guess_names_its_line(text, line, words):
    plan = read(text)
    assert plan.confidence == "guess"
    assert [doubt.line for doubt in plan.doubts if words in doubt.message] == [line]


def test_choosing_the_order_or_the_strategy_settles_that_doubt():
    text = "# Plan\n## Pages\nWords.\n" + FIVE
    assert len(read(text).doubts) == 2
    assert len(read(text, order="listed").doubts) == len(read(text, leaves="steps").doubts) == 1
    assert read(text, order="listed", leaves="steps").confidence == "sure"


def test_many_doubts_are_summed_up():
    doubts = read("".join(f"- [ ] T{number:03} Job (depends on T900)\n" for number in range(30))).doubts
    assert (len(doubts), doubts[-1].message[:14]) == (8, "23 more doubts")


@pytest.mark.parametrize("section", ["Non-goals", "Legend"])
def test_a_list_that_is_plainly_no_work_gives_no_warning(section):
    assert read(f"# Plan\n- Task\n## {section}\n- Remark").warnings == []
