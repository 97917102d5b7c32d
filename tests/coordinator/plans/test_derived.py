"""What `jetpack plan --check` accepts, and what a derived plan does once it is loaded."""

from pathlib import Path

import pytest

from planloader import parse_plan

SOURCE = """\
# Shelf

- [x] T001 Lay out the package
- [ ] T002 Model a loan
  It lasts three weeks.
- [ ] T003 Model a deposit
- [ ] T004 Write the checkout (depends on T002, T003)
- [ ] T005 Celebrate
"""
ANSWER = """\
---
source: tasks.md
---
# Shelf
- [x] Lay out [from: 3]
- [ ] Loan [id: loan] [from: 4-5]
- [ ] Deposit [id: deposit] [from: 6]
- [ ] Checkout [id: desk] [after: loan, deposit] [from: 7]

Left out: 8 (it is no work)
"""
LOAN, DEPOSIT, DESK = "1.1.2", "1.1.3", "1.1.4"
TASKS, PLAN = Path("tasks.md"), Path("tasks.jetpack.md")


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def faults(cli):
    TASKS.write_text(SOURCE)

    def check(*changes, answer=ANSWER):
        Path("answer.md").write_text(edited(answer, *changes))
        outcome = cli("plan", TASKS, "--check", "answer.md", "--json", code=None)
        assert outcome.code == bool(outcome.json["faults"])
        return [f"{fault['line']}: {fault['message']}" for fault in outcome.json["faults"]]

    return check


@pytest.fixture
def loaded(cli):
    def load(*changes, source=SOURCE, answer=ANSWER):
        TASKS.write_bytes(source.encode())
        PLAN.write_text(edited(answer, *changes))
        return cli("load", PLAN).err

    return load


def finish(cli, *ids):
    for id in ids:
        cli("claim", id), cli("done", id, "-r", "made")


def ticked():
    return [number for number, line in enumerate(TASKS.read_text().split("\n"), 1) if "[x]" in line]


@pytest.mark.parametrize(
    "changes",
    [
        ("[from: 4-5]", "[from: 4–6]", "- [ ] Deposit [id: deposit] [from: 6]\n", "", "loan, deposit", "loan"),
        ("[from: 4-5]", "[from: 4]\n- [ ] Its length [id: more] [from: 5]", "loan, deposit", "loan, more, deposit"),
        ("[id: deposit]", "[id: deposit] [after: loan]", "loan, deposit", "deposit"),
        ("\n\nLeft out: 8 (it is no work)", "\n- **Left out:** line 8, it is no work"),
        ("Left out: 8 (it is no work)", "## Left out\n- Celebrate [from: 8]: no work"),
        ("- [x] Lay out [from: 3]\n", "", "8 (", "3, 8 ("),
        ("[ ] Loan", "[ ] T002 Loan", "[ ] Deposit", "[ ] T003 Deposit", "tasks.md", '"./tasks.md"', "\n", "\r\n"),
        (
            "- [ ] Checkout [id: desk] [after: loan, deposit] [from: 7]",
            "## Desk [after: loan, deposit] [from: 7]\n- a\n- b",
        ),
    ],
)
def test_a_sound_answer_may_merge_split_regroup_and_leave_out(faults, changes):
    assert faults(*changes) == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (("loan, deposit", "lone"), ['8: unknown reference "lone"']),
        (("[from: 6]", "[from: 6] [estimat: 1h]"), ["7: [estimat: 1h] stays in the title"]),
        (("4-5", "4-5, 9, 2, 5-4"), ["6: the source is blank at 2", "6: 5-4 is no range", "6: 9 is no range"]),
        (("4-5", "the top"), ["6: cannot read [from"]),
        (("[x]", "[ ]"), ['5: "Lay out" is open, but line 3']),
        (("- [x] Lay out [from: 3]\n", "", "4-5", "3-5"), ['5: "Loan" is open, but line 3']),
        (("[ ] Loan", "[x] Loan"), ['6: "Loan" is ticked']),
        (("# Shelf\n", "# Shelf\n- [x] Made up\n"), ['5: "Made up" is ticked']),
        (("loan, deposit", "loan"), ['8: "Checkout" must wait for "Deposit"']),
        (("[from: 6]", "[from: 6] [optional]"), ['8: "Checkout" must wait for "Deposit"']),
        (("loan, deposit", "loan, Lay out", "[from: 3]", "[from: 3] [after: deposit]"), ['8: "Checkout" must wait']),
        ((" (it is no work)", ""), ["10: say why"]),
        (("Left out: 8 (it is no work)", ""), ["0: no task covers line 8"]),
        (("tasks.md", "other.md", "[x]", "[ ]"), ["1: begin with", '5: "Lay out" is open']),
        (("tasks.md", "tasks.md\nsource-version: 0"), ["1: this was written for another version"]),
    ],
)
def test_every_fault_is_told_with_its_line(faults, changes, expected):
    found = faults(*changes)
    assert len(found) == len(expected)
    assert all(any(fault.startswith(opening) for fault in found) for opening in expected), found


