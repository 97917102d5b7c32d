"""A task's check, tests and model: through loads, edits and exports, and out of its own job's reach."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coordinator import Coordinator
from datalayer import Invalid, Refused
from planloader.syntax import markers
from tests.support.server import Api, serving

PLAN = """\
# P
## Bed [check: make bed] [model: small]
- Dig [check: `[ -f hole ]`]
- Plant [tests: change]
## Fence
- Paint
"""
BED, DIG, PLANT, PAINT = "bd-0001.1.1", "bd-0001.1.1.1", "bd-0001.1.1.2", "bd-0001.1.2.1"


@pytest.fixture
def db():
    return "jetpack.db"


def of(task):
    return task.check, task.tests, task.model


def test_a_reload_applies_the_files_edits_and_keeps_others(load, tasks):
    load(PLAN)
    tasks.update(PLANT, check="a\nb")
    load(PLAN.replace(" [check: `[ -f hole ]`]", " [tests: first]").replace("small", "big"))
    assert [of(tasks.get(id)) for id in (BED, DIG, PLANT)] == [
        ("make bed", None, "big"),
        (None, "first", "big"),
        ("a\nb", "change", "big"),
    ]


def test_exports_keep_them(load, jetpack, tasks):
    load(PLAN)
    tasks.update("1", check="test `a` = ]\nb")
    tasks.update(PLANT, model=None)
    Path("out.md").write_text(jetpack.markdown())
    with Coordinator.open("other.db") as other:
        again = {task.title: of(task) for task in reversed(other.load("out.md").tasks)}
    assert again == {
        "P": ("test `a` = ]\nb", None, None),
        "Bed": ("make bed", None, None),
        "Dig": ("[ -f hole ]", None, "small"),
        "Plant": (None, "change", None),
        "Fence": (None, None, None),
        "Paint": (None, None, None),
    }


def test_commands_set_and_clear_them(cli, db, tasks):
    cli("add", "Bed", "--check", "a  b", "--tests", "First", "--model", "m", "--db", db)
    assert of(tasks.create("Dig", parent_id="1")) == (None, "first", "m")
    assert of(tasks.get("1")) == ("a  b", "first", "m")
    cli("edit", "1", "--check", "", "--tests", "", "--model", "", "--db", db)
    assert of(tasks.get("1")) == of(tasks.get("1.1")) == (None, None, None)


@pytest.mark.parametrize("values", [{"check": " "}, {"check": "a" * 30_000}, {"tests": "last"}, {"model": "--yolo"}])
def test_bad_values_are_refused(tasks, values):
    with pytest.raises(Invalid):
        tasks.create("Dig", **values)


def test_rest_sets_and_clears_them(db, jetpack, tasks):
    with serving(db) as url, Api(url, jetpack.data.tokens.create("ada", "write")) as api:
        api("POST /api/tasks", {"title": "Dig", "check": "make", "tests": "change", "model": "m"})
        api("PATCH /api/tasks/1", {"check": None, "tests": "first"})
    assert of(tasks.get("1")) == (None, "first", "m")


def forget(patch, *names):
    """Makes the reader one that does not know these markers."""
    patch.setattr(markers, "_PLAIN_LINE", re.compile("(?!)"))
    for name in names:
        patch.delitem(markers._READERS, name)


def test_an_unchanged_file_from_before_these_markers_gains_no_task(load, monkeypatch):
    text = "- Dig\n  - A detail [model: User]\n"
    with monkeypatch.context() as earlier:
        forget(earlier, "model")
        ids = load(text)
    with closing(sqlite3.connect("jetpack.db")) as store, store:
        store.execute("UPDATE sources SET settings = json_remove(settings, '$.reads_checks'), last_reading = NULL")
    assert load(text) == ids == {"Dig": "bd-0001.1"}


def test_a_plan_from_before_these_markers_keeps_its_tasks(load, jetpack, tasks, monkeypatch):
    text = "- [ ] Dig [id: a] [check: it looks deep]\n- [ ] Cover it [tests: unit]\n- [ ] Go [model: A long name]\n"
    with monkeypatch.context() as earlier:
        forget(earlier, "check", "tests", "model")
        ids = load(text)
    jetpack.complete(jetpack.claim("1.3", "ada"), "Gone")
    assert load(text + "\n") == ids
    assert not load.report.differences
    load(text + "- [ ] Rest\n")
    assert [(task.title, task.status) for task in load.report.tasks] == [
        ("Dig", "ready"),
        ("Cover it [tests: unit]", "ready"),
        ("Go", "completed"),
        ("Rest", "ready"),
    ]


@pytest.fixture
def claim(load, jetpack, monkeypatch):
    load(PLAN)
    monkeypatch.setenv("JETPACK_TASK_ID", DIG)
    return jetpack.claim(DIG, "job", gated=True)


@pytest.mark.parametrize(
    ("id", "values"),
    [
        (DIG, {"check": None}),
        (DIG, {"tests": "first"}),
        (DIG, {"model": "big"}),
        (BED, {"check": "true"}),
        ("1", {"tests": "change"}),
        (PAINT, {"tests": "change"}),
    ],
)
def test_a_job_cannot_edit_how_it_is_judged(claim, tasks, id, values):
    before = [of(task) for task in tasks.list()]
    with pytest.raises(Refused):
        tasks.update(id, **values)
    assert [of(task) for task in tasks.list()] == before


def test_a_job_cannot_reach_them_through_the_plan_or_its_subtasks(claim, load, jetpack, tasks):
    with pytest.raises(Refused):
        load(PLAN.replace("-f hole", "1"))
    with pytest.raises(Refused):
        tasks.create("Mend the tests", tests="change")
    for subtasks in ("- A [tests: change]", "## G [tests: change]\n- A", "- A [model: big]"):
        with pytest.raises(Refused):
            jetpack.split(claim, subtasks)
    assert jetpack.split(claim, "- A [check: true] [tests: first]").check == "[ -f hole ]"
    assert of(tasks.get(f"{DIG}.1")) == ("true", "first", "small")
    assert tasks.update(PAINT, check="make").check == "make"


@pytest.mark.parametrize(
    ("tasks_", "lost"),
    [
        ("## G [check: all]\n- [ ] A [from: 2-3] [check: a && b] [model: m]", []),
        ("## G [check: all]\n- [ ] A [from: 2] [check: a]\n- [ ] B [from: 3] [check: b] [model: m]", ["tests: first"]),
        ("- [ ] A [from: 2-3] [check: a]", ["check: `all`", "check: `b`", "model: m"]),
    ],
)
def test_a_derived_plan_must_keep_them(cli, tasks_, lost):
    Path("tasks.md").write_text("## G [check: all]\n- [ ] A [tests: first] [check: a]\n- [ ] B [check: b] [model: m]\n")
    Path("answer.md").write_text(f"---\nsource: tasks.md\n---\n{tasks_}\n")
    faults = cli("plan", "tasks.md", "--check", "answer.md", "--json", code=None).json["faults"]
    assert sorted(fault["message"].partition("has [")[2].partition("];")[0] for fault in faults) == lost
