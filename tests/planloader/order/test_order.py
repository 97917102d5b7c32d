"""Who waits for whom, in other tools' wording and by numbering."""

import json

import pytest

from tests.planloader.reading import by_title, prerequisites, read, waits


@pytest.mark.parametrize(
    ("clause", "targets"),
    [
        ("(depends on T001, T003)", "AC"),
        ("(depends on T001-T003)", "ABC"),
        ("(depends on T001–003)", "ABC"),
        ("(after T002 and T005)", "BE"),
        ("(depends on Task 2)", "B"),
        ("[blocked by T1]", "A"),
        ("— depends on T002", "B"),
        ("\n  - _Depends: T001 to T002_", "AB"),
        ("\n  - Depends on: T001 (the schema), T003; not T002", "AC"),
        ("\n  - Dependencies:\n    - T001\n    - C", "AC"),
    ],
)
def test_references(clause, targets):
    text = f"- [ ] T001 A\n- [ ] T002 B\n- [ ] T003 C\n- [ ] T004 D {clause}\n- [ ] T005 E"
    assert waits(text, order="stated") == {"D": set(targets)}


def test_an_unknown_reference_is_only_a_warning():
    assert read("- [ ] T001 A (depends on T900)").warnings[0].message.startswith('"T900" is not in this file')


def test_a_dependencies_field_turns_implied_order_off():
    assert waits("### 1. A\n### 2. B\n### 3. C\n- Dependencies: 1") == {"C": {"A"}}


@pytest.mark.parametrize("line", ["_Depends: 1_", "Prerequisites: 1", "Dependencies: flask, requests"])
def test_an_aside_or_a_list_of_libraries_does_not(line):
    assert waits(f"- [ ] 1. A\n- [ ] 2. B\n- [ ] 3. C\n  - {line}")["B"] == {"A"}


def test_beads_edges():
    text = "".join(f"## {name}\n### ID\nx-{name.lower()}\n" for name in "ABC")
    assert waits(text + "### Dependencies\nblocks:x-a, related:x-b") == {"C": {"A"}}


def test_a_repeated_number_means_the_sibling():
    table = "| # | Task | Depends |\n|-|-|-|\n| 1 | {} | |\n| 2 | {} | 1 |\n"
    assert waits(f"## X\n{table.format('A', 'B')}## Y\n{table.format('C', 'D')}") == {"B": {"A"}, "D": {"C"}}


PHASES = """\
## Phase 1: Setup (Shared)
- [ ] T001 A
## Phase 2: User Story 1 - Borrow
### Tests for User Story 1
- [ ] T002 B
## Phase 3: User Story 2 - Return
- [ ] T003 C
## Final Phase: Polish & Docs
- [ ] T004 D
## Dependencies & Execution Order
"""
BORROW, RETURN, POLISH = "User Story 1 - Borrow", "User Story 2 - Return", "Polish & Docs"
SETUP = "Setup (Shared)"
IN_TURN = {BORROW: {SETUP}, RETURN: {SETUP, BORROW}, POLISH: {SETUP, BORROW, RETURN}}


@pytest.mark.parametrize(
    ("line", "stories_wait"),
    [
        ("- **Setup (Phase 1)**: No dependencies - can start immediately", True),
        ("- **User Stories (Phase 2+)**: All depend on Setup phase completion, BLOCKS Polish", False),
        ("- **Polish (Final Phase)**: Depends on all desired user stories being complete", True),
        ("- **US2 (P2)**: No dependencies on other stories", True),
        ("- **US2 (P2)**: Can start after Setup (Phase 1) - may reuse US1", False),
        ("- **US2 (P2)**: Can start after Setup (Phase 1) - extends the form of US1", True),
        ("- **User Story 2 (P2)**: Builds on US1 by adding a form", True),
        ("- **Polish**: Depends on the weather", True),
        ("- **Polish**: Depends on User Stories 1 and 2", True),
        ("- US1 and US2 can run in parallel", False),
        ("- US1 and US2 cannot run in parallel", True),
    ],
)
def test_stories_run_together_only_if_a_line_says_so(line, stories_wait):
    before = prerequisites(read(PHASES + line))
    expected = IN_TURN if stories_wait else IN_TURN | {RETURN: {SETUP}}
    assert {name: before[name] & {SETUP, BORROW, RETURN} for name in expected} == expected
    assert read(PHASES + line).warnings == []


def test_a_line_about_a_phase_replaces_its_implied_order():
    assert waits(PHASES + "- **Polish**: Depends on Phases 1 and 2. Not on 3")[POLISH] == {SETUP, BORROW}


FOUR = "## Work\n- [ ] T001 A\n- [ ] T002 B\n- [ ] T003 C\n- [ ] T004 D\n## Execution order\n"


