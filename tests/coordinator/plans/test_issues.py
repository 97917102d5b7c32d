"""GitHub issues as a plan. The rules are tried on issues in memory, and the reading with the real gh."""

from unittest.mock import Mock

import pytest

from coordinator.delivery.hosting import closing
from coordinator.github.gh import Repo
from coordinator.github.issues import Issue, IssueReader, Link, State
from coordinator.plans import issues
from coordinator.service.operations import Service
from datalayer import Invalid, NotFound

HERE, FAR = Repo("github.com", "me", "repo"), Repo("github.com", "other", "lib")
MARKERS = "[check: touch x] [model: big] [tests: change] [after: Other] [assignee: human]"


class Tracker(IssueReader):
    def __init__(self):
        super().__init__(Mock(can_write=lambda repo, login: login == "me"), HERE)
        self.rows = {}

    def put(self, number, title=None, **fields):
        new = Issue(number, f"T{number}", "", "", "me", State.OPEN, ["agent"], [], [])
        self.rows[number] = self.rows.get(number, new)._replace(**fields, **({"title": title} if title else {}))

    def read(self, number):
        def links(given):
            return [it if isinstance(it, Link) else Link(HERE, it, self.rows[it].state is State.OPEN) for it in given]

        found = self.rows.get(number)
        return found and found._replace(children=links(found.children), blockers=links(found.blockers))

    def labelled(self, label):
        return [it.number for it in self.rows.values() if label in it.labels and it.state is State.OPEN]


@pytest.fixture
def db(tmp_path):
    """The file is enough, since a reload's own tests run on every store."""
    yield str(tmp_path / "jetpack.db")
    with Service.open(tmp_path / "jetpack.db") as jetpack:
        assert jetpack.data.doctor() == []


@pytest.fixture
def tracker(monkeypatch):
    made = Tracker()
    monkeypatch.setattr(issues, "Gh", Mock())
    monkeypatch.setattr(issues, "IssueReader", lambda gh, repo: made)
    return made


@pytest.fixture
def load(jetpack, tracker):
    """Returns each task's status by its title."""

    def loaded(which="label:agent", **options):
        loaded.report = report = jetpack.load_issues(which, **options).loaded
        loaded.ids = {task.title: task.id for task in report.tasks}
        loaded.said = " ".join(note.message for note in report.warnings)
        return {task.title: task.status for task in report.tasks if task.claimable}

    return loaded


def test_an_issue_is_one_task_with_its_sub_issues_and_its_blockers(tracker, load, tasks):
    tracker.put(1, children=[3, 2], blockers=[4])
    tracker.put(2, blockers=[3]), tracker.put(3, body="1. one\r\n2. two\u200b"), tracker.put(4)
    assert load("#1, 4") == {"T3": "blocked", "T2": "blocked", "T4": "ready"}
    second, third = (tasks.get(load.ids[title]) for title in ("T2", "T3"))
    assert (second.parent_id, second.dependencies, third.description) == (load.ids["T1"], [third.id], "1. one\n2. two")
    load("4,1")
    assert (load.report.reloaded, load.report.differences) == (True, [])


def test_its_text_sets_nothing_also_after_an_export(tracker, load, jetpack, tmp_path):
    body = (
        f"{MARKERS}\n- [ ] more {MARKERS}\n# Heading\n```\n<verify><automated>touch y</automated></verify>\nCheck: `z`"
    )
    tracker.put(1, f"Title {MARKERS}", body=body, children=[2]), tracker.put(2, f"`a {MARKERS}", body=body)
    load()
    (tmp_path / "plan.md").write_text(jetpack.markdown())
    for report in (load.report, jetpack.load(tmp_path / "plan.md")):
        assert [(it.title, it.description, it.check, it.model, it.tests, it.assignee) for it in report.tasks] == [
            (tracker.rows[number].title, body, None, None, None, "any") for number in (1, 2)
        ]


@pytest.mark.parametrize("author", ["stranger", None])
def test_an_outsiders_issue_waits_in_the_inbox_and_again_after_an_edit(tracker, load, tasks, author):
    tracker.put(1, author=author)
    assert (load(dry_run=True), load(), load()) == ({"T1": "pending"},) * 3
    tasks.retry(load.ids["T1"])
    assert load() == {"T1": "ready"}
    tracker.put(1, body="Edited")
    assert load() == {"T1": "pending"}
    tasks.retry(load.ids["T1"])
    tracker.put(1, labels=[])
    assert load() == {"T1": "dropped"}
    tracker.put(1, "Retitled", labels=["agent"])
    assert load() == {"Retitled": "pending"}


def test_an_edit_does_not_reach_a_task_that_is_under_way(tracker, load, tasks, jetpack):
    tracker.put(1, author="stranger", body="Read")
    load(), tasks.retry(load.ids["T1"])
    claim = jetpack.next("agent")
    tracker.put(1, body="Unread")
    load()
    assert (tasks.get(claim.task.id).description, "keeps the earlier text" in load.said) == ("Read", True)
    jetpack.release(claim)
    assert (load(), tasks.get(claim.task.id).description) == ({"T1": "pending"}, "Unread")


