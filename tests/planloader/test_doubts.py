"""When a reading is sure, and what it says when it is not."""

import pytest

from planloader.write.checkboxes import tick
from tests.planloader.reading import read

FIVE = "".join(f"- Page {name}\n" for name in "ABCDE")
STEPS = "# Login\n## Context\nWords.\n## Steps\n1. Table\n2. Endpoint\n3. Form\n## Edge cases\n- Expiry\n"
TASKS = "## Task 1: Dig\nWords.\n## Task 2: Plant\n"
BOXES = "## Phase 1: Beds\n- [ ] T001 Dig\n- [ ] T002 Plant\n"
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
        "# Shop\nA few words.\n## Front\n- Basket\n## Back\n- Till",
        TASKS + "## Success criteria\n- [ ] It grows\n## Legend\n- ✅ done",
        TASKS + "```\n- [x] A sample ✅\n```\nWrite `[x]` in `list[x]`.",
        "# Plan\n**Status:** Draft\n" + TASKS + "Once Task 1 is done, commit. Task 1 comes before Task 2.",
        "- [x] T001 Dig (done in May)\n- [ ] T002 Show completed rows\n- [ ] T003 Skip to the content",
        "<task>\n<name>Dig</name>\n<done>A hole</done>\n</task>\n<verification>\n- [ ] Deep\n</verification>",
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
        (STEPS, 5, "are the work"),
        ("# Plan\n## Context\nWords.\n## Notes\n- One", 5, "are the work"),
        ("## Phase 1: Start\nWords.\n- Dig\n- Plant", 1, "are the work"),
        ("| # | Title | Status |\n|-|-|-|\n| 1 | Slow | open |", 3, "are the work"),
        (STEPS.replace("Form", "Form [estimate: 1h]"), 8, "may be remarks"),
        ("# Plan\nWords.\n## Tasks\n- Dig\n## Seen\n- Moles", 5, "may be remarks"),
        ("# Plan\n## Task 1: Mail\n- Draft\n- Send", 2, "may be steps"),
        ("## Done\n- [x] Dig\n## Next\n- [ ] None", 4, "there is none"),
        ("- Dig\n- Acceptance: it is deep", 2, "may be a remark"),
        ("## Beds\n- [ ] Dig\n## Soil\n- Mostly clay", 4, "has no box"),
        ("- One\n```\n- Two", 2, "never closes"),
        ("## Task 1: Dig\n```md\nSay:\n\n```\n## Task 2: Sample\n```\n```", 5, "inside a sample"),
        # Work that is in no task
        ("# Plan\n## Changes\nWords.\n### 1. Dig\n### 2. Plant\n### Tidy up\nWords.", 6, "may be work"),
        (BOXES + "- T003 Water", 4, "may be work"),
        (BOXES + "## Phase 2: Paths\nLay gravel.", 4, "may be work"),
        (BOXES + "\n**Task 3: Water**", 5, "may be work"),
        (TASKS + "## Task 4: Pick", 4, "breaks the numbering"),
        # Boxes
        (BOXES + "## Checkpoint\n- [ ] Write the guide", 5, "nobody will do it"),
        ("- [ ] Dig\n## Notes\n- [ ] Ask about moles", 3, "nobody will do it"),
        ("## Criteria\n- [ ] Fast\n## Issues\n- Slow disk", 2, "nobody will do it"),
        (BOXES + "\n> - [ ] Water", 5, "box that is not read"),
        (BOXES + "\n| Water | [x] |", 5, "box that is not read"),
        ("- Dig [x]\n- Plant", 1, "box that is not read"),
        ("- ☐ Dig\n- [v] Plant", 1, "the same goes for line 2"),
        ("- [-] T001 Dig", 1, "dropped or put off"),
        (TASKS + "## Success criteria\n- [x] It grows", 5, "no task is read as done"),
        ("- [x] Task: Dig\n  - [ ] Subtask: Weed", 1, "has tasks that are read as open"),
        ("- [x] Task: Dig\n  - [ ] Weed", 1, "box under it"),
        ("- [ ] T001 Dig ✅", 1, "its box is not ticked"),
        # Work that is listed twice
        ("- [x] 1. Dig\n- [ ] 1. Dig\n  - [ ] 1.1 Weed", 2, "number of an earlier item"),
        ("- [x] Dig\n- [ ] Dig\n  - [ ] Weed", 1, "title of another item"),
        ("## Phase 1: Beds\n- [ ] Plant leeks\n## Then\n- [ ] Leeks go in", 4, "only repeat"),
        ("## Beds\n- [ ] Plant leeks\n## Next steps\n- [ ] Leeks go in", 4, "only repeat"),
        ("- [ ] Phase 1: Beds\n## Phase 1: Beds\n- [ ] Dig\n## Phase 2: Paths\n- [ ] Rake", 1, "may"),
        (TASKS + "\n---\n- [ ] Write the guide", 6, "work of its own"),
        (TASKS + "## Tidy up\nRake.", 4, "may be work"),
        # Done, or put off, in other words
        ("# Plan\n**Status:** Complete\n## Task 1: Dig\nWords.", 2, "every task counts as done"),
        ("# Plan\n**State:** wrapped up\n" + TASKS, 2, "done or dropped"),
        ("# Plan\nThis plan was executed in May.\n" + TASKS, 2, "done or dropped"),
        ("---\nstatus: done\n---\n- [ ] T001 Dig", 2, "done or dropped"),
        (TASKS + "## Record\nAll tasks are complete.", 5, "done or dropped"),
        (TASKS + "## Log\nTask 2 went well ✅", 5, "done or dropped"),
        (TASKS + "> Status: done", 4, "done or dropped"),
        ("- [ ] T001 Dig (already done)", 1, "done or dropped"),
        ("## Status\n\nWrapped up\n" + TASKS, 3, "done or dropped"),
        ("Status: approved and implemented\n" + TASKS, 1, "done or dropped"),
        ("## Implemented features\n- Dig", 1, "done or dropped"),
        (BOXES + "\n| ID | Status |\n|-|-|\n| T002 | behind us |", 3, "may mean something else"),
        ("- [ ] T001 ~~Dig~~", 1, "done or dropped"),
        ("## Beds — Implemented\n- Dig", 1, "done or dropped"),
        ("| ID | Task | Status |\n|-|-|-|\n| A1 | Dig | live |", 3, "may mean something else"),
        (TASKS + "## Outcome\n- ✅ Dig\n- ✅ Plant", 1, "may only promise"),
        (BOXES + "## Future\n- [ ] T003 Pond", 4, "not be meant for now"),
    ],
)
def test_a_doubt_about_the_tasks_names_its_line(text, line, words):
    assert line in [doubt.line for doubt in read(text).task_doubts if words in doubt.message]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# Pages\n" + FIVE, 2, "5 tasks may run beside others"),
        ("# Plan\n## Tasks\nWords.\n- [ ] One\n- [ ] Two", 5, "waits for the one before"),
        ("| ID | Task |\n|-|-|\n| A1 | One |\n| A2 | Two |", 4, "waits for the one before"),
        ("- [ ] T001 One (depends on T009)", 1, "T009"),
        (STORIES.format("desk.py"), 5, "both change desk.py"),
        ("T001 and T003 can run in parallel.\n" + BOXES + "- [ ] T003 Water", 1, "run together"),
        ("## Phase 1: Beds\nEverything here can be done at the same time.\n- [ ] T001 A\n- [ ] T002 B", 2, "together"),
        (TASKS.replace("Words.", "Start this only after Task 2."), 2, "speaks of an order"),
        (TASKS + "## Notes\nDo Task 2 before Task 1.", 5, "speaks of an order"),
        (BOXES + "\nT001 cannot start until T002 is in.", 5, "speaks of an order"),
        (BOXES + "\nStart with T002.", 5, "speaks of an order"),
        (BOXES + "\nOrder: T002, T001", 5, "speaks of an order"),
        ("## Phase 1: Beds\n### A\n- [ ] T001 [P] Dig\n### B\n- [ ] T002 [P] Rake", 5, "marked as parallel"),
        ("- Build\n- Deploy (after the build)", 2, "speaks of an order"),
        ("# Plan\nDo these in order.\n- Build\n- Deploy", 2, "speaks of an order"),
    ],
)
def test_a_doubt_about_order_is_no_doubt_about_the_tasks(text, line, words):
    plan = read(text)
    assert (plan.confidence, plan.task_doubts) == ("guess", [])
    assert [doubt.line for doubt in plan.order_doubts if words in doubt.message] == [line]


@pytest.mark.parametrize("line", ["**[{}] Dig**", "**[{}]** Dig", "_[{}] Dig_", "*[{}] Dig*", "__[{}] Dig__"])
def test_a_box_inside_emphasis_is_read_and_ticked(line):
    plan = read(f"1. {line.format(' ')}")
    ticked = tick(f"1. {line.format(' ')}".encode(), plan.items[0].boxes).decode()
    assert (plan.items[0].title, plan.items[0].done, plan.doubts) == ("Dig", False, [])
    assert (ticked, read(ticked).items[0].done) == (f"1. {line.format('x')}", True)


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
