from datetime import timedelta

import pytest

from coordinator import Coordinator
from datalayer import Cycle, HasDependents, IllegalTransition, Invalid, NotALeaf, NotFound

PHASES = """
    # One [id: one]
    ## Inner
    - a
    - b
    # Two [after: one]
    ## Deep
    - c
"""


def statuses(tasks, ids):
    return {title: tasks.get(id).status for title, id in ids.items()}


def test_ids_count_up_and_have_short_forms(tasks):
    first, second = tasks.create("first"), tasks.create("second")
    child = tasks.create("child", parent_id="#2")
    tasks.drop(child.id)
    sibling = tasks.create("sibling", parent_id=second.id)
    assert [task.id for task in (first, second, child, sibling)] == ["bd-0001", "bd-0002", "bd-0002.1", "bd-0002.2"]
    assert {tasks.get(form).id for form in ("2.1", "#2.1", "BD-0002.1")} == {child.id}
    for unknown in ("9", "2.9", "nonsense", "", "1" * 99):
        with pytest.raises(NotFound):
            tasks.get(unknown)


def test_only_leaves_are_offered_blocks_are_inherited_and_groups_roll_up(jetpack, tasks, load):
    ids = load(PHASES)
    assert [task.title for task in tasks.list(status="ready")] == ["a", "b"]
    assert tasks.get(ids["c"]).status == "blocked"
    first, second = jetpack.next("ada"), jetpack.next("bob")
    jetpack.complete(first, "done")
    assert jetpack.next("ada") is None
    last = jetpack.complete_and_next(second, "done")
    assert (last.task.title, tasks.get(ids["One"]).status) == ("c", "completed")
    jetpack.complete(last, "done")
    assert {task.status for task in tasks.list()} == {"completed"}


def test_a_group_reopens_with_a_leaf_and_blocks_its_dependents_again(tasks, load):
    ids = load(PHASES)
    for title in "ab":
        tasks.update(ids[title], status="completed")
    tasks.retry(ids["a"])
    assert [tasks.get(ids[title]).status for title in ("a", "One", "c")] == ["ready", "pending", "blocked"]
    tasks.update(ids["a"], status="completed")
    tasks.create("afterthought", parent_id=ids["b"])
    assert [tasks.get(ids[title]).status for title in ("b", "One", "c")] == ["pending", "pending", "blocked"]


def test_an_edge_between_groups_is_stored_once(tasks, load):
    ids = load(PHASES)
    assert {task.title: task.dependencies for task in tasks.list() if task.dependencies} == {"Two": [ids["One"]]}


def test_a_child_inherits_from_its_parent_and_its_blocks(tasks):
    first = tasks.create("first")
    parent = tasks.create("parent", dependencies=[first.id], priority="P0", lane="ops", required_skills=["go"])
    child = tasks.create("child", parent_id=parent.id)
    assert (child.status, child.priority, child.lane, child.required_skills) == ("blocked", "critical", "ops", ["go"])
    assert (tasks.get(parent.id).item_type, child.depth) == ("group", 1)


@pytest.mark.parametrize(
    ("item", "needs", "path"),
    [
        ("a", "a", ["a"]),
        ("a", "One", ["a", "One", "Inner"]),
        ("One", "a", ["a", "One", "Inner"]),
        ("b", "c", ["b", "c", "Two", "One"]),
        ("Inner", "Deep", ["Inner", "Deep", "Two", "One"]),
    ],
)
def test_a_cycle_is_refused_with_its_path(tasks, load, item, needs, path):
    ids = load(PHASES)
    before = tasks.list()
    with pytest.raises(Cycle) as refusal:
        tasks.update(ids[item], add_dependencies=[ids[needs]])
    assert {ids[title] for title in path} <= set(str(refusal.value).replace(",", " ").replace(". ", " ").split())
    assert tasks.list() == before


def test_a_new_task_cannot_wait_on_its_own_epic_or_itself(tasks, load):
    ids = load(PHASES)
    for needs in ("One", "c"):
        with pytest.raises(Cycle):
            tasks.create("new", parent_id=ids["Inner"], dependencies=[ids[needs]])
    with pytest.raises(NotFound):
        tasks.create("new", dependencies=["2"])
    assert tasks.create("fine", parent_id=ids["Deep"], dependencies=[ids["a"]]).id == ids["Deep"] + ".2"


