import pytest

from planloader import Dependency, parse_plan
from tests.planloader.reading import by_title, problems, read, titles, waits

CLEAN = """\
# Shop
Sells seeds.
## Storage [id: storage] [skills: database]
- Create the users table [id: users] [estimate: 30m] [priority: high]
- Create the orders table [after: users] [files: db/schema.sql]
## Login [after: storage]
- Create the endpoint [skills: python, backend]
  Indented text is description.
  - So is a plain bullet.
- Approve the wording [assignee: human] [lane: review] [optional]
"""


def test_headings_hold_list_items():
    plan = parse_plan(CLEAN)
    assert [(item.kind, item.parent, item.line) for item in plan.items] == [
        ("epic", None, 1),
        ("group", 0, 3),
        ("task", 1, 4),
        ("task", 1, 5),
        ("group", 0, 6),
        ("task", 4, 7),
        ("task", 4, 10),
    ]
    assert (plan.name, plan.carrier, plan.has_boxes, plan.warnings) == ("Shop", "list items", False, [])
    assert plan.items[0].description == "Sells seeds."
    assert plan.items[5].description == "Indented text is description.\n- So is a plain bullet."


def test_markers_set_fields():
    _, _, users, orders, login, _, approval = parse_plan(CLEAN).items
    assert (users.key, users.estimate, users.priority) == ("users", 30, "high")
    assert (orders.files, orders.after) == (("db/schema.sql",), [Dependency(2, 5, stated=True)])
    assert (approval.assignee, approval.lane, approval.optional) == ("human", "review", True)
    assert (login.after, approval.after) == ([Dependency(1, 6, stated=True)], [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n- ", "\n* "),
        ("\n- ", "\n+ "),
        ("\n- ", "\n-\t"),
        ("\n- ", "\n-\xa0"),
        ("\n  ", "\n\t"),
        ("## ", "##\xa0"),
        ("## ", "\x1b[1;32m## "),
        ("]\n", "]\x1b[0m\n"),
        (" [", "\xa0["),
        (": ", ":"),
        ("]\n", "]  \n"),
        ("[after: users]", "[AFTER : Users]"),
        ("[priority: high]", "[Priority: HIGH]"),
    ],
)
def test_other_spellings_read_like_the_clean_file(old, new):
    assert parse_plan(CLEAN.replace(old, new)) == parse_plan(CLEAN)


def test_skills_and_files_add_up_and_the_nearest_value_wins():
    task = by_title("""
        # Epic [skills: a] [files: x] [priority: low] [lane: slow] [optional]
        ## Group [skills: b, a] [priority: P0] [estimate: 5]
        - Leaf [skills: c] [files: app/[id]/page.tsx] [optional: no]
    """)["Leaf"]
    assert (task.skills, task.files) == (("a", "b", "c"), ("x", "app/[id]/page.tsx"))
    assert (task.priority, task.lane, task.estimate, task.optional) == ("critical", "slow", 5, False)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("90s", 2),
        ("15m", 15),
        ("1h30m", 90),
        ("1h 30m", 90),
        ("2d", 2880),
        ("1.1h", 66),
        ("45", 45),
        ("2 Hours", 120),
    ],
)
def test_estimates(text, minutes):
    assert read(f"- Task [estimate: {text}]").items[0].estimate == minutes


@pytest.mark.parametrize(
    "title",
    [
        "Return list[int]",
        "Read [the guide](https://example.com)",
        "Read [id: x](https://example.com)",
        "Explain `[after: x]`",
        "Accept dict[str, list[int]]",
        "Match **/*.py and **/*.md",
        "Rename __init__ and _private_",
        "S3 bucket",
        "UTF-8 support",
        "3 retries at most",
        "2.5 GB uploads",
        "Task queue",
        "Fix: the login page",
        "Revert 4be19c2",
        "Retry (after 3 failures)",
        "Mark an order as done",
        "ユーザー表を作る",
        "إنشاء الجدول",
        "🚀 Launch",
    ],
)
@pytest.mark.parametrize("box", ["", "[ ] "])
def test_what_is_not_a_label_stays_in_the_title(title, box):
    plan = read(f"- {box}{title}\n- {box}Other")
    assert (plan.items[0].title, plan.items[0].done, plan.items[1].after, plan.warnings) == (
        title,
        False,
        [],
        [],
    )


