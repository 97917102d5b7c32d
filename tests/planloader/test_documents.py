"""Plans that are mostly a document, in which the work has to be told from what explains it."""

import pytest

from tests.planloader.reading import by_title, problems, read, titles, waits

SHAPES = {
    "a numbered design before the steps": """
        ## Screens
        Words.
        ### 1. Basket
        ### 2. Till
        ## Doing it
        ### Step 1: One
        ### Step 2: Two
    """,
    "numbered faults before their numbered cures": """
        ## What goes wrong
        Words.
        ### Bug 1: Slow
        ### Bug 2: Ugly
        ## Proposed changes
        ### 1. One
        ### 2. Two
    """,
    "numbered checks after the work": """
        ## 1. One
        Words.
        ## 2. Two
        ## Testing
        ### 1. By hand
    """,
    "two series of equal standing": """
        ## Server
        Words.
        ### 1. One
        ## Client
        ### 1. Two
    """,
    "a series that runs on out of the work section": """
        ## Server changes
        Words.
        ### 1. One
        ## Client
        ### 2. Two
    """,
    "ordered steps among other lists": """
        # Plan
        ## Approach
        Words.
        1. Be brief
        ## Screens
        - Basket
        ## Steps
        1. One
        2. Two
    """,
    "an approach and nothing plainer": """
        # Plan
        ## Screens
        Words.
        - Basket
        ## Approach
        1. One
        2. Two
    """,
    "bullets of changes, and how to check them": """
        # Plan
        ## Screens
        Words.
        - Basket
        ## Changes
        - One
        - Two
        ## Verification
        - Look
    """,
    "steps and their verification, with no prose": """
        # Plan
        ## Steps
        1. One
        2. Two
        ## Verification
        - Look
    """,
    "an order of work, and a phase named in passing": """
        # Plan
        ## Phase 3 leftovers
        Words.
        - Old pages
        ## Implementation order
        1. One
        2. Two
    """,
    "a table under a name that would hide it": """
        ## Task overview
        | ID | Task | Status |
        |---|---|---|
        | A1 | One | open |
        | A2 | Two | open |
        ## Hosting
        - Somewhere cheap
    """,
    "tasks beside bugs in a list of things to do": """
        # Shop
        ## Tasks
        Words.
        - One
        ## Bugs
        - Two
    """,
    "things ruled out": """
        # Plan
        - One
        - Two
        ## What we won't change
        - The logo
        ## Not in scope
        - Refunds
    """,
    "boxes about files under a priority": """
        # Plan
        Words.
        ## High priority
        ### Dependencies
        - [ ] One
        ### Acceptance criteria
        - [ ] It works
        ## Done
        ### Project files
        - [x] Two
    """,
    "steps that belong to no task": """
        ## Now
        - [ ] Step 1: One
        ## Afterwards
        - [ ] Two
          - [ ] Step 1: Think
    """,
    "headings with a status": """
        # Plan
        ## One
        - **Status:** open
        - **Acceptance criteria:**
          - [ ] It works
        ## DONE: Two
        - **Priority:** low
    """,
    "groups with a status": """
        # Roadmap
        ## Spring
        **Status:** under way
        - One
        ## Summer
        **Status:** planned
        - Two
    """,
    "tables without ids under phases": """
        ## Phase 1: Start
        | Task | Owner |
        |---|---|
        | One | Kim |
        | Two | Lee |
    """,
    "a tracked table with unknown columns": """
        | # | Klus | Status |
        |---|---|---|
        | 1 | One | open |
        | 2 | Two | open |

        - A remark
    """,
    "a TODO of headings": """
        # TODO
        ## One
        Words.
        ## Low priority
        ### Two
    """,
    "boxes without bullets": """
        Shopping
        [ ] One
        [x] Two
    """,
    "steps counted in Chinese": """
        ## 背景
        文字
        ## 第九步：One
        - 细节
        ## 第十一步：Two
    """,
}


@pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)
def test_finds_the_work(text):
    assert titles(text) == ["One", "Two"]


def test_a_summary_table_gives_task_headings_their_status_and_order():
    text = """
        ### Task 1: One
        ### Task 2: Two
        Words.
        ### Task 3: Three
        ## Summary
        | Task | Description | Dependencies | Status |
        |---|---|---|---|
        | 1 | One | None | Done |
        | 2 | Two | Task 1 | |
        | 3 | Three | 1 | |
    """
    assert [task.done for task in read(text).leaves] == [True, False, False]
    assert waits(text) == {"Two": {"One"}, "Three": {"One"}}