def test_one_lost_edge_is_one_fault(faults):
    TASKS.write_text("- a [id: a]\n- b [id: b] [after: a]\n- c [id: c] [after: b]\n- d [after: c]\n")
    answer = (
        "---\nsource: tasks.md\n---\n- a [from: 1]\n- b [from: 2]\n- c [from: 3] [after: b]\n- d [from: 4] [after: c]\n"
    )
    [fault] = faults(answer=answer)
    assert fault.startswith('5: "b" must wait for "a"')


def test_prose_has_nothing_to_cover_but_a_source_that_cannot_load_still_has_its_boxes(faults):
    answer = "---\nsource: tasks.md\n---\n- [ ] Lend [from: 1]\n"
    TASKS.write_text("Members borrow tools.\n\nThey bring them back.\n")
    assert faults(answer=answer) == []
    TASKS.write_text("- [ ] a [after: b]\n- [ ] b [after: a]\n")
    assert "no task covers line 2" in faults(answer=answer)[0]


def test_from_is_a_marker_only_in_a_derived_plan():
    for text in ("- Reply [from: 12]\n", "---\nsource: a web page\n---\n- Reply `[from: 12]`\n"):
        plan = parse_plan(text)
        assert (plan.source, "[from: 12]" in plan.leaves[0].title, plan.warnings) == (None, True, [])


def test_briefs_quote_the_source_as_it_was_and_subtasks_keep_that(cli, loaded, db, monkeypatch):
    monkeypatch.setenv("JETPACK_DB", db)
    assert loaded() == ""
    TASKS.write_text("A new first line\n" + SOURCE)
    assert "tasks.md has changed" in cli("load", PLAN).err
    brief = cli("claim", LOAN, "--json").json["brief"]
    assert ("- [ ] T002 Model a loan\n  It lasts three weeks.\n" in brief, "T003" in brief) == (True, False)
    cli("split", LOAN, "-f", "-", stdin="- one\n- two\n")
    assert "It lasts three weeks." in cli("claim", f"{LOAN}.1", "--json").json["brief"]


def test_a_long_quotation_is_cut(cli, loaded):
    loaded("4-5", "4-9000", source=SOURCE + "and so on\n" * 9000)
    assert 15_000 < len(cli("claim", LOAN, "--json").json["brief"]) < 18_000


def test_a_box_is_ticked_once_all_that_cover_it_are_completed(cli, loaded):
    source = "\ufeff" + SOURCE.replace("\n", "\r\n")
    loaded("[from: 6]", "[from: 5-6]", "[from: 7]", "[from: 7-8]", source=source)
    finish(cli, LOAN), cli("sync")
    assert (ticked(), "[x] Loan" in PLAN.read_text()) == ([3], True)
    finish(cli, DEPOSIT, DESK), cli("sync", "--dry-run")
    assert ticked() == [3]
    cli("sync", TASKS)
    assert TASKS.read_bytes() == source.replace("[ ]", "[x]", 3).encode()
    assert cli("load", PLAN).err == ""


