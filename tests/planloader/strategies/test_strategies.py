"""What counts as a task, and what it says, in the shapes that other tools write."""

import pytest

from planloader import parse_plan
from tests.planloader.reading import by_title, problems, read, titles

SHAPES = {
    "checklists and criteria around numbered boxes": """
        ## Phase 3.1: Setup
        - [ ] **T001** [P] One
          - [ ] a detail
        - [ ] [T002] [US1] Two
        ### Sign-off
        - [ ] Somebody agrees
        - [ ] SC-001 It is quick
        ## Relevant Files
        - [ ] T002b: Three
        ## Validation Checklist
        - [ ] Every task names a file
    """,
    "children that are not indented": """
        * [ ] 1.0 Parent
        * [ ] 1.1 One
        * [ ] 1.10 Two
        * [ ] 2\\. Other parent
        * [ ] 2.1 Three
    """,
    "task headings over numbered boxes": """
        ## Task 1: Parent
        - [ ] 1.1 One
        - [ ]* 1.2 (P) Two
        ## Task 2: Three
        Words.
    """,
    "task headings with steps and stray boxes": """
        ## Chunk 1: Start
        ### Task 1: One
        - [ ] **Step 1 — test**
        #### Step 2: Code
        ### Task 1.5: Two
        - [ ] Lint
        ## Chunk 2: End
        ### **Task 2** - Three
        1. [ ] Push
        ## Before we merge
        - [x] All is covered
    """,
    "fences inside a markdown fence": """
        ### Task 1: One
        ```markdown
        ```sh
        make
        ```
        ### Task 9: Fake
        ```
        ### Task 2: Two
        - [ ] Step 1: Run
          ```sh
        # not a heading
          ```
        ### Task 3: Three
    """,
    "sub-tasks, steps and hashes": """
        ## Phase 1: Start [checkpoint: 1a2b3c4]
        - [x] Task: Parent (9f8e7d6)
            - [x] Sub-task: One 9f8e7d6
            - [ ] Subtask: Two [commit: ]
        - [ ] **Task 1.2:** Three
            - [ ] Write a test
        - [ ] [commit: ]
    """,
    "numbered headings with acceptance boxes": """
        ## Phase 1: Data
        ### Package
        #### 1.1 One
        **Acceptance Criteria**:
        - [ ] It compiles
        #### 1.2 Two
        ## Phase 2: Three
        ### Visual Verification
        - [ ] It looks right
        ## Risks
        ### 1. Slowness
    """,
    "lettered headings, and sections in another language": """
        ## Contexte
        1. Une raison
        ## Modifications
        Trois choses.
        ### A. One
        ### B. Two
        - détail
        ### C. Three
        ## Vérification
        1. Lancer les tests
    """,
    "a numbered list among prose": """
        # Plan
        ## Problem
        It is slow:
        - at start
        ## Steps
        1. **One**
          - with a detail
        2. Two
        3. Three
    """,
    "boxes only where work is not expected": """
        # Plan
        ## Goal
        Words.
        ## Success Criteria
        - [ ] One
        - [ ] Two
        - [ ] Three
    """,
    "underlined headings and loose boxes": """
        Roadmap
        =======
        Soon
        ----
        -[ ] One
        - [] Two <!-- id: 7 -->
        <details>
        - [X] ~~Three~~
        </details>
    """,
    "several tables, and one that repeats them": """
        | Status | Task | # |
        |---|---|---|
        | | One | [A-1](a.md) |
        | — | — | — |

        | Task | Summary | Blocked by |
        |---|---|---|
        | `B-1` | Two | A-1 |
        | `B-2` | Three | none |

        | ID | Task | Hours |
        |---|---|---|
        | A-1 | One again | 2 |

        | ID | Description |
        |---|---|
        | R1 | A requirement |
    """,
    "a table that sums up the boxes": """
        | # | Task |
        |---|---|
        | 1 | Everything |

        - [ ] T001 One
        - [ ] T002 Two
        - [ ] T003 Three
    """,
    "fields on the heading's line": """
        ## One
        ### Priority P0
        ## Two
        ### Type
        bug
        ### Acceptance Criteria
        - [ ] It works
        ## Three
        ### Description
        Words.
    """,
    "ids on headings, and a closing matrix": """
        ## Epic 1: Base
        ### E1-T1: One
        - [ ] It compiles
        ### E1-T2: Two
        ## Epic 2: More
        ### E2-T1: Three
        ## Batches
        ### Batch 1 (first)
        - E1-T1: One
        ## Who does what
        | ID | Task |
        |---|---|
        | E1-T1 | One |
        | E1-T2 | Two |
        | E2-T1 | Three |
    """,
    "steps with a closing checklist of tests": """
        # Plan
        ## Changes
        In this order.
        ### Step 1: One
        ### Step 2: Two
        ### Step 3: Three
        ## Testing Checklist
        - [ ] It still starts
    """,
    "a title that calls the whole file a task, and empty boxes": """
        # Task 4: Tidy up
        - [ ] One
        - [ ]
        - [ ] Two
        - [ ] Three
    """,
    "boxes that track phases": """
        ## Phase 1: Setup
        - [ ] T001 One
        - [ ] T002 Two
        - [ ] T003 Three
        ## Progress
        - [ ] Phase 1: Setup
    """,
    "numbered files": """
        ## Context
        Words.
        ## Files to change
        ### 1. One
        ### 2. Two
        ### 3. Three
        ## Details
        - A remark
    """,
    "steps after a context, with no title": """
        ## Context
        Words.
        ## Step 1: One
        - detail
        ## Step 2: Two
        ## Step 3: Three
    """,
    "phases with success criteria": """
        ## Phase 1: One
        Words.
        ### Success Criteria
        - [ ] It builds
        - [ ] It starts
        ## Phase 2: Two
        ### Success Criteria
        #### Automated
        - [ ] The tests pass
        ## Phase 3: Three
    """,
    "a few task headings and a longer closing checklist": """
        ### Task 1: One
        Words.
        ### Task 2: Two
        ### Task 3: Three
        ## Final Checklist
        - [ ] Linted
        - [ ] Typed
        - [ ] Built
        - [ ] Pushed
    """,
    "plain boxes after numbered ones": """
        - [ ] 1.0 Parent
        - [ ] 1.2 One
        - [ ] 1.3 Two
        ## Follow-up
        - [ ] Three
        ## Notes for the agent
        - [ ] Be brief
    """,
    "criteria inside a plain box": """
        - [ ] One
          **Acceptance Criteria**:
          - [ ] It works
        - [ ] Two
        - [ ] Three
    """,
    "a caption among the rows": """
        | ID | Task |
        |---|---|
        | | **Backend** |
        | A1 | One |
        | A2 | Two |
        | A3 | Three |
    """,
    "a numbered box with work of its own, and an optional one under it": """
        - [ ] 1. One
          - a detail
          - [ ]* 1.1 Two
        - [ ] 2. Parent
          - [ ]* 2.1 Three
    """,
    "bullets that are called tasks": """
        ## 1. Work
        Words.
        * **Task 1.1:** One
        * **Task 1.2:** Two
        * **Task 2.1:** Three
        ## 2. Tools
        * A spade
    """,
    "phases under a strategy, after a numbered design": """
        # Plan
        ## Proposed changes
        ### 1. Beds
        ### 2. Paths
        ## Implementation strategy
        ### Phase 1: One
        Words.
        ### Phase 2: Two
        ### Phase 3: Three
    """,
    "headings that come back to a phase": """
        ## Phase 1: One
        Words.
        ## Phase 1 Success Criteria
        - [ ] It is level
        ## Phase 2: Two
        ## Phase 2 Risks and Mitigations
        ## Phase 3: Three
    """,
    "steps between checklists that are not the work": """
        # Plan
        ## Prerequisites
        - [x] A spade
        ## Step 1: One
        Words.
        ## Step 2: Two
        ## Step 3: Three
        ## Testing
        ### By day
        - [ ] It is level
        ### By night
        - [ ] It is lit
    """,
    "a log that goes over the rows": """
        | ID | Task |
        |---|---|
        | 1.1 | One |
        | 1.2 | Two |
        | 1.3 | Three |
        ## Log
        | Day | Task |
        |---|---|
        | Monday | Task 1.1: Begun |
        | Tuesday | Task 1.2: Begun |
        | Friday | Task 1.1-1.3: Looked over |
    """,
    "numbered headings with field bullets": """
        ### 1. One [high] [sql, backend]
        - Dependencies: none
        ### 2. Parent [low]
        - Estimate: 30m

          #### 2.1 Two [high]
          Words.

          #### 2.2 Three
    """,
}


@pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)
def test_finds_the_tasks(text):
    assert titles(text) == ["One", "Two", "Three"]


@pytest.mark.parametrize(
    ("leaves", "expected"),
    [("headings", ["Heading"]), ("boxes", ["Box"]), ("bullets", ["Box", "Bullet"]), ("table", ["Row"])],
)
def test_the_kind_of_task_can_be_chosen(leaves, expected):
    assert titles("## Heading\n- [ ] Box\n- Bullet\n\n| Task |\n|---|\n| Row |", leaves=leaves) == expected


def test_a_chosen_kind_that_is_absent_is_an_error():
    assert "--leaves fields" in problems("- Task", leaves="fields")[0].message


def test_steps_and_code_reach_the_description_whole():
    body = "**Files:**\n- Create: `a/b.py`\n\n- [ ] **Step 1: Test**\n\n```python\n# why\n\nassert 1\n```"
    plan = read(f"### Task 1: One\n\n{body}\n\n---\n\n### Task 2: Two")
    assert (plan.items[0].description, plan.items[0].number) == (body, "Task 1")
    assert (plan.carrier, plan.has_boxes) == ("Task headings", True)


def test_a_row_is_described_by_its_cells_and_by_a_section_that_repeats_it():
    [task] = read("| ID | Task | Notes |\n|-|-|-|\n| T1 | One | Be quick |\n\n## T1: One\nMore.").leaves
    assert task.description == "Notes: Be quick\n\nMore."


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("- [ ] T001 Add a model in src/a.py, like `os.path` in Node.js and/or React", ["src/a.py"]),
        ("- [ ] T001 Run scripts/check.sh", []),
        ("- [ ] T001 Review and update a.py", ["a.py"]),
        ("- [ ] T001 Add a.py per docs/spec.md, like b.py (protocol in workflow.md)", ["a.py"]),
        ("## Phase 1: A\n**File**: `src/a.py`\n- [ ] Load config.json", ["src/a.py"]),
        ("## Phase 1: A\n**Files**: `src/a.py`, `src/b.py`\n### Part\n- [ ] Split b.py", ["src/b.py"]),
        ("## Phase 1: A\n**File**: `src/a.py`\n- [ ] Cover it in tests/a.py", ["tests/a.py"]),
        ("- [ ] T001 Follow [the guide](docs/guide.md) at https://example.com/a.html", []),
        ("### Task 1: A\n**Files:**\n- Modify: `a/b.py:10-20`\n- Read: `c.py`\n\nSee `d.py`.", ["a/b.py"]),
        ("### Step 1: A\n**File**: `app/(shop)/[id]/page.tsx`", ["app/(shop)/[id]/page.tsx"]),
        ("- [ ] 1.1 A\n  - _Files: `Makefile`; `x/y.rs` (new)_", ["Makefile", "x/y.rs"]),
        ("## Step 1: A\n### Files to Modify\n| File | Why |\n|-|-|\n| `a.ts` | b |", ["a.ts"]),
    ],
)
def test_files(text, files):
    assert list(read(text).leaves[0].files) == files


