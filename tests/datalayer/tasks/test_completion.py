"""Who may complete a task, on every front, and what becomes of the result."""

import pytest

from datalayer import Held, IllegalTransition, LeaseLost, Proof


def kinds(jetpack, id):
    return [event.kind for event in jetpack.data.events.list(id)]


@pytest.fixture
def run(jetpack, load):
    """The claim that a run has on A."""
    load("- [ ] A [id: a]\n- [ ] B [after: a]\n")
    return jetpack.next("worker-1", gated=True)


def test_a_tick_in_the_plan_does_not_complete_what_a_run_holds(jetpack, tasks, load, run):
    ticked = "- [x] A [id: a]\n- [ ] B [after: a]\n"
    load(ticked)
    assert "a run holds it" in load.report.warnings[0].message
    assert tasks.get(run.task.id).held
    jetpack.fail(run, "the check failed")
    load(ticked)
    assert [task.status for task in load.report.tasks] == ["pending_retry", "blocked"]


@pytest.mark.parametrize("consumer", ["-", "worker-1"])
def test_laneq_does_not_complete_what_a_run_holds(jetpack, tasks, run, consumer):
    with pytest.raises(Held, match="held by a run"):
        jetpack.directives().done(run.task.id, consumer)
    assert tasks.get(run.task.id).held


@pytest.mark.parametrize("subtasks", ["- [x] nothing left", "- [ ] perhaps [optional]"])
def test_a_split_that_leaves_no_work_does_not_complete_what_a_run_holds(jetpack, tasks, run, subtasks):
    with pytest.raises(Held, match="held by a run"):
        jetpack.split(Proof(run.task.id, token=run.token), subtasks)
    assert tasks.get(run.task.id).held


@pytest.mark.parametrize("by", ["name", "token", "stranger", "update"])
def test_a_force_completes_it_and_is_logged(jetpack, tasks, run, by):
    id = run.task.id
    if by == "update":
        tasks.update(id, status="completed", result="overruled")
    else:
        agent, token = "worker-1" if by == "name" else "person", run.token if by == "token" else None
        jetpack.complete(Proof(id, agent, token, force=True), "overruled")
    assert (tasks.get(id).result, kinds(jetpack, id)[-2:]) == ("overruled", ["forced", "completed"])
    with pytest.raises(LeaseLost):
        jetpack.complete(run, "the run's own result")


def test_a_holder_is_told_that_a_tick_got_there_first(jetpack, load):
    load("- [ ] A\n")
    claim = jetpack.next("ada")
    load("- [x] A\n")
    with pytest.raises(LeaseLost, match="now completed"):
        jetpack.complete(claim, "three hours of findings")


def test_a_namesakes_result_is_refused_and_a_forced_one_stored(jetpack, tasks):
    id = tasks.create("one").id
    jetpack.complete(jetpack.next("ada"), "first")
    assert jetpack.complete(Proof(id, "ada"), "first").result == "first"
    with pytest.raises(IllegalTransition, match="another result"):
        jetpack.complete(Proof(id, "ada"), "second")
    assert jetpack.complete(Proof(id, "bob", force=True), "third").result == tasks.get(id).result == "third"
    assert "first" in jetpack.data.events.list(id)[-1].detail


def test_the_command_line_says_that_a_repeat_kept_the_first_result(cli):
    cli("add", "one")
    token = cli("next", "--json").json["token"]
    assert [cli("done", "1", "--token", token, "-r", "first").err for _ in range(2)] == ["", ""]
    assert "first result stands" in cli("done", "1", "--token", token, "-r", "second").err