def test_dependencies_cross_plans(jetpack, tasks, load):
    loose = tasks.create("loose", priority="low")
    tasks.create("other")
    ids = load(f"# P\n- waits [after: {loose.id}] [priority: critical]\n")
    assert load.report.tasks[-1].status == "blocked"
    assert jetpack.complete_and_next(jetpack.next("ada"), "done").task.id == ids["waits"]


def test_an_optional_task_holds_nothing_up(tasks):
    group = tasks.create("group")
    needed, extra = tasks.create("needed", parent_id=group.id), tasks.create("extra", parent_id=group.id, optional=True)
    after = tasks.create("after", dependencies=[extra.id, group.id])
    tasks.update(needed.id, status="completed")
    assert [tasks.get(task.id).status for task in (group, extra, after)] == ["completed", "ready", "ready"]
    tasks.update(extra.id, optional=False)
    assert [tasks.get(task.id).status for task in (group, after)] == ["pending", "blocked"]


def test_dropping_what_others_need_is_refused_naming_them(tasks, load):
    ids = load(PHASES)
    with pytest.raises(HasDependents, match=ids["Two"]):
        tasks.drop(ids["One"])
    tasks.drop(ids["One"], dependents="release")
    assert [tasks.get(ids[title]).status for title in ("One", "a", "c")] == ["dropped", "dropped", "ready"]
    tasks.retry(ids["One"])
    assert [tasks.get(ids[title]).status for title in ("One", "a", "c")] == ["pending", "ready", "blocked"]
    tasks.drop(ids["One"], dependents="cascade")
    assert set(statuses(tasks, ids).values()) == {"dropped"}


def test_a_subtask_of_work_that_is_held_back_is_held_back_too(tasks, clock):
    time = clock.now + timedelta(hours=1)
    idea, later = tasks.create("idea", place="inbox"), tasks.create("later", at=time)
    added = [tasks.create("part", parent_id=parent.id) for parent in (idea, idea, later)]
    assert [(it.status, it.not_before) for it in added] == [("pending", None), ("pending", None), ("pending", time)]
    assert tasks.create("urgent", parent_id=idea.id, place="top").status == "ready"
    assert tasks.create("more", parent_id=idea.id).status == "ready"


def test_the_inbox_and_schedules_hold_a_task_back(jetpack, tasks, clock):
    idea, later = tasks.create("idea", place="inbox"), tasks.create("later", at=clock.now + timedelta(hours=1))
    assert (idea.status, later.status, jetpack.next("ada")) == ("pending", "pending", None)
    clock.advance(hours=1)
    assert (jetpack.next("ada").task.id, jetpack.next("ada")) == (later.id, None)
    assert tasks.update(idea.id, place="top").status == "ready"
    assert tasks.create("overdue", at=clock.now - timedelta(hours=1)).status == "ready"


def test_a_forced_status_goes_through_the_table_and_is_logged(jetpack, tasks):
    task = tasks.create("one")
    tasks.claim(task.id, "ada")
    assert tasks.update(task.id, status="completed").result == "marked as completed by person"
    assert "forced" in [event.kind for event in jetpack.data.events.list(task.id)]
    with pytest.raises(IllegalTransition):
        tasks.update(task.id, status="in_progress")
    assert tasks.update(task.id, status="ready").result is None
    tasks.create("child", parent_id=task.id)
    with pytest.raises(NotALeaf):
        tasks.update(task.id, status="completed")


def test_editing_a_group_reaches_its_open_tasks(tasks, load):
    ids = load(PHASES)
    tasks.update(ids["a"], status="completed")
    tasks.update(ids["One"], priority="low", title="Renamed")
    assert [(tasks.get(ids[t]).title, tasks.get(ids[t]).priority) for t in ("One", "a", "b")] == [
        ("Renamed", "low"),
        ("a", "medium"),
        ("b", "low"),
    ]


def test_only_what_is_closed_can_be_archived(tasks):
    task = tasks.create("one")
    with pytest.raises(IllegalTransition):
        tasks.update(task.id, archived=True)
    tasks.update(task.id, status="completed", archived=True)
    assert (tasks.list(), len(tasks.list(archived=True))) == ([], 1)
    assert not tasks.retry(task.id).archived


