"""Real processes for the races."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from coordinator import Coordinator

# A fork server has the product imported once, and none of the test process's threads or connections.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [__name__, "datalayer.engine.drivers.postgres", "datalayer.engine.drivers.libsql_server"]
)
_barrier = None


def _remember(barrier):
    global _barrier
    _barrier = barrier


def together():
    _barrier.wait(timeout=60)


def race(count, function, *arguments, meanwhile=lambda: None):
    """Run `function(number, *arguments)` in `count` processes, which line up by calling `together`."""
    with ProcessPoolExecutor(count, CONTEXT, _remember, (CONTEXT.Barrier(count),)) as pool:
        futures = [pool.submit(function, number, *arguments) for number in range(count)]
        meanwhile()
        return [future.result(timeout=120) for future in futures]


def contend(number, db, rounds):
    """Each round, one process adds a task and all try to claim it."""
    wins = []
    with Coordinator.open(db) as jetpack:
        for round_number in range(rounds):
            if number == 0:
                jetpack.data.tasks.create(f"round {round_number}")
            together()
            if claim := jetpack.next("same-name"):
                wins.append(claim.task.title)
            together()
    return wins


def add_on_first_use(number, db):
    together()
    with Coordinator.open(db) as jetpack:
        return jetpack.data.tasks.create(f"from {number}").id


def drain(number, db):
    """Returns the completions that were acknowledged."""
    done = []
    with Coordinator.open(db) as jetpack:
        together()
        while claim := jetpack.next(f"agent-{number}", wait=True):
            done.append(jetpack.complete(claim, f"by {number}").id)
    return done


def complete_together(number, db, rounds):
    """Two prerequisites finish at the same moment."""
    with Coordinator.open(db) as jetpack:
        for ids in rounds:
            claim = jetpack.claim(ids[number], f"agent-{number}")
            together()
            jetpack.complete(claim, "done")


def link_together(number, db, pairs):
    """Each of two processes adds one half of a cycle."""
    from datalayer import Cycle

    linked = []
    with Coordinator.open(db) as jetpack:
        for pair in pairs:
            together()
            try:
                linked.append(bool(jetpack.data.tasks.update(pair[number], add_dependencies=[pair[1 - number]])))
            except Cycle:
                linked.append(False)
    return linked


def load_together(number, db, path):
    with Coordinator.open(db) as jetpack:
        together()
        return jetpack.load(path).plan.id


def claim_one_file(number, db, rounds):
    """Each round, every process adds a task on a file or on a folder around it, and tries to claim one."""
    wins = []
    with Coordinator.open(db) as jetpack:
        for _ in range(rounds):
            jetpack.data.tasks.create("task", files=["/".join(["shared"] * (number % 3 + 1))])
            together()
            claim = jetpack.next(f"agent-{number}")
            together()
            wins.append(bool(claim and jetpack.complete(claim, "done")))
    return wins
