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
IMPLIED = {BORROW: {"Setup (Shared)"}, RETURN: {"Setup (Shared)"}, POLISH: {BORROW, RETURN}}


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("- **Setup (Phase 1)**: No dependencies - can start immediately", {}),
        ("- **User Stories (Phase 2+)**: All depend on Setup phase completion, BLOCKS Polish", {}),
        ("- **Polish (Final Phase)**: Depends on all desired user stories being complete", {}),
        ("- **US2 (P2)**: No dependencies on other stories", {}),
        ("- **US2 (P2)**: Can start after Setup (Phase 1) - may reuse US1", {}),
        ("- **User Story 2 (P2)**: Builds on US1 by adding a form", {RETURN: {BORROW}}),
        ("- **Polish**: Depends on Phases 1 and 2. Not on 3", {POLISH: {"Setup (Shared)", BORROW}}),
        ("- **Polish**: Depends on the weather", {}),
        ("- **Polish**: Depends on User Stories 1 and 2", {}),
        ("- T003 depends on T002", {"C": {"B"}}),
    ],
)
def test_a_line_about_a_phase_replaces_its_implied_order(line, changes):
    assert waits(PHASES + line) == IMPLIED | changes
    assert all("skipped" in warning.message or "chain" in warning.message for warning in read(PHASES + line).warnings)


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


def test_order_looks_past_an_optional_task_but_not_past_a_finished_one():
    assert waits("- [ ] 1. A\n- [ ]* 2. B\n- [ ] 3. C") == {"B": {"A"}, "C": {"A", "B"}}
    assert waits("- [ ] 1. A\n- [x] 2. B\n- [ ] 3. C") == {"B": {"A"}, "C": {"B"}}


@pytest.mark.parametrize("heading", ["Phase 2 build", "[IN PROGRESS] Phase 2: Build", "NEXT: Milestone 2 - Build"])
def test_a_phase_is_found_among_status_words(heading):
    assert list(waits(f"## Phase 1: Start\n- [ ] A\n## {heading}\n- [ ] B").values()) == [{"Start"}]


def test_only_user_stories_run_together():
    assert waits("Words.\n### Story 1.1: A\nWords.\n### Story 1.2: B") == {"B": {"A"}}


def test_a_phase_that_only_mentions_a_story_is_not_one():
    assert waits("## Phase 1: Base (blocks US2)\n- [ ] A\n## Phase 2: US1\n- [ ] B") == {"US1": {"Base (blocks US2)"}}


def test_a_line_about_a_phase_counts_in_any_section():
    assert waits(PHASES.replace("Dependencies & Execution Order", "Notes") + "- **US2**: Depends on US1")[RETURN] == {
        BORROW
    }


def test_a_field_that_names_another_documents_task_still_states_the_order():
    assert waits("### 1. A\n- Dependencies: X-9\n### 2. B") == {}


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


def test_a_single_chain_suggests_stated_order():
    text = "## Phase 1\n1. A\n2. B\n## Phase 2\n- C"
    assert "--order stated" in read(text).warnings[0].message
    assert read(text + "\n- D").warnings == []
