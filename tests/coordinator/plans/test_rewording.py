import pytest

SAME = [
    ("Write the help pages", "Write the help pages for teams"),
    ("Write the help pages for teams", "Write the help pages"),
    ("Write the help pages", "Write the help pages (in English)"),
    ("Write the help pages", "Write help page."),
    ("Write the help pages", "Write the online help pages"),
    ("Add a login form", "Create the `login` form"),
    ("Recieve the adress", "Receive the address"),
    ("Keep them seperate", "Keep them separate"),
]
OTHER = [
    ("Add CSV export", "Add CSV import"),
    ("Add CSV export", "Add CSV export and import"),
    ("Add CSV export", "Add CSV export tests"),
    ("Add CSV export", "Remove CSV export"),
    ("Add CSV export", "Add tests for CSV export"),
    ("Add CSV export", "Add CSV export (part 2)"),
    ("Add export to CSV", "Add export tests to CSV"),
    ("Add blocking reads", "Add non-blocking reads"),
    ("Add tests", "Add tests for billing"),
    ("Fix the login", "Fix the logic"),
    ("Add the contact page", "Add the contract page"),
    ("Make the client sync", "Make the client async"),
    ("Port it to C", "Port it to C++"),
    ("Upgrade to 3.11", "Upgrade to 3.12"),
    ("Try plan A", "Try plan B"),
    ("Copy staging to live", "Copy live to staging"),
    ("Write help for teams", "Write help for admins"),
]


def edit(tasks, load, old, new):
    ids = load(f"# Plan\n- [ ] Start\n- [ ] {old}\n")
    tasks.update(ids[old], status="completed")
    return ids[old], tasks.get(load(f"# Plan\n- [ ] Start\n- [ ] {new}\n")[new])


@pytest.mark.parametrize(("old", "new"), SAME)
def test_a_reworded_task_stays_finished(tasks, load, old, new):
    old_id, task = edit(tasks, load, old, new)
    assert (task.id, task.status) == (old_id, "completed")


@pytest.mark.parametrize(("old", "new"), OTHER)
def test_other_work_is_never_finished_unasked(tasks, load, old, new):
    old_id, task = edit(tasks, load, old, new)
    assert (task.status, tasks.get(old_id).title) == ("ready", old)


def test_the_warning_says_how_to_pass_a_completion_on(tasks, load):
    _, task = edit(tasks, load, "Add CSV export", "Add CSV import")
    assert f"jetpack done {task.id}" in load.report.warnings[0].message


def test_a_similar_title_keeps_a_task_only_until_work_on_it_begins(jetpack, load):
    first = load("- Add CSV export\n")["Add CSV export"]
    assert load("- Add JSON export\n")["Add JSON export"] == first
    jetpack.next("ada")
    assert load("- Add JSON import\n")["Add JSON import"] != first


def test_a_finished_task_that_two_new_ones_extend_is_neither(tasks, load):
    tasks.update(load("- Write the help pages\n- Stay\n")["Write the help pages"], status="completed")
    load("- Write the help pages for teams\n- Write the help pages for admins\n- Stay\n")
    assert len(tasks.list("ready")) == 3


@pytest.mark.parametrize(
    ("heading", "sibling", "status"),
    [
        ("Data export", "Zip the rows", "completed"),
        ("Download", "Quote the cells", "completed"),
        ("Import", "Quote the cells", "ready"),
        ("Billing", "Add up the bill", "ready"),
    ],
)
def test_a_heading_keeps_its_finished_tasks_unless_it_is_about_other_work(tasks, load, heading, sibling, status):
    tasks.update(load("## Export\n- Write tests\n- Quote the cells\n")["Write tests"], status="completed")
    group = load(f"## {heading}\n- Write tests\n- {sibling}\n")[heading]
    assert [task.status for task in load.report.tasks if task.parent_id == group and task.line] == [status, "ready"]


def test_a_reworded_heading_keeps_tasks_whose_titles_repeat(tasks, load):
    text = "## Add the basket page\n- Write tests\n## Add the till\n- Write tests\n"
    load(text)
    before = [task.id for task in load.report.tasks]
    tasks.update(before[1], status="completed")
    load(text.replace("basket page", "basket page for guests"))
    assert [task.id for task in load.report.tasks] == before


def test_sync_ticks_a_reworded_task_and_no_other(jetpack, tasks, load, tmp_path):
    for id in load("- [ ] Add CSV export\n- [ ] Write the help pages\n").values():
        tasks.update(id, status="completed")
    (tmp_path / "plan.md").write_text("- [ ] Add CSV import\n- [ ] Write the help pages for teams\n")
    jetpack.sync()
    assert (tmp_path / "plan.md").read_text() == "- [ ] Add CSV import\n- [x] Write the help pages for teams\n"
