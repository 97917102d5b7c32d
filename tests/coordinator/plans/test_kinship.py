"""A text is an edit, a new plan or a question. It never finishes open work, and never reopens finished work."""

import io

import pytest

from coordinator.plans.load import NeedsConfirmation
from datalayer import Invalid

pytestmark = pytest.mark.parametrize("new_store", ["file"], indirect=True)

ROUTINE = "Write tests", "Update docs"


def plan(*lines, name="Implementation Plan"):
    return f"# {name}\n" + "".join(f"{line}\n" if line.startswith("#") else f"- [ ] {line}\n" for line in lines)


THEME = plan("Add a dark theme", "Pick its colours", *ROUTINE)
EXPORT = plan("Export as CSV", "Offer a download", *ROUTINE)


@pytest.fixture
def finish(jetpack, tasks):
    def finish_first(how_many=None):
        for task in sorted(jetpack.list(["ready", "blocked"], leaves_only=True), key=lambda it: it.line)[:how_many]:
            tasks.update(task.id, status="completed")

    return finish_first


def left(report):
    return [task.title for task in report.tasks if task.claimable and not task.closed]


def paste(jetpack, text, **options):
    return jetpack.load(io.BytesIO(text.encode()), **options)


@pytest.mark.parametrize(
    "routine",
    [
        ROUTINE,
        ("## Phase 3: Verification", "Run the full test suite", "Update CHANGELOG.md", "Open a pull request"),
        ("Write tests [id: tests]",),
    ],
)
def test_a_plan_written_over_a_finished_one_is_new(jetpack, tasks, load, finish, tmp_path, routine):
    load(plan("Add a dark theme", *routine)), finish()
    text = plan("Export as CSV", *routine)
    (tmp_path / "plan.md").write_text(text)
    assert jetpack.sync()[0].ticked == 0
    load(text)
    assert (load.report.plan.id, len(left(load.report))) == ("bd-0002", text.count("[ ]"))
    assert "held the plan bd-0001" in load.report.warnings[0].message
    assert tasks.get("1").status == "completed"
    load(text + "- [ ] Zip it\n")
    assert (load.report.plan.id, load.report.changes["added"]) == ("bd-0002", 1)


def test_the_earlier_plan_comes_back_with_its_text(load, finish):
    load(THEME), finish(), load(EXPORT)
    load(THEME + "- [ ] Add a toggle\n")
    assert (load.report.plan.id, left(load.report)) == ("bd-0001", ["Add a toggle"])
    load(EXPORT)
    assert (load.report.plan.id, load.report.changes["unchanged"]) == ("bd-0002", 4)


TEMPLATE = "Harden it", "Profile it", "Follow the quickstart", "Ask for sign-off"
IN_DOUBT = [
    (plan("Dunkles Thema", "Tests schreiben"), None, plan("CSV exportieren", "Tests schreiben")),
    (plan("Add a dark theme", *ROUTINE), None, plan("Add a light theme", *ROUTINE)),
    (plan("Tag it", "Tell the list", name="Release 1.2"), None, plan("Tag it", "Tell the list", name="Release 1.3")),
    (plan(*ROUTINE, name="Dark theme"), None, plan(*ROUTINE, name="CSV export")),
    (plan("Dark theme [id: 1]", "Colours [id: 2]"), None, plan("Export [id: 1]", "Download [id: 2]")),
    (plan("## Dark theme", *ROUTINE), None, plan("## CSV export", *ROUTINE)),
    (plan(*ROUTINE), None, EXPORT),
    (plan("Write tests\n  For the theme."), None, plan("Write tests\n  For the export.")),
    (plan("Model users", "Serve users", *TEMPLATE), None, plan("Model orders", "Serve orders", *TEMPLATE)),
    (THEME, 3, EXPORT),
    (plan("## Now", "Dark theme", *ROUTINE, "## Later", "Fly"), 3, plan("## Now", "CSV", *ROUTINE, "## Later", "Fly")),
]


@pytest.mark.parametrize(("old", "finished", "new"), IN_DOUBT)
def test_a_doubt_is_a_question_and_yes_alone_leaves_no_work_undone(jetpack, load, finish, old, finished, new):
    load(old), finish(finished)
    before = jetpack.list()
    with pytest.raises(NeedsConfirmation, match="--into bd-0001 --yes"):
        load(new)
    with pytest.raises(NeedsConfirmation):
        load(new, into="1")
    assert jetpack.list() == before
    load(new, into="1", yes=True, dry_run=True)
    assert (load.report.plan.id, len(left(load.report)) < new.count("[ ]")) == ("bd-0001", True)
    load(new, yes=True)
    assert len(left(load.report)) == new.count("[ ]")


def test_a_finished_plan_may_still_be_edited(load, finish):
    own = "Add a dark theme", "Pick its colours", "Save the choice", "Follow the system"
    load(plan(*own, *ROUTINE)), finish()
    load(plan(*own[1:], "Add a toggle", *ROUTINE))
    assert (load.report.plan.id, left(load.report)) == ("bd-0001", ["Add a toggle"])


