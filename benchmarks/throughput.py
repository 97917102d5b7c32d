"""Claim plus complete on the file: against huey at the same durability, and with 32 processes against one."""

import tempfile
import time
from statistics import median

from huey.storage import SqliteStorage

from benchmarks.common import flat_plan, load, report
from coordinator import Coordinator
from tests.support.processes import race, together

ROUNDS, CYCLES = 20, 200
CROWD, CROWD_TASKS = 32, 16_000


def huey(folder):
    storage = SqliteStorage("bench", filename=f"{folder}/huey.db", fsync=True)
    for number in range(ROUNDS * CYCLES):
        storage.enqueue(f"Build the part numbered {number}".encode())
    while True:
        storage.put_data(storage.dequeue().decode(), b"done")
        yield


def loaded(db, tasks):
    jetpack = Coordinator.open(db)
    load(jetpack, flat_plan(tasks))
    return jetpack


def two_calls(folder):
    with loaded(f"{folder}/two.db", ROUNDS * CYCLES) as jetpack:
        while True:
            yield jetpack.complete(jetpack.next("agent"), "done")


def one_call(folder):
    with loaded(f"{folder}/one.db", ROUNDS * CYCLES + 1) as jetpack:
        claim = jetpack.next("agent")
        while True:
            yield (claim := jetpack.complete_and_next(claim, "done"))


def rate(cycles):
    start = time.perf_counter()
    for _ in range(CYCLES):
        next(cycles)
    return CYCLES / (time.perf_counter() - start)


def against_huey(folder):
    """They take turns, and the median leaves out the first round, in which each fills its queue."""
    contenders = [start(folder) for start in (huey, two_calls, one_call)]
    rounds = [[rate(cycles) for cycles in contenders] for _ in range(ROUNDS)]
    theirs, two, one = (median(rates) for rates in zip(*rounds, strict=True))
    report("two calls over huey", two / theirs, at_least=0.65, detail=f"{two:.0f} and {theirs:.0f}/s")
    report("complete_and_next over huey", one / theirs, at_least=1.0, detail=f"{one:.0f} and {theirs:.0f}/s")


def drain(number, db):
    with Coordinator.open(db) as jetpack:
        together()
        start, done = time.time(), 0
        while claim := jetpack.next(f"agent-{number}"):
            jetpack.complete(claim, "done")
            done += 1
            finish = time.time()
    return done, start, finish if done else start


def crowd(folder, processes):
    loaded(db := f"{folder}/crowd-{processes}.db", CROWD_TASKS).close()
    shares, starts, finishes = zip(*race(processes, drain, db), strict=True)
    assert sum(shares) == CROWD_TASKS
    return CROWD_TASKS / (max(finishes) - min(starts)), min(shares) * processes / CROWD_TASKS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        against_huey(folder)
        (alone, _), (crowded, least) = crowd(folder, 1), crowd(folder, CROWD)
    report(f"{CROWD} processes over one", crowded / alone, at_least=0.5, detail=f"{crowded:.0f} and {alone:.0f}/s")
    report("the least share of a worker over an even one", least, at_least=0.25)
