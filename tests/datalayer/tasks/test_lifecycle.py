"""Cases that a quick run of the state machine seldom reaches. `benchmarks.mutations` relies on them."""

from datetime import timedelta

import pytest

from datalayer import LeaseLost


def test_a_late_holder_loses_a_task_that_has_been_blocked_since(jetpack, tasks, clock):
    task = tasks.create("build")
    claim = jetpack.next("ada")
    tasks.update(task.id, dependencies=[tasks.create("design").id])
    tasks.update(task.id, max_attempts=1)
    clock.advance(hours=1)
    with pytest.raises(LeaseLost):
        jetpack.complete(claim, "built")


@pytest.mark.parametrize("attempts", [1, 3])
def test_a_token_is_dead_after_a_failure_even_when_the_backoff_is_over(jetpack, tasks, clock, attempts):
    tasks.create("build", max_attempts=attempts)
    claim = jetpack.next("ada")
    jetpack.fail(claim, "it broke", timedelta(seconds=1))
    clock.advance(minutes=1)
    with pytest.raises(LeaseLost):
        jetpack.complete(claim, "built")


def test_a_reopened_task_lends_its_priority_again(jetpack, tasks):
    tasks.create("older")
    design = tasks.create("design")
    build = tasks.create("build", priority="high", dependencies=[design.id])
    tasks.drop(build.id)
    assert jetpack.peek("ada").title == "older"
    tasks.retry(build.id)
    assert jetpack.peek("ada").title == "design"


def test_a_dependency_on_a_closed_task_blocks_nothing(tasks):
    design = tasks.update(tasks.create("design").id, status="completed")
    assert tasks.create("build", dependencies=[design.id]).status == "ready"


def test_a_moved_task_has_the_blocks_of_its_new_group(tasks, load):
    plan = "# Build [id: build]\n- api\n{}# Ship [after: build]\n- deploy\n{}"
    docs = load(plan.format("- docs\n", ""))["docs"]
    load(plan.format("", "- docs\n"))
    assert tasks.get(docs).status == "blocked"
    load(plan.format("- docs\n", ""), yes=True)
    assert tasks.get(docs).status == "ready"


def test_completing_an_optional_task_releases_nothing(tasks, load):
    ids = load("# Build [id: build]\n- api\n# Ship [after: build]\n- deploy\n")
    tasks.update(tasks.create("polish", parent_id=ids["Build"], optional=True).id, status="completed")
    assert [tasks.get(ids[title]).status for title in ("Build", "deploy")] == ["pending", "blocked"]
