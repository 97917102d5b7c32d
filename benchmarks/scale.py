"""Claim plus complete at 100,000 tasks against 1,000, on the file and on PostgreSQL."""

import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from statistics import median

from benchmarks.common import flat_plan, load, plan, report
from coordinator import Coordinator
from tests.support.postgres import Postgres

ROUNDS, CYCLES = 12, 50
# The last two keep 700 tasks to be claimed, so the large store has 100,000 others.
SHAPES = {
    "a plan with dependencies": (plan, ()),
    "one group": (flat_plan, ()),
    "behind other skills": (
        lambda tasks: flat_plan(tasks - 700, "[skills: theirs] [priority: high]") + flat_plan(700, "[skills: ours]"),
        ("ours",),
    ),
    "after completed tasks": (lambda tasks: "- [x] Done before\n" * (tasks - 700) + flat_plan(700), ()),
}


def seconds_per_cycle(jetpack, skills):
    start = time.perf_counter()
    for _ in range(CYCLES):
        jetpack.complete(jetpack.next("agent", skills=skills), "done")
    return (time.perf_counter() - start) / CYCLES


def compare(kind, new_store):
    for shape, (make, skills) in SHAPES.items():
        with ExitStack() as stack:
            stores = [stack.enter_context(Coordinator.open(new_store())) for _ in range(2)]
            load(stores[0], make(1000)), load(stores[1], make(100_700))
            rounds = [[seconds_per_cycle(jetpack, skills) for jetpack in stores] for _ in range(ROUNDS)]
        small, large = (median(times) for times in zip(*rounds, strict=True))
        detail = f"{small * 1000:.2f} ms and {large * 1000:.2f} ms"
        report(f"100,000 over 1,000 tasks, {kind}, {shape}", large / small, at_most=1.3, detail=detail)


if __name__ == "__main__":
    kinds = sys.argv[1:] or ["file", "postgres"]
    if "file" in kinds:
        with tempfile.TemporaryDirectory() as folder:
            compare("file", map(f"{folder}/{{}}.db".format, count()).__next__)
    if "postgres" in kinds:
        with Postgres() as server:
            compare("PostgreSQL", server.new_store)
