"""Which tasks could still pass tests that were written first."""

import pytest

WRITER = "- Write [id: w] [tests: first]\n"


@pytest.mark.parametrize(
    ("plan", "has_heir"),
    [
        (f"{WRITER}- Code", False),
        (f"{WRITER}- Code [after: w]", True),
        (f"## A [id: a]\n{WRITER}## B [after: a]\n### C\n- Code", True),
        (f"## A [id: a]\n- Other\n{WRITER.strip()} [optional]\n## B [after: a]\n- Code", False),
        (f"{WRITER}- Look [id: l] [after: w] [assignee: human]\n- More [after: w] [tests: first]", False),
        (f"{WRITER}- Look [id: l] [after: w] [assignee: human]\n- Code [after: l]", True),
    ],
)
def test_an_heir_is_an_agents_task_that_depends_on_the_writer(load, jetpack, plan, has_heir):
    writer = load(plan)["Write"]
    assert jetpack.has_heir_left(writer) is has_heir


def test_an_heir_may_be_outside_the_plan(load, jetpack, tasks):
    writer = load(WRITER)["Write"]
    between = tasks.create("Look", dependencies=["1"], assignee="human")
    code = tasks.create("Code", dependencies=[between.id])
    assert jetpack.has_heir_left(writer)
    assert jetpack.tests_situation(writer, "jetpack/work").own.has_hope
    tasks.drop(code.id)
    assert not jetpack.has_heir_left(writer)
