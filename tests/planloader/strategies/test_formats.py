"""Formats that are not markdown lists, and parts of a plan that only repeat it."""

import pytest

from planloader import parse_plan
from planloader.write.checkboxes import tick
from tests.planloader.reading import read, titles, waits

PHASES = "## Phase 1: Dig\nWords.\n## Phase 2: Plant\nWords.\n"


def todos(text):
    return f"---\nname: Garden\ntodos:\n{text}\n---\n# Garden\n- Sunny\n"


def test_todos_are_yaml():
    plan = read(
        todos("""\
  - {id: no-dig, content: "Dig: deep", status: completed}
  - id: gone
    content: Weed
    status: cancelled
  - content: >
      Plant the
      beans
    dependencies: [no-dig]""")
    )
    assert [(task.title, task.line, task.done) for task in plan.leaves] == [
        ("Dig: deep", 4, True),
        ("Plant the beans", 8, False),
    ]
    assert ([edge.target for edge in plan.items[1].after], plan.description) == ([0], "# Garden\n- Sunny")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("  - content: a: b: c", "not valid YAML on line 4"),
        ("  - &a {content: x}\n  - *a", "alias"),
        ("  " + "[" * 5000, "nested too deeply"),
        ("  - content: " + "x" * 500_000, "over 500,000"),
    ],
    ids=["invalid", "alias", "deep", "long"],
)
def test_todos_that_cannot_be_read_are_a_doubt(text, reason):
    [doubt] = read(todos(text)).doubts
    assert (doubt.line, reason in doubt.message) == (3, True)


def test_a_finished_todo_gets_the_status_completed():
    source = todos("  - content: Dig\n    status: in_progress\n  - status: 'pending'\n    content: Plant").encode()
    dig, plant = parse_plan(source).leaves
    assert tick(source, dig.boxes) == source.replace(b"in_progress", b"completed")
    assert [task.done for task in parse_plan(tick(source, plant.boxes)).leaves] == [False, True]


def test_a_yaml_tag_builds_nothing():
    assert titles(todos("  - content: !!python/name:os.getcwd Dig")) == ["Dig"]


def test_xml_tasks_have_files_and_a_checkpoint_is_for_a_person():
    plan = read("""
        ```xml
        <task><name>Sample</name></task>
        ```
        <task type="auto" status="done"><name>Task 1: Dig &amp; weed</name>
          <files>a.py,
            src/b.py</files>
          <action>While a < b</action>
        </task>
        <task type="checkpoint:human-verify">
          <what-built>The bed</what-built>
        </task>
    """)
    assert [(task.title, task.files, task.assignee, task.done) for task in plan.leaves] == [
        ("Dig & weed", ("a.py", "src/b.py"), "any", True),
        ("The bed", (), "human", False),
    ]
    assert "While a < b" in plan.items[0].description


def test_a_terminals_border_is_no_part_of_the_plan():
    assert titles("│ Step 1: Dig   │\n│ - Deep        │\n│ Step 2: Plant │\n" + "│ Words.        │\n" * 12) == [
        "Dig",
        "Plant",
    ]


def test_stories_in_bold_are_tasks():
    text = "# Shop\n## Epic 1: Till\n**Story 1.1: Pay**\nWords.\n- Quick\n\n**Story 1.2: Refund**\n- Fair"
    assert waits(text) == {"Refund": {"Pay"}}


def test_a_routine_under_task_headings_is_no_list_of_tasks():
    assert titles("# Plan\n### Task 1: Dig\n- Test it\n- Commit\n### Task 2: Plant\n- Commit") == ["Dig", "Plant"]


@pytest.mark.parametrize(
    "summary",
    [
        "## Rollout checklist\n- [ ] Beds ready\n- [ ] Seeds in\n- [ ] Watered",
        "## Timeline\n### Week 1: Digging\nWords.\n### Week 2: Planting\nWords.",
        "## Phase 1 Complete\nWords.",
        "### Phase 2 checkpoint\nWords.",
        "## Recap\n### Phase 1: Digging\n### Phase 2: Planting",
        "## Effort\n| # | Task | Days |\n|-|-|-|\n| 1 | Dig | 2 |\n| 2 | Plant | 1 |",
    ],
)
def test_what_goes_over_the_work_again_is_no_work(summary):
    assert titles(PHASES + summary) == ["Dig", "Plant"]


@pytest.mark.parametrize(
    "summary",
    [
        "## Progress\n- [x] Phase 1: Digging\n- [ ] Phase 2: Planting",
        "## Status\n- ✅ Dig\n- Plant",
        "## Status\n| Phase | Notes | Status |\n|-|-|-|\n| 1 | Hard | Done |\n| 2 | Easy | Open |",
    ],
)
@pytest.mark.parametrize("box", ["", "- [ ] Do it\n"])
def test_a_summary_says_what_is_done(summary, box):
    plan = read(PHASES.replace("Words.\n", f"Words.\n{box}") + summary)
    assert [task.done for task in plan.leaves] == [True, False]


def test_a_finished_task_ticks_its_box_in_the_summary():
    source = f"{PHASES}## At a glance\n- [ ] Dig\n- [ ] Plant\n".encode()
    assert tick(source, parse_plan(source).leaves[1].boxes) == source.replace(b"[ ] Plant", b"[x] Plant")


def test_a_done_phase_yields_to_boxes_that_are_kept_up():
    text = "## Phase 1: Dig\n**Status:** Complete\n- [{}] One\n- [ ] Two"
    assert [[task.done for task in read(text.format(mark)).leaves] for mark in " x"] == [[True, True], [True, False]]


@pytest.mark.parametrize("heading", ["✅ Phase 1: Dig", "Phase 1 ✅: Dig", "Phase 1 (done): Dig", "Phase 1: Dig [x]"])
def test_a_phase_is_done_wherever_its_mark_stands(heading):
    plan = read(f"## {heading}\nWords.\n- [ ] One\n## Phase 2: Plant\n- [ ] Two")
    assert (plan.items[0].title, [task.done for task in plan.leaves]) == ("Dig", [True, False])


def test_a_tick_in_front_of_every_phase_is_an_ornament():
    assert not any(task.done for task in read("## ✅ Phase 1\nWords.\n- [ ] One\n## ✅ Phase 2\n- [ ] Two").leaves)


def test_numbered_rules_do_not_displace_the_boxes():
    text = "# Plan\n## Hard constraints\nWords.\n### 1. Be quick\n### 2. Be safe\n## Garden\n- [ ] Dig"
    assert titles(text) == ["Dig"]


def test_the_chapters_around_the_phases_are_no_work_in_any_language():
    text = "## 1. Ziel\nWort.\n## 2. Aufbau\n## 3. Ablauf\n### Phase 1: Dig\n### Phase 2: Plant\n## 4. Kosten"
    assert titles(text) == ["Dig", "Plant"]


def test_a_phases_list_of_tasks_is_its_work():
    assert titles("## Phase 1: Dig\nWords.\n\n**Tasks:**\n- One\n- Two\n\n**Outcome:**\n- A bed") == ["One", "Two"]