@pytest.mark.parametrize(
    ("line", "together"),
    [
        ("T002, T003 can run in parallel", True),
        ("Once T001 is done, T002-T003 can be done in parallel", True),
        ("**T003** can run in parallel with T002 after T001", True),
        ("T002 and T003 are independent", True),
        ("Parallel: T002, T003", True),
        ("Run T002 + T003 in parallel", True),
        ("T001 enables T002 and T003, which can run together", True),
        ("T002 and T003 can be written at the same time", True),
        ("T002 and T003 must not run in parallel", False),
        ("T002 and T003 are independent of the design", False),
        ("T001-T002 can run in parallel with T003-T004", False),
        ("T002 and T004 can run in parallel", False),
        ("Tasks marked [P] in T002-T003 can run in parallel", False),
    ],
)
def test_neighbours_that_are_said_to_run_together(line, together):
    expected = {"B": {"A"}, "C": {"A"}, "D": {"B", "C"}} if together else {"B": {"A"}, "C": {"B"}, "D": {"C"}}
    assert waits(FOUR + line) == expected


@pytest.mark.parametrize(
    "line", ["T001 before T002", "Models (T001) block the rest (T002)", "T001 → T002", "T001, then T002 in parallel"]
)
def test_a_sentence_of_order_outweighs_a_parallel_mark(line):
    assert waits(f"- [ ] T001 [P] A\n- [ ] T002 [P] B\n## Dependencies\n- {line}") == {"B": {"A"}}


def test_a_task_may_say_beside_which_it_runs():
    text = "### Task 1: A\n### Task 2: B\n### Task 3: C\nCan run in parallel with Task 2."
    assert waits(text) == {"B": {"A"}, "C": {"A"}}


def test_prerequisites_that_name_no_task_leave_the_order_sure():
    plan = read("### Task 1: A\n### Task 2: B\n**Prerequisites:** Node 18")
    assert (plan.doubts, [edge.target for edge in plan.items[1].after]) == ([], [0])


def test_a_sentence_that_restates_the_order_adds_no_edges():
    assert waits(FOUR + "T001-T002 before T003-T004") == waits(FOUR)


def test_parallel_tasks_that_name_one_file_keep_their_order():
    assert waits("- [ ] T001 [P] Make a.py\n- [ ] T002 [P] Extend a.py") == {"Extend a.py": {"Make a.py"}}


@pytest.mark.parametrize(
    ("heading", "waiting"),
    [
        ("## Pages\nWords.", True),
        ("## To do\nWords.", True),
        ("## High priority\nWords.", False),
        ("## Ideas\nWords.", False),
        ("## Pages (parallel)\nWords.", False),
        ("## Pages\nThese can be done in any order.", False),
        ("## Pages\nThese can run in parallel with the server.", True),
    ],
)
def test_a_documents_plain_boxes_are_a_sequence_unless_they_are_a_backlog(heading, waiting):
    text = f"# Plan\n{heading}\n- [ ] A\n- [ ] B"
    assert waits(text) == ({"B": {"A"}} if waiting else {})
    assert waits(text, order="numbered") == {}


def test_a_task_with_no_field_keeps_its_turn_where_others_say_none():
    text = "### 1. A\n- Dependencies: none\n### 2. B\n- Dependencies: none\n### 3. C\nWords."
    assert waits(text) == {"C": {"A", "B"}}


def test_a_reference_may_leave_out_the_prefix_of_an_id():
    table = "| ID | Task | Depends |\n|-|-|-|\n| WEB-01 | A | |\n| WEB-02 | B | 01 |"
    assert waits(table) == {"B": {"A"}}


def test_listed_order_is_one_at_a_time_and_yields_to_what_is_stated():
    text = "## X\n- A [after: C]\n- B\n## Y\n- C\n- D"
    assert waits(text, order="listed") == {"A": {"C"}, "B": {"A"}, "D": {"B"}}
    assert waits("- [ ] A\n- [x] B\n- [ ] C", order="listed")["C"] == {"A", "B"}


def test_numbering_runs_on_through_headings_without_numbers():
    assert waits("""
        ### Tests
        - [ ] T009 [P] A
        - [ ] T010 [P] B
        ### Implementation
        - [ ] T011 [P] C
        ### Wiring
        - [ ] T012 D
    """) == {"C": {"A", "B"}, "D": {"C"}}


def test_priority_headings_give_no_order():
    assert waits("## High Priority\n- [ ] T-01: A\n## Low Priority\n- [ ] T-02: B") == {}


def test_order_looks_past_an_optional_task():
    assert waits("- [ ] 1. A\n- [ ]* 2. B\n- [ ] 3. C") == {"B": {"A"}, "C": {"A", "B"}}


@pytest.mark.parametrize(
    "text",
    [
        "1. [ ] A\n2. [x] B\n3. [ ] C",
        "- [ ] T001 A\n- [x] T002 [P] B\n- [x] T003 [P] Other\n- [ ] T004 C",
        "## Phase 1: A\n- [ ] One\n## Phase 2: B\n- [x] Two\n## Phase 3: C\n- [ ] Three",
        "- [ ] T001 Other\n- [ ] T002 A\n  - Dependencies: none\n- [x] T003 B\n- [ ] T004 C",
    ],
)
def test_an_open_task_waits_for_the_open_ones_before_a_finished_one(text):
    assert "A" in waits(text)["C"]
    assert "A" not in waits(text, order="numbered").get("C", ())


