"""Two shapes that tempt quadratic work: a chain built one call at a time, and two dependent phases."""

import tempfile
import time
import tracemalloc
from statistics import median

from benchmarks.common import flat_plan, load, report
from coordinator import Coordinator


def chain(length):
    with tempfile.TemporaryDirectory() as folder, Coordinator.open(f"{folder}/chain.db") as jetpack:
        start, needs = time.perf_counter(), []
        for number in range(length):
            needs = [jetpack.data.tasks.create(f"Link {number}", dependencies=needs).id]
        for _ in range(length):
            jetpack.complete(jetpack.next("agent"), "done")
        return time.perf_counter() - start


def phases(leaves):
    text = f"# First [id: first]\n{flat_plan(leaves)}\n# Second [after: first]\n{flat_plan(leaves)}"
    with tempfile.TemporaryDirectory() as folder, Coordinator.open(f"{folder}/phases.db") as jetpack:
        start = time.perf_counter()
        load(jetpack, text)
        return time.perf_counter() - start


def peak(leaves):
    tracemalloc.start()
    phases(leaves)
    try:
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def compare(name, measure, size, unit, rounds):
    measure(10)  # Imports are not what grows.
    runs = [(measure(size // 10), measure(size)) for _ in range(rounds)]
    small, large = (median(values) for values in zip(*runs, strict=True))
    report(
        f"{name}, {size:,} over {size // 10:,}", large / small, at_most=12, detail=f"{large:.2f} and {small:.2f} {unit}"
    )


if __name__ == "__main__":
    compare("adding and draining a chain", chain, 10_000, "s", rounds=3)
    compare("time to load two phases", phases, 5000, "s", rounds=7)
    compare("memory to load two phases", peak, 5000, "MB", rounds=1)