def test_a_routine_task_of_long_ago_does_not_stand_for_a_new_one(load, finish):
    load(plan("Write tests", "Fly")), finish(1), load(plan("Fly"))
    with pytest.raises(NeedsConfirmation):
        load(plan("Fly", "Export as CSV", "Write tests"))


def test_new_makes_another_plan_of_a_file(load):
    load(THEME), load(EXPORT, new=True)
    assert (load.report.plan.id, "jetpack drop bd-0001" in load.report.warnings[0].message) == ("bd-0002", True)
    with pytest.raises(Invalid, match="only one"):
        load(EXPORT, new=True, into="1")


def sections(titles, *headings):
    return plan(*(line for heading in headings for line in (f"## {heading}", *titles)))


@pytest.mark.parametrize("titles", [ROUTINE, ("Model it", "Serve it")])
@pytest.mark.parametrize(
    ("headings", "finished"),
    [
        (("Server", "Frontend"), "Server"),
        (("Server", "Browser"), "Server"),
        (("Frontend", "Backend API"), "Backend API"),
        (("Frontend", "Billing"), None),
    ],
)
def test_a_renamed_heading_keeps_tasks_whose_titles_recur(load, finish, titles, headings, finished):
    load(sections(titles, "Backend", "Frontend")), finish(2)
    load(sections(titles, *headings))
    done = [task.title for task in load.report.tasks if task.status == "completed" and task.line]
    assert done == ([finished, *titles] if finished else [])


def test_a_heading_that_either_of_two_may_be_is_a_question(load, finish):
    load(sections(ROUTINE, "Backend", "Frontend")), finish(2)
    with pytest.raises(NeedsConfirmation, match=r'"Backend" .* renamed'):
        load(sections(ROUTINE, "Terminal", "Server", "Frontend"))


def test_a_heading_with_other_work_of_its_own_is_not_a_rename(load, finish):
    load(plan("## Add the user page", "Model users", *ROUTINE, "## Later", "Fly")), finish(3)
    load(plan("## Add the order page", "Sum up the basket", *ROUTINE, "## Later", "Fly"))
    assert len(left(load.report)) == 4


@pytest.mark.parametrize("heading", ["Implementation Plan", "implementation  PLAN", "mine"])
def test_pasted_text_is_an_edit_under_its_name_or_its_heading(jetpack, finish, heading):
    paste(jetpack, THEME, name="Mine"), finish(2)
    report = paste(jetpack, THEME.replace("Implementation Plan", heading) + "- [ ] Add a toggle\n")
    assert (report.plan.title, left(report)) == ("Mine", [*ROUTINE, "Add a toggle"])


def test_pasted_text_drops_nothing_unasked(jetpack):
    paste(jetpack, THEME)
    with pytest.raises(NeedsConfirmation, match=r"drop 1 task .* --new"):
        paste(jetpack, THEME.replace("Pick its colours", "Fly"))


def test_pasted_text_is_new_if_it_shares_only_routine_or_is_wanted_again(jetpack, tasks, finish):
    paste(jetpack, THEME), finish()
    other = paste(jetpack, EXPORT)
    assert (other.similar.is_edit, other.warnings) == (False, [])
    tasks.drop(other.plan.id)
    reports = [other, paste(jetpack, EXPORT), paste(jetpack, THEME, name="Once more")]
    assert [(it.reloaded, len(left(it))) for it in reports] == [(False, 4)] * 3
    assert tasks.get("1").title == "Implementation Plan"


@pytest.mark.parametrize(("more", "is_edit"), [(3, True), (4, False)])
def test_a_quarter_of_its_tasks_make_unnamed_text_like_an_edit(jetpack, more, is_edit):
    paste(jetpack, THEME)
    report = paste(jetpack, "- Add a dark theme\n" + "".join(f"- Job {n}\n" for n in range(more)), dry_run=True)
    assert bool(report.similar and report.similar.is_edit) == is_edit


def test_restoring_brings_back_only_what_that_drop_closed(jetpack, tasks, load):
    ids = load(plan("## Kept", "Wanted", "Unwanted", "Removed", "## Given up", "Inside"))
    tasks.drop(ids["Unwanted"]), tasks.drop(ids["Given up"])
    load(plan("## Kept", "Wanted", "Unwanted", "## Given up", "Inside"))
    tasks.drop("1"), tasks.retry("1")
    assert [task.title for task in tasks.list("ready")] == ["Wanted"]
    tasks.retry(ids["Given up"])
    assert {task.title for task in tasks.list("ready")} == {"Wanted", "Inside"}


def test_putting_a_line_back_does_not_undo_a_drop_by_hand(tasks, load):
    ids = load("- Wanted\n- Unwanted\n")
    tasks.drop(ids["Unwanted"])
    load("- Wanted\n"), load("- Unwanted\n- Wanted\n")
    assert (left(load.report), "jetpack retry" in load.report.warnings[0].message) == (["Wanted"], True)
