"""Rules that are needed both in Python and in SQL."""

from datetime import timedelta

from coordinator import Coordinator
from datalayer.model.ordering import CRITERIA, Rank
from datalayer.model.pages import Filter
from datalayer.model.states import STATES, state_of
from datalayer.tasks.selection import BEST_UNDER_EXCLUSIVE_LOCK


def test_the_store_and_python_agree_on_every_state(jetpack, tasks, load):
    load("# Group\n- inside [id: a]\n- waits [after: a]\n")
    for status in ("pending", "needs_human", "failed", "completed", "dropped"):
        tasks.update(tasks.create(status).id, status=status)
    tasks.create("later", at=timedelta(days=1))
    claims = [jetpack.claim(tasks.create(title).id, "ada") for title in ("claimed", "started", "broke")]
    jetpack.start(claims[1]), jetpack.fail(claims[2], "broke")
    listed = {task.id: state for state in STATES for task in jetpack.page(Filter([state]), None, 99).tasks}
    assert listed == {task.id: state_of(task) for task in tasks.list()}
    assert set(listed.values()) == set(STATES)


def test_the_index_of_ready_tasks_is_in_claim_order():
    """A migration spells the index out, so a change to the order needs a new one."""
    assert tuple(CRITERIA) == Rank._fields
    with Coordinator.open(":memory:") as jetpack:
        arguments = {"agent": "", "lane": "", "plan": "", "owner": ""}
        plan = str(
            jetpack._store.read(lambda tx: tx.rows(f"EXPLAIN QUERY PLAN {BEST_UNDER_EXCLUSIVE_LOCK}", **arguments))
        )
    assert ("items_by_rank" in plan, "ORDER BY" in plan) == (True, False)