def test_steps_go_by_their_own_tasks_and_a_group_by_all_of_its(cli, loaded):
    source = (
        "- [ ] 1. Shelf\n  - [ ] 1.1 Loan\n  - [ ] 1.2 Deposit\n\n## Acceptance criteria\n- [ ] It lends\n- [ ] Fast\n"
    )
    loaded(source=source, answer="---\nsource: tasks.md\n---\n- [ ] a [from: 1-2, 6]\n- [ ] b [from: 3]\n")
    finish(cli, "1.1"), cli("sync")
    assert ticked() == [2, 6]
    finish(cli, "1.2"), cli("sync")
    assert ticked() == [1, 2, 3, 6]


@pytest.mark.parametrize("change", [lambda text: "\n" + text, lambda text: text.replace("a loan", "a fine")])
def test_a_changed_source_is_not_ticked_even_after_a_reload(cli, loaded, change):
    loaded()
    finish(cli, LOAN)
    TASKS.write_text(change(SOURCE))
    PLAN.write_text(ANSWER.replace("[id: desk]", "[id: desk] [estimate: 1h]"))
    assert "has changed" in cli("load", PLAN).err
    assert "has changed" in cli("sync", code=1).err
    assert TASKS.read_text() == change(SOURCE)
    TASKS.write_text(SOURCE), cli("sync")
    assert ticked() == [3, 4]


def test_planning_again_keeps_ids_and_passes_no_completion_on(cli, loaded, faults):
    loaded()
    finish(cli, LOAN)
    TASKS.write_text(SOURCE + "- [ ] T006 Send reminders\n")
    request = cli("plan", TASKS, "--print-request").out
    assert (ANSWER in request, "- Finished: Loan [id: loan]" in request) == (True, True)
    more = "\n\nLeft", "\n- [ ] Remind [from: 9]\n\nLeft"
    assert faults(*more, "[ ] Loan", "[x] Loan") == []
    assert "load answer.md --into bd-0001" in cli("plan", TASKS, "--check", "answer.md").out
    assert "keep that id" in faults(*more, "id: desk", "id: other")[0]
    assert "is finished; keep it" in faults(*more, "Loan [id: loan]", "Lend [id: lend]", "loan,", "lend,")[0]
    assert "did not include line 9" in faults("4-5", "4-5, 9")[0]


def test_loading_both_files_warns_of_doubled_work_in_either_order(cli, loaded):
    loaded()
    assert "bd-0001 was derived from tasks.md" in cli("load", TASKS).err
    assert "bd-0002 was loaded from tasks.md" in cli("load", PLAN).err
    cli("drop", "2")
    assert cli("load", PLAN).err == ""


def test_a_plan_from_no_file_has_no_source_read(cli):
    TASKS.write_text(SOURCE)
    assert "neither quoted nor ticked" in cli("load", "-", stdin=ANSWER).err
    assert "three weeks" not in cli("claim", LOAN, "--json").json["brief"]
    PLAN.write_text(ANSWER)
    for file in (PLAN, "-", PLAN):
        cli("load", file, "--into", "1", stdin=ANSWER)
    assert "T003 Model a deposit" in cli("claim", DEPOSIT, "--json").json["brief"]


def test_a_derived_plan_is_no_source(cli, loaded):
    loaded()
    assert "run: jetpack plan tasks.md" in cli("plan", PLAN, "--print-request", code=1).err


def test_a_source_outside_the_repository_is_read_only_with_its_version(cli, project):
    (project.repo.parent / TASKS).write_text(SOURCE)
    PLAN.write_text(ANSWER.replace("tasks.md", "../tasks.md"))
    assert "outside the repository" in cli("load", PLAN).err
    assert "three weeks" not in cli("claim", LOAN, "--json").json["brief"]


@pytest.mark.parametrize(("added", "boxes"), [("", 4), ("A new first line\n", 1)])
def test_deliver_ticks_the_source_unless_it_has_changed(cli, project, land, loaded, added, boxes):
    loaded()
    project.commit({})
    land("echo made > file$T")
    project.commit({"tasks.md": added + SOURCE})
    made = cli("deliver", "--json").json
    assert project.git("show", f"{made['branch']}:tasks.md").count("[x]") == boxes
    assert ["has changed" in note for note in made["notes"]] == [True] * bool(added)