def test_a_label_with_nothing_after_it_is_a_title_and_implies_nothing():
    text = "# Epic 1\n- Task 1\n- Task 2\n# Epic 2\n- T3\n- T4"
    assert (titles(text), waits(text)) == (["Task 1", "Task 2", "T3", "T4"], {})


@pytest.mark.parametrize("marker", ["", " [lane: web]"])
def test_a_plain_plan_keeps_every_bullet_and_heading_whole(marker):
    sections = {
        "Notes feature": ["Task 1", "Step 2 of the wizard", "2FA login", "404 page", "v1.2 release"],
        "Files": ["Verify the email", "Review manually entered data", "Status: show a badge"],
        "Testing": ["Clean up after deploy", "Fix bug deadbeef", "Revert (4be19c2)", "Retry (after 3)"],
        "Verification": ["1.5 GB uploads", "2.5 GB downloads"],
        "404 Page": ["Draw it"],
        "500 Page": ["Paint it"],
    }
    text, expected = f"# Context menu{marker}\n", ["Context menu"]
    for heading, bullets in sections.items():
        text += f"## {heading}\n" + "".join(f"- {bullet}\n" for bullet in bullets)
        expected += heading, *bullets
    assert [(item.title, item.after, item.assignee) for item in read(text).items] == [
        (title, [], "any") for title in expected
    ]


@pytest.mark.parametrize(
    ("section", "is_work", "is_work_among_markers"),
    [
        ("## Dependencies\n- Upgrade", True, True),
        ("# Notes\n- Edit", True, True),
        ("## Notes\n- Edit", False, True),
        ("## Files\n- `app.py`", False, True),
        ("## Non-goals\n- Print", False, False),
    ],
)
def test_few_sections_of_a_plain_plan_are_not_work(section, is_work, is_work_among_markers):
    assert len(titles(f"# Plan\n- Task\n{section}")) == 1 + is_work
    assert len(titles(f"# Plan\n- Task [id: a]\n{section}")) == 1 + is_work_among_markers


def test_bullets_are_the_tasks_under_task_headings_and_beside_many_boxes():
    assert titles("# Plan\n## Task 1: Calendar\n- One\n## Task 2: Mail\n- Two") == ["One", "Two"]
    assert titles("## Work\n" + "- [ ] Task\n" * 20 + "## Later\n- Bullet")[-1] == "Bullet"


def test_a_new_sentence_under_a_long_bullet_is_its_description():
    title = "Move every report that finance still reads out of the old warehouse"
    assert titles(f"- {title}\n  Ask first") == [title]


def test_an_ordered_list_is_a_sequence_of_its_own():
    text = "## A\n1. One\n2. Two\n## B\n1) Three\n2) Four"
    assert waits(text) == {"Two": {"One"}, "Four": {"Three"}}
    assert waits(text, order="stated") == {}


def test_after_takes_titles_with_commas_and_looks_ahead():
    assert waits("""
        - Serve [after: Wash, peel and chop, boil, Phase 1: Shop]
        - Wash, peel and chop
        - Wash
        - Heat the water [id: boil]
        ## Phase 1: Shop
        - Buy
    """) == {"Serve": {"Wash, peel and chop", "Heat the water", "Shop"}}


def test_the_store_is_asked_only_about_what_the_file_lacks():
    asked = []
    plan = read("- A [id: a]\n- B [after: a, #7.1]", resolve=lambda name: asked.append(name) or "bd-0007.1")
    assert asked == ["#7.1"]
    assert {edge.target for edge in plan.items[1].after} == {0, "bd-0007.1"}


def test_nested_boxes_and_marked_bullets_are_subtasks():
    plan = read("""
        - Parent
          - [x] Boxed
          - Detail
        - Other
          - Marked [estimate: 5m]
          - Unmarked
    """)
    assert [(task.title, task.done) for task in plan.leaves] == [("Boxed", True), ("Marked", False)]
    assert plan.items[0].description == "- Detail"
    assert [warning.line for warning in plan.warnings] == [6]


def test_markers_keep_our_syntax_among_prose_and_numbered_headings():
    assert titles("""
        # Plan
        ## 1. Build
        Some words.
        - Compile [id: compile]
        ## Verification
        More words.
        - Smoke test [after: compile]
        - Load test
    """) == ["Compile", "Smoke test", "Load test"]


