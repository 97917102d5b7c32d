"""What real plans say beside their tasks."""

import pytest

from tests.planloader.reading import by_title, titles, waits


@pytest.mark.parametrize(
    ("remarks", "work"),
    [("Project State (as of May)", "Pages"), ("Learnings for later loops", "Pages"), ("Hosting", "High Priority")],
)
def test_a_section_of_remarks_beside_boxes_holds_no_task(remarks, work):
    assert titles(f"# Plan\n## {remarks}\n- The build passes\n## {work}\n- [ ] Add a basket") == ["Add a basket"]


@pytest.mark.parametrize(("plain", "boxed"), [("Hosting", "Pages"), ("Low Priority", "High Priority")])
def test_a_section_of_plain_tasks_beside_boxes_is_kept(plain, boxed):
    assert titles(f"# Plan\n## {plain}\n- Rent a server\n## {boxed}\n- [ ] Add a basket") == [
        "Rent a server",
        "Add a basket",
    ]


@pytest.mark.parametrize(
    ("first", "expected"),
    [("Project Overview", ["Tables", "Pages"]), ("Rent a server", ["Rent a server", "Tables", "Pages", "Hosting"])],
)
def test_numbered_chapters_are_not_tasks(first, expected):
    plan = f"""
        # Shop
        ## 1. {first}
        Some words.
        ## 2. Roadmap
        ### Phase 1: Storage
        #### 1.1 Tables
        ### Phase 2: Pages
        ## 3. Hosting
        """
    assert titles(plan) == expected


@pytest.mark.parametrize(
    ("heading", "title", "assignee"),
    [
        ("Polish", "(manual) Open the page", "human"),
        ("Polish", "Open the page [Manual]", "human"),
        ("Polish", "Manually review each page", "human"),
        ("Phase 3: Manual Validation", "Open the page", "human"),
        ("Manual testing", "Open the page [assignee: llm]", "llm"),
        ("Manual testing and release", "Tag it", "any"),
        ("Polish", "Manual review queue", "any"),
        ("Manual", "Write the manual", "any"),
    ],
)
def test_manual_checks_go_to_a_person(heading, title, assignee):
    assert list(by_title(f"## {heading}\n- [ ] T001 {title}").values())[-1].assignee == assignee


@pytest.mark.parametrize(
    ("remark", "expected"),
    [
        ("Depends on T001", {"Pages": {"Tables"}}),
        ("Keep it plain. Blocked by task T001.", {"Pages": {"Tables"}}),
        ("Nothing here depends on T001", {}),
        ("Depends on 1 service", {}),
    ],
)
def test_a_sentence_of_its_own_states_a_dependency(remark, expected):
    assert waits(f"- [ ] T001 [P] Tables\n- [ ] T002 [P] Pages\n  - {remark}") == expected
    assert waits(f"|ID|Task|Notes|\n|-|-|-|\n|T001|Tables||\n|T002|Pages|{remark}|", order="stated") == expected


@pytest.mark.parametrize("named", [r"`src\my_shop\db.py`", r"src/my\_shop/db.py", "数据库（src/my_shop/db.py）"])
def test_a_file_is_found_however_it_is_written(named):
    assert [task.files for task in by_title(f"- [ ] T001 Edit {named}").values()] == [("src/my_shop/db.py",)]
