"""The guarantees under real processes, on every store."""

import signal
import subprocess
import sys
from collections import Counter

from coordinator import Coordinator
from tests.support import processes
from tests.support.processes import race


def test_of_32_processes_exactly_one_wins_every_round(db):
    wins = Counter(title for titles in race(32, processes.contend, db, 5) for title in titles)
    assert wins == {f"round {number}": 1 for number in range(5)}


def test_32_writers_that_start_on_no_store_see_no_error_and_mint_no_id_twice(db):
    assert sorted(race(32, processes.add_on_first_use, db)) == [f"bd-{number:04d}" for number in range(1, 33)]


def test_a_fleet_drains_a_plan_once_and_in_order_while_the_log_is_followed(db, tmp_path):
    phases = (f"# P{p}{f' [after: P{p - 1}]' * bool(p)}\n" + f"- t [files: f{p}]\n- t\n- t\n" * 6 for p in range(4))
    (tmp_path / "plan.md").write_text("".join(phases))
    followed = []
    with Coordinator.open(db) as jetpack:
        leaves = [task.id for task in jetpack.load("plan.md").tasks if task.claimable]

        def follow():
            while not any(event.item_id == "bd-0001" and event.kind == "completed" for event in followed):
                assert jetpack.data.events.wait(followed[-1].id if followed else 0, timeout=60)
                followed.extend(jetpack.data.events.list(after=followed[-1].id if followed else 0))

        done = race(6, processes.drain, db, meanwhile=follow)
        assert followed == jetpack.data.events.list()
    assert sorted(id for ids in done for id in ids) == sorted(leaves)
    phases = [event.item_id.split(".")[1] for event in followed if event.kind == "claimed"]
    assert (len(phases), phases) == (len(leaves), sorted(phases))


def test_two_prerequisites_that_finish_together_release_their_dependent(db):
    with Coordinator.open(db) as jetpack:
        tasks = jetpack.data.tasks
        rounds = [[tasks.create("a").id, tasks.create("b").id] for _ in range(20)]
        dependents = [tasks.create("c", dependencies=pair).id for pair in rounds]
        race(2, processes.complete_together, db, rounds)
        assert [task.id for task in tasks.list(status="ready")] == dependents


def test_a_groups_last_two_tasks_finishing_together_close_it(db):
    with Coordinator.open(db) as jetpack:
        tasks = jetpack.data.tasks
        groups = [tasks.create("group").id for _ in range(20)]
        race(2, processes.complete_together, db, [[tasks.create(t, parent_id=id).id for t in "ab"] for id in groups])
        assert {tasks.get(id).status for id in groups} == {"completed"}


def test_racing_claims_never_share_a_file(db):
    assert [sum(wins) for wins in zip(*race(4, processes.claim_one_file, db, 15), strict=True)] == [1] * 15


def test_two_new_edges_never_make_a_cycle_between_them(db):
    with Coordinator.open(db) as jetpack:
        pairs = [[jetpack.data.tasks.create(title).id for title in "ab"] for _ in range(20)]
    assert [sum(outcomes) for outcomes in zip(*race(2, processes.link_together, db, pairs), strict=True)] == [1] * 20


def test_one_file_loaded_by_many_at_once_is_one_plan(db, tmp_path):
    (tmp_path / "plan.md").write_text("- a\n- b\n")
    assert race(6, processes.load_together, db, tmp_path / "plan.md") == ["bd-0001"] * 6


KILLED_HOLDER = """
import os, signal, sys
from coordinator import Coordinator
Coordinator.open(sys.argv[1]).next("doomed")
os.kill(os.getpid(), signal.SIGKILL)
"""
KILLED_LOAD = """
import os, signal, sys
from coordinator import Coordinator
from datalayer.registries import sources
sources.save = lambda tx, source: (tx.rows("SELECT 1"), os.kill(os.getpid(), signal.SIGKILL))
Coordinator.open(sys.argv[1]).load("plan.md")
"""


def test_a_killed_agents_task_goes_to_the_next_claim_after_expiry(db):
    with Coordinator.open(db) as jetpack:
        task = jetpack.data.tasks.create("one")
        assert subprocess.run([sys.executable, "-c", KILLED_HOLDER, db]).returncode == -signal.SIGKILL
        assert jetpack.next("heir") is None
        expiry = jetpack.data.tasks.get(task.id).lease_until
    with Coordinator.open(db, clock=lambda: expiry) as later:
        assert later.next("heir").task.id == task.id


def test_a_load_that_is_killed_halfway_leaves_nothing_and_blocks_nobody(db, tmp_path):
    (tmp_path / "plan.md").write_text("- task\n" * 2500)
    assert subprocess.run([sys.executable, "-c", KILLED_LOAD, db]).returncode == -signal.SIGKILL
    with Coordinator.open(db) as jetpack:
        assert (jetpack.list(), jetpack.data.events.list()) == ([], [])
        assert jetpack.load("plan.md").changes["added"] == len(jetpack.list("ready")) == 2500