def test_a_long_title_may_wrap_and_markers_may_follow_on_the_next_line():
    first = "Move every report that finance still reads out of the old warehouse"
    task = read(f"- {first}\n  and into the new one\n  [estimate: 2h]\n  Ask first.").items[0]
    assert (task.title, task.estimate, task.description) == (
        f"{first} and into the new one",
        120,
        "Ask first.",
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("- Task [skils: python] [id: a]", "did you mean [skills: ...]?"),
        ("- Task [after: a] and more", "markers count only at the end"),
        ("- Task\n\n  Text [after: a]", "in a description"),
        ("- Task\n## Empty [id: later]", "in a description"),
        ("- Task\n```\n- Lost", "never closes"),
        ("- Task\n<!--\n- Lost", "never closes"),
        ("- Task\n## Notes\n- Remark", 'skipped 1 list item under "Notes"'),
    ],
)
def test_nothing_is_lost_silently(text, advice):
    [warning] = read(text).warnings
    assert advice in warning.message


@pytest.mark.parametrize("empty", ["-", "* ", "- [ ]", "- [x] ", "2.", "- <!-- more? -->", "  - [ ]", "-\n-"])
@pytest.mark.parametrize("bullet", ["-", "- [ ]"])
def test_an_empty_bullet_is_passed_over(bullet, empty):
    plan = parse_plan(f"# Garden\n{empty}\n{bullet} Dig\n{empty}\n{bullet} Plant\n{empty}")
    assert [(it.title, it.description, it.done) for it in plan.leaves] == [("Dig", "", False), ("Plant", "", False)]
    assert (plan.warnings, plan.task_doubts, plan.items[0].description) == ([], [], "")


@pytest.mark.parametrize("below", ["Dig", "- [ ] Dig"])
@pytest.mark.parametrize("empty", ["-", "- [ ]"])
def test_what_is_below_an_empty_bullet_is_not_lost(empty, below):
    assert [it.title for it in parse_plan(f"- [ ] Plan\n{empty}\n  {below}").leaves] == ["Plan", "Dig"]


def test_every_error_is_reported_at_once():
    found = problems("""
        - Twin [id: a] [priority: soon]
        - Twin [id: A] [estimate: -5m]
        - [after: Twin]
        - Lost [after: nowhere]
        - Loop [id: loop] [after: loop]
    """)
    expected = [
        (1, "cannot read [priority: soon]"),
        (2, "cannot read [estimate: -5m]"),
        (2, "already used on line 1"),
        (3, "lines 1, 2"),
        (3, "no title"),
        (4, 'unknown reference "nowhere"'),
        (5, "cycle"),
    ]
    assert [line for line, _ in found] == [line for line, _ in expected]
    assert all(part in message for (_, message), (_, part) in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (
            "- A [after: B]\n- B [after: A]",
            '"A" (line 1) waits for "B" (line 2), which waits for "A" (line 1)',
        ),
        ("# E\n- A [after: E]", '"A" (line 2) waits for "E" (line 1), which contains "A" (line 2)'),
        ("# E [after: A]\n- A", '"E" (line 1) waits for "A" (line 2), which is inside "E" (line 1)'),
    ],
)
def test_a_cycle_is_refused_with_its_path(text, path):
    assert [message for _, message in problems(text)] == [f"cycle: {path}; remove an [after: ...] to break it"]


def test_a_long_cycle_is_told_briefly():
    [(_, message)] = problems("\n".join(f"- Job [id: j{n}] [after: j{(n + 1) % 3000}]" for n in range(3000)))
    assert "leads through 2980 more" in message


@pytest.mark.parametrize("text", ["", "# Title\n\nOnly words.", "```\n- In code\n```", "<!--\n- Hidden\n-->"])
def test_a_plan_needs_tasks(text):
    assert "no tasks" in problems(text)[0].message


def test_a_reference_to_a_misplaced_id_says_so():
    [(_, message)] = problems("- One [id: one] first\n- Two [after: one]")
    assert "the id on line 1 counts only at the end" in message


def test_an_empty_heading_is_not_taken_for_another_tools_field():
    assert titles("## Compiler\n- Parse\n### Type checker\n### Priority queue") == ["Parse"]


def test_indented_code_holds_no_tasks_but_an_indented_list_does():
    plan = read("# Plan\nLike so:\n\n    - sample\n    # comment\n    - sample\n## Work\n\t- One\n\t- Two")
    assert [item.title for item in plan.items] == ["Plan", "Work", "One", "Two"]
    assert [warning.line for warning in plan.warnings] == [4]