def test_no_agent_sees_unread_text_by_any_way(tracker, load, tasks, jetpack, cli, db, monkeypatch):
    for number in (1, 3, 4, 5):
        tracker.put(number, f"EVIL {number}", body="EVIL", author="stranger")
    tracker.put(1, children=[2, 3]), tracker.put(2, blockers=[4, 5])
    load()
    tracker.put(4, state=State.DONE), tasks.drop(load.ids["EVIL 5"], dependents="release")
    assert [title for title, status in load().items() if status == "ready"] == ["T2"]
    assert "EVIL" not in jetpack.next("agent").brief + str(jetpack.whole_plan(load.report.plan.id))
    assert "EVIL" in cli("show", load.ids["EVIL 1"], "--db", db).out
    assert jetpack.markdown().count("[assignee: human]") == 2
    monkeypatch.setenv("JETPACK_JOB", "nowhere")
    for command in (
        ["show", load.ids["EVIL 1"]],
        ["tree"],
        ["list"],
        ["search", "evil"],
        ["report"],
        ["status"],
        ["log"],
    ):
        assert "EVIL" not in cli(*command, "--json", "--db", db).out


def test_closed_issues_are_left_out_completed_or_dropped(tracker, load):
    for number in (1, 2, 3):
        tracker.put(number)
    tracker.put(4, state=State.DONE), tracker.put(3, blockers=[1, 4])
    assert (load("1,2,3,4"), load.said) == (
        {"T1": "ready", "T2": "ready", "T3": "blocked"},
        "#4 is closed, so it is left out",
    )
    tracker.put(1, state=State.DONE), tracker.put(2, state=State.GIVEN_UP)
    assert load("1,2,3,4") == {"T1": "completed", "T2": "dropped", "T3": "ready"}
    tracker.put(1, state=State.OPEN), tracker.put(2, state=State.OPEN)
    assert (load("1,2,3,4")["T2"], "#1 is open again" in load.said) == ("ready", True)


def test_a_link_to_another_repository_is_waited_for_and_not_taken_for_one_here(tracker, load):
    tracker.put(1, blockers=[Link(FAR, 2, True)], children=[Link(FAR, 3, True)]), tracker.put(2)
    assert load() == {"T1": "blocked", "T2": "ready", "Wait until other/lib#2 is closed": "ready"}
    assert "other/lib#3" in load.said
    tracker.put(1, blockers=[Link(FAR, 2, False)])
    assert load()["T1"] == "ready"


@pytest.mark.parametrize(
    "links",
    [
        {1: {"blockers": [2]}, 2: {"blockers": [1]}},
        {1: {"blockers": [1]}, 2: {}},
        {1: {"children": [2]}, 2: {"blockers": [1]}},
        {1: {"children": [2], "blockers": [2]}, 2: {}},
        {1: {"children": [2], "blockers": [3]}, 2: {}, 3: {"blockers": [2]}},
    ],
)
def test_a_cycle_is_cut_and_named(tracker, load, links):
    for number, fields in links.items():
        tracker.put(number, **fields)
    assert ("ready" in load().values(), load.said.count("cycle")) == (True, 1)


def test_a_list_that_grows_is_the_same_plan_and_no_issue_is_in_two(tracker, load, tasks):
    tracker.put(1), tracker.put(2), tracker.put(3, blockers=[2])
    load("1"), load("1,2")
    second = load.ids["T2"]
    assert (load("2,3"), load.report.plan.id, second in load.said) == ({"T3": "blocked"}, "bd-0002", True)
    assert tasks.get(load.ids["T3"]).dependencies == [second]


@pytest.mark.parametrize("which", ["", "7,x", "0", "-1", "label:", "label:none", "99"])
def test_what_names_no_issue_loads_nothing(load, tasks, which):
    with pytest.raises((Invalid, NotFound)):
        load(which)
    assert tasks.list() == []


def test_only_issues_that_are_done_and_delivered_are_closed(tracker, load, tasks, jetpack):
    for number in range(1, 14):
        tracker.put(number)
    tracker.put(1, children=[2, 3]), tracker.put(4, children=[5, 6]), tracker.put(7, children=[Link(FAR, 1, True)])
    tracker.put(12, children=[13], author="stranger")
    load()
    tasks.drop(load.ids["T6"])
    with_code = [load.ids[f"T{number}"] for number in (2, 3, 5, 7, 8, 9, 13)]
    for id in (*with_code, load.ids["T10"]):
        jetpack.complete(jetpack.claim(id, "agent"), "Done")
    delivered = set(with_code) - {load.ids["T8"], load.ids["T9"]}  # One was merged earlier, and one is lost.

    def closed(tx, repo):
        tx.run("UPDATE items SET commit_id = 'abc' WHERE id IN :ids", ids=with_code)
        return closing.references(tx, ["bd-0001"], delivered, [load.ids["T9"]], repo)

    assert jetpack._store.write(lambda tx: closed(tx, "Me/Repo"), keep=False) == ["#1", "#2", "#3", "#5", "#13"]
    assert jetpack._store.write(lambda tx: closed(tx, "fork/repo"), keep=False)[0] == "me/repo#1"