def test_a_thread_links_tasks_and_the_earlier_stays_claimable(jetpack, tasks):
    first = tasks.create("first")
    second = tasks.create("second", follows=first.id)
    tasks.create("unrelated")
    tasks.create("third", follows=first.id)
    assert [task.title for task in tasks.thread(second.id)] == ["first", "second", "third"]
    assert "what first found" in jetpack.complete_and_next(jetpack.next("ada"), "what first found").brief


@pytest.mark.parametrize(
    "values",
    [
        {"title": " "},
        {"title": "x" * 2001},
        {"title": "nul\0"},
        {"title": "half \ud800"},
        {"description": "é" * 2**19 + "x"},
        {"priority": "urgent"},
        {"estimated_minutes": -1},
        {"estimated_minutes": 2**70},
        {"assignee": "robot"},
        {"colour": "red"},
        {"place": "middle"},
        {"at": timedelta(days=10**6)},
    ],
    ids=lambda values: next(iter(values)),
)
def test_bad_values_are_refused_and_write_nothing(tasks, values):
    with pytest.raises(Invalid):
        tasks.create(**{"title": "fine", **values})
    assert tasks.create("x" * 2000, description="é" * 2**19).id == "bd-0001"


def test_the_tree_is_at_most_32_levels_deep(tasks):
    task = tasks.create("root")
    for _ in range(32):
        task = tasks.create("deeper", parent_id=task.id)
    with pytest.raises(Invalid, match="32 levels"):
        tasks.create("too deep", parent_id=task.id)


def test_search_ignores_case_in_any_script_and_takes_no_pattern(jetpack, tasks):
    tasks.create("Notes", description="about the ПРИВЕТ page")
    tasks.create("Привет page")
    odd = tasks.create("100% [a-z]* it's \\ (x)? 検索機能")
    tasks.update(odd.id, status="completed", result="Found the Leak")
    assert [task.title for task in tasks.search("page привет")] == ["Привет page", "Notes"]
    for text in ("%", "[a-z]*", "it's", "\\", "(x)?", "索機", "leak"):
        assert [task.id for task in tasks.search(text)] == [odd.id]
    assert tasks.search("_") == tasks.search(".") == tasks.search("p*e") == []


def test_every_change_is_logged_with_who_and_why(jetpack, tasks, clock):
    task = tasks.create("one")
    jetpack.fail(jetpack.next("ada"), "it broke")
    clock.advance(minutes=1)
    jetpack.complete(jetpack.next("bob"), "mended")
    events = jetpack.data.events.list(task.id)
    assert [(event.actor, event.kind, event.detail) for event in events] == [
        ("person", "created", ""),
        ("ada", "claimed", ""),
        ("ada", "failed", "it broke"),
        ("jetpack", "activated", ""),
        ("bob", "claimed", ""),
        ("bob", "completed", "mended"),
    ]
    assert jetpack.data.events.list(last=2) == jetpack.data.events.list(after=events[3].id) == events[4:]
    assert events[-1].time == clock.now


def test_organisations_never_mix(db, jetpack, tasks, clock):
    ours = tasks.create("our secret", files=["a.py"])
    jetpack.next("ada")
    with Coordinator.open(db, org="acme", clock=clock) as acme:
        with pytest.raises(NotFound, match="organisation"):
            acme.data.tasks.create("too early")
        jetpack.data.organisations.add("acme", "Acme's own context")
        for link in ({"dependencies": [ours.id]}, {"parent_id": ours.id}, {"follows": ours.id}):
            with pytest.raises(NotFound):
                acme.data.tasks.create("theirs", **link)
        theirs = acme.data.tasks.create("theirs", files=["a.py"])
        assert jetpack.next("bob") is None
        assert "Acme's own context" in acme.next("cy").brief
        assert acme.data.tasks.search("secret") == []
        assert [task.id for task in acme.list()] == [theirs.id]
        assert {event.item_id for event in acme.data.events.list()} == {None, theirs.id}
        assert [agent.name for agent in acme.data.agents.list()] == ["cy"]


def test_projects_can_be_edited_and_removed(jetpack, tasks):
    projects = jetpack.data.projects
    with pytest.raises(NotFound):
        tasks.create("one", project="shop")
    projects.add("shop", stack="Python")
    with pytest.raises(Invalid):
        projects.add("shop")
    task = tasks.create("one", project="shop")
    assert projects.update("shop", persona="terse")[:6] == ("shop", "", "Python", "", "", "terse")
    projects.remove("shop")
    assert (projects.list(), tasks.get(task.id).project) == ([], None)