@pytest.mark.parametrize("section", ["Changes", "Files to modify"])
def test_a_heading_for_each_changed_file_is_a_task(section):
    plan = read(f"## Context\nWords.\n## {section}\n### `a/b.py`\n1. Cut\n2. Paste\n### The wording\nShorter.")
    assert [(task.title, task.files) for task in plan.leaves] == [("`a/b.py`", ("a/b.py",)), ("The wording", ())]


def test_bullets_right_under_a_bold_numbered_title_describe_it():
    plan = read("1. **One**\n- Quickly\n- Quietly\n\n2. **Two**\n\n- Three")
    assert [(task.title, task.description) for task in plan.leaves] == [
        ("One", "- Quickly\n- Quietly"),
        ("Two", ""),
        ("Three", ""),
    ]


@pytest.mark.parametrize("text", ["# Guide\n## Install\nWords.", "# TODO\n## High priority\n## Done"])
def test_bare_headings_are_otherwise_no_tasks(text):
    assert "no tasks" in problems(text)[0].message


@pytest.mark.parametrize(
    ("line", "done"),
    [
        ("- [DONE] Paint", True),
        ("- FIXED: Paint", True),
        ("### 1. DONE - Paint", True),
        ("- ~~Paint~~ (twice over)", True),
        ("- ~~Paint~~ Varnish", False),
        ("- Fixed: width columns", False),
        ("- DONE button", False),
        ("| ID | Task | 状态 |\n|-|-|-|\n| 1 | Paint | 已完成 |", True),
    ],
)
def test_done_marks_that_come_first(line, done):
    assert [task.done for task in read(line).leaves] == [done]


def test_a_tracker_number_stays_in_a_list_items_title():
    assert list(by_title("- [ ] Bug 12: Slow\n- [ ] Bug 7: Ugly")) == ["Bug 12: Slow", "Bug 7: Ugly"]


def test_a_closing_deps_clause_adds_an_edge():
    assert waits("- [ ] T01 One\n- [ ] T02 Two — deps: T01", order="stated") == {"Two": {"One"}}


def test_numbers_in_bold_stand_in_for_headings():
    text = """
        ## Context
        **1. The gate is rusty**

        **2. The gate is green**
        ## Changes
        **1. Sand** (twice)
        - Coarse
        - Fine

        **2. Prime** — wait for a dry day, and use the wide brush.

        **Step 3:** Paint both sides of the gate, and then the posts
        In red.
        ## Verification
        - Look
    """
    assert [(task.title, task.description) for task in read(text).leaves] == [
        ("Sand (twice)", "- Coarse\n- Fine"),
        ("Prime", "**2. Prime** — wait for a dry day, and use the wide brush."),
        ("Paint both sides of the gate, and then the posts", "In red."),
    ]
    assert waits(text)["Prime"] == {"Sand (twice)"}


@pytest.mark.parametrize(
    "text",
    [
        "## Context\nWords.\n## Approach\n**1. One**\n\n**2. Two**",
        "## Approach\n**1. Be quick**\n\n**2. Be safe**\n## Steps\n1. One\n2. Two",
        "## Steps\n### 1. One\n**1. Cut**\n\n**2. Paste**\n### 2. Two",
        "## Tasks\n**Phase 1: Early**\n- One\n\n**Phase 2: Late**\n- Two",
    ],
)
def test_numbers_in_bold_give_way_to_plainer_tasks(text):
    assert titles(text) == ["One", "Two"]


def test_a_table_that_lists_ids_does_not_displace_their_rows():
    text = """
        | Team | Tasks |
        |---|---|
        | Web | T1–T2 |
        | Ops | T3 |

        | ID | Task | Status |
        |---|---|---|
        | T1 | One | Verified |
        | T2 | Two | Verified by nobody |
        | T3 | Three | |
    """
    assert [(task.title, task.done) for task in read(text).leaves] == [("One", True), ("Two", False), ("Three", False)]


def test_the_files_to_change_are_the_work_if_no_other_list_is():
    text = "## Context\nWords.\n- It is slow\n## Files to modify\n1. `a.py`\n2. `b.py`\n## Verification\n- Look"
    assert titles(text) == ["`a.py`", "`b.py`"]


@pytest.mark.parametrize(
    "name",
    ["Out of scope for now", "Deliberately out-of-scope", "Non-goals for 1.0", "Not planned", "How to contribute"],
)
def test_the_closing_sections_of_a_roadmap_are_no_work(name):
    assert titles(f"# Roadmap\n## Next\n- One\n## {name}\n- Two") == ["One"]


@pytest.mark.parametrize(
    ("name", "done"),
    [("Shipped in May", True), ("Done — v0.2", True), ("Complete in May", False), ("Finished goods", False)],
)
def test_a_done_heading_may_say_when(name, done):
    assert [task.done for task in read(f"## {name}\n- One").leaves] == [done]