def test_fields_and_tags():
    items = by_title("""
        ### 1. Tagged [high] [sql, backend]
        - Estimate: 30m
        ### 2. Listed
        **Priority**: Critical | **Skills**: a, b
        **Status**: ✅ Done
        ### 3. Free text
        Priority: whenever
        Estimate: a while
    """)
    assert [(item.priority, item.skills, item.estimate, item.done) for item in items.values()] == [
        ("high", ("sql", "backend"), 30, False),
        ("critical", ("a", "b"), None, True),
        ("medium", (), None, False),
    ]


def test_beads_priorities():
    plan = read("".join(f"## Issue\n### Priority\n{value}\n" for value in ["0", "P1", "2", "4"]))
    assert [task.priority for task in plan.leaves] == ["critical", "high", "medium", "low"]


@pytest.mark.parametrize(
    ("heading", "priority"),
    [
        ("🔥 High Priority (P0)", "high"),
        ("Lower priority", "low"),
        ("Priority: Critical", "critical"),
        ("Phase 2: Search (Low Priority)", "low"),
        ("High scores", "medium"),
    ],
)
def test_priority_headings(heading, priority):
    assert read(f"## {heading}\n### Area\n- [ ] Task").leaves[0].priority == priority


def test_manual_verification_goes_to_a_human():
    plan = read("- [ ] Task: Conductor - User Manual Verification 'Phase 1'\n- [ ] Task: Write the user manual")
    assert [task.assignee for task in plan.leaves] == ["human", "any"]


