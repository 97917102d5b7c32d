import pytest

PARENT = {"priority": "high", "lane": "ops", "assignee": "llm", "required_skills": ["go"], "files": ["a.go"]}
STATED = {"priority": "medium", "lane": "default", "assignee": "any", "required_skills": ["sql"], "files": ["b.go"]}
MARKERS = "[priority: medium] [lane: default] [assignee: any] [skills: sql] [files: b.go]"


def fields(task):
    return {name: getattr(task, name) for name in PARENT}


@pytest.mark.parametrize("how", ["add", "split", "split under a heading"])
def test_a_child_has_its_parents_values_but_those_it_states_even_if_they_are_the_defaults(jetpack, tasks, how):
    parent = tasks.create("parent", **PARENT)
    if how == "add":
        tasks.create("silent", parent_id=parent.id), tasks.create("stating", parent_id=parent.id, **STATED)
    else:
        subtasks = f"- silent\n- stating {MARKERS}" if how == "split" else f"- silent\n# Part {MARKERS}\n- stating"
        jetpack.split(jetpack.claim(parent.id, "ada"), subtasks)
    assert {task.title: fields(task) for task in tasks.list("ready")} == {"silent": PARENT, "stating": STATED}


def test_an_edit_in_the_file_reaches_subtasks_that_do_not_state_their_own(jetpack, tasks, load):
    load("- keys [id: keys]\n")
    jetpack.split(jetpack.next("ada"), "- first\n- second [priority: medium]\n")
    jetpack.split(jetpack.next("ada"), "- deeper\n")
    load("- keys [id: keys] [assignee: human] [priority: high]\n")
    found = {task.title: (task.assignee, task.priority) for task in tasks.list("ready")}
    assert (found, jetpack.next("bot")) == ({"deeper": ("human", "high"), "second": ("human", "medium")}, None)


def test_files_wait_for_a_later_load_while_two_subtasks_are_held(jetpack, tasks, load):
    load("- keys [id: keys]\n")
    jetpack.split(jetpack.next("ada"), "- first\n- second\n")
    first, second = jetpack.next("ada"), jetpack.next("bob")
    load("- keys [id: keys] [files: keys.py]\n")
    assert "load again later" in load.report.warnings[0].message
    jetpack.complete(first, "done")
    load("- keys [id: keys] [files: keys.py]\n")
    assert tasks.get(second.task.id).files == ["keys.py"]