@pytest.mark.parametrize(("words", "targets"), [("the previous task", "B"), ("All tasks", "AB"), ("prior steps", "AB")])
def test_a_dependency_may_name_what_stands_above(words, targets):
    assert waits(f"### Task 1: A\n### Task 2: B\n### Task 3: C\nDepends on: {words}")["C"] == set(targets)


def test_a_table_gives_the_order_of_boxes_and_leaves_the_rest_in_sequence():
    table = "| Task | Depends on |\n|-|-|\n| T002 | T001 |\n| T003 Something | T001 |"
    assert waits(FOUR + table) == {"B": {"A"}, "C": {"A"}, "D": {"A", "B", "C"}}


@pytest.mark.parametrize(
    "text", ["## Order\n```\nT001 --> T002\n```", "## Notes\n- T002 depends on T001", "\nT001 must land before T002."]
)
def test_a_diagram_or_a_remark_elsewhere_outweighs_a_parallel_mark(text):
    assert waits(f"# Plan\n- [ ] T001 [P] A\n- [ ] T002 [P] B\n{text}") == {"B": {"A"}}


@pytest.mark.parametrize("heading", ["Phase 2 build", "[IN PROGRESS] Phase 2: Build", "NEXT: Milestone 2 - Build"])
def test_a_phase_is_found_among_status_words(heading):
    assert list(waits(f"## Phase 1: Start\n- [ ] A\n## {heading}\n- [ ] B").values()) == [{"Start"}]


def test_numbered_stories_are_a_sequence():
    assert waits("Words.\n### Story 1.1: A\nWords.\n### Story 1.2: B") == {"B": {"A"}}


def test_a_phase_that_only_mentions_a_story_is_not_one():
    assert waits("## Phase 1: Base (blocks US2)\n- [ ] A\n## Phase 2: US1\n- [ ] B") == {"US1": {"Base (blocks US2)"}}


def test_a_line_about_a_phase_counts_in_any_section():
    assert waits(PHASES.replace("Dependencies & Execution Order", "Notes") + "- **US2**: Depends on US1")[RETURN] == {
        BORROW
    }


def test_a_field_that_names_another_documents_task_still_states_the_order():
    assert waits("### 1. A\n- Dependencies: X-9\n### 2. B", order="numbered") == {}


def test_a_clause_may_name_a_title_and_stays_in_a_bullet_if_it_names_nothing():
    assert waits("- Ship (depends on Build)\n- Build") == {"Ship": {"Build"}}
    assert "Ship (depends on the weather)" in by_title("- Ship (depends on the weather)")


def test_headings_with_fields_follow_their_numbering_or_name_each_other_by_slug():
    assert waits("## 1. A\n### Type\nbug\n## 2. B\n### Type\nbug") == {"B": {"A"}}
    text = "## Add 3 themes\n### Type\ntask\n## B\n### Dependencies\nblocks:add-3-themes"
    assert waits(text) == {"B": {"Add 3 themes"}}


def test_only_our_own_markers_can_make_a_cycle_an_error():
    plan = read("- [ ] T01 A [after: T02]\n- [ ] T02 B (depends on T01)\n- [ ] T03 C (after T04)\n- [ ] T04 D")
    before = prerequisites(plan)
    assert ("B" in before["A"], "D" in before["C"]) == (True, True)
    assert [line for line, message in plan.warnings if "cycle" in message] == [2, 4]


def with_waves(count, *waves):
    tasks = "".join(f"- [ ] {number}. Job {number}\n" for number in range(1, count + 1))
    return f"{tasks}```json\n{json.dumps({'waves': [{'wave': 1, 'tasks': wave} for wave in waves]})}\n```"


def test_a_task_missing_from_the_waves_waits_for_everything_above():
    assert waits(with_waves(5, ["1", 2], ["4"])) == {
        "Job 3": {"Job 1", "Job 2"},
        "Job 4": {"Job 1", "Job 2"},
        "Job 5": {"Job 3", "Job 4"},
    }


def test_large_waves_keep_their_order_with_few_edges():
    plan = read(with_waves(200, list(range(1, 101)), list(range(101, 201))))
    assert sum(len(item.after) for item in plan.items) == 199
    assert prerequisites(plan)["Job 200"] >= {f"Job {number}" for number in range(1, 101)}
    assert [warning.line for warning in plan.warnings] == [101]


def test_broken_waves_are_reported_and_the_numbering_stands():
    plan = read('- [ ] 1. A\n- [ ] 2. B\n```json\n{"waves": [\n```')
    assert [warning.line for warning in plan.warnings] == [3]
    assert plan.items[1].after


def test_each_edge_names_its_line():
    after = by_title("- [ ] 1. A\n- [ ] 2. B\n- [ ] 3. C\n  - _Depends: 1_")["C"].after
    assert sorted(after) == [(0, 4, True), (1, 3, False)]