@pytest.mark.parametrize(
    ("text", "done"),
    [
        ("- Task ✅", True),
        ("- ✅ Task", True),
        ("- Task (done)", True),
        ("- ~~Task~~", True),
        ("## Completed 🎉\n- Task", True),
        ("### Task 1: Task - DONE", True),
        ("### Task 1: Task — ✅ Shipped in May", True),
        ("### Task 1: Task (DONE, see the log)", True),
        ("---\nstatus: done\n---\n### Task 1: Task\nWords.", True),
        ("# Plan\n**Status:** ✅ Complete\n### Task 1: Task\nWords.", True),
        ("# Plan\n**Status:** Not complete\n### Task 1: Task\nWords.", False),
        ("# Plan\n**Status:** Complete\n- [ ] T001 Task", False),
        ("## Phase 1: Start ✅\n- Task", True),
        ("## Phase 1: Start ✅\n- [ ] Task", False),
        ("- [x] Parent\n  - [ ] Task", False),
        ("- [~] Task", False),
        ("- [ ] Task\n  - status: completed", False),
        ("- [ ] Task\n  - Status: Done except for the tests", False),
        ("| ID | Task | Status |\n|-|-|-|\n| 1 | Task | Not done |", False),
    ],
)
def test_done(text, done):
    assert [(task.title, task.done) for task in read(text).leaves] == [("Task", done)]


def test_a_heading_that_is_only_partly_done_is_open():
    assert not read("### Task 1: Dig ✅ Done except for the edges\nWords.").leaves[0].done


@pytest.mark.parametrize(("word", "count"), [("Defect", 2), ("Option", 1)])
def test_a_series_of_headings_may_be_numbered_by_any_word(word, count):
    assert len(titles(f"# Plan\n## {word} 1: Leak\nWords.\n- Wet\n## {word} 2: Crack\nWords.")) == count


def test_many_skipped_lists_make_few_warnings():
    warnings = read("- Task\n" + "## Notes\n- Remark\n" * 20).warnings
    assert len(warnings) == 5
    assert "16 more lists" in warnings[-1].message


def test_boxes_do_not_make_work_of_the_remarks_around_them():
    assert titles("# Plan\n## Current state\n- Slow\n## Work\n- [ ] Task\n## Files\n- Many") == ["Task"]


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("- [x] Stop the leak 9d03fa1", "Stop the leak"),
        ("- [x] T001 Stop the leak ✅ (2026-01-31)", "Stop the leak"),
        ("- [x] T001 Stop the leak **DONE**", "Stop the leak"),
        ("- [ ] Mark the order as DONE", "Mark the order as DONE"),
        ("- [ ] Fix ticket 1234567", "Fix ticket 1234567"),
        ("- [ ] Phase 3.1-3.2: Reports", "Reports"),
    ],
)
def test_what_a_title_loses(line, title):
    assert titles(line) == [title]


@pytest.mark.parametrize("line", ["- [ ]* 1.2 Task", "- [ ] 1.2* Task", "- [ ] 1.2\\* Task"])
def test_a_star_makes_a_task_optional(line):
    assert [(task.title, task.optional) for task in read(line).leaves] == [("Task", True)]


@pytest.mark.parametrize("title", ["Phase 1", "Phase 1 (two days)"])
@pytest.mark.parametrize("ending", ["", " ✅", " [checkpoint: 1a2b3c4]"])
def test_a_label_is_the_title_when_there_is_no_other(title, ending):
    group = read(f"## {title}{ending}\n- [ ] Task").items[0]
    assert (group.title, group.number) == (title, "Phase 1")


def test_a_rows_own_status_outweighs_a_done_mark_on_its_heading():
    table = "| ID | Task | Status |\n|-|-|-|\n| A1 | One | Done |\n| A2 | Two | Not Started |\n"
    assert [item.done for item in parse_plan(f"# Guide ✅\n\n{table}").leaves] == [True, False]
