"""How close the claim order comes to the best possible schedule, on PSPLIB's project networks.

python -m benchmarks.psplib FOLDER
"""

import heapq
import sys
from datetime import UTC, datetime, timedelta
from math import ceil
from pathlib import Path
from statistics import mean

from benchmarks.common import load, report
from coordinator import Coordinator

AGENTS = 8


def read(path):
    """The published critical path, and each job's minutes and prerequisites. The two empty end jobs are left out."""
    lines = path.read_text().splitlines()

    def table(title, skip):
        start = next(index for index, line in enumerate(lines) if line.startswith(title)) + skip
        end = next(index for index in range(start, len(lines)) if lines[index].startswith("*"))
        return [[int(word) for word in line.split()] for line in lines[start:end]]

    minutes = {row[0]: row[2] for row in table("REQUESTS/DURATIONS", 3)[1:-1]}
    followers = {row[0]: row[3:] for row in table("PRECEDENCE RELATIONS", 2)}
    needs = {job: [other for other in minutes if job in followers[other]] for job in minutes}
    return table("PROJECT INFORMATION", 2)[0][-1], minutes, needs


def simulate(take, finish):
    """The minutes that the fleet needs. `take` gives a job and its minutes, or None."""
    running, now = [], 0
    while True:
        while len(running) < AGENTS and (taken := take()):
            heapq.heappush(running, (now + taken[1], id(taken[0]), taken[0]))
        if not running:
            return now
        now = running[0][0]
        while running and running[0][0] == now:
            finish(heapq.heappop(running)[2], now)


def with_claims(minutes, needs):
    start = datetime(2030, 1, 1, tzinfo=UTC)
    clock = [start]
    plan = "".join(
        f"- job{job} [estimate: {minutes[job]}m]" + "".join(f" [after: job{other}]" for other in needs[job]) + "\n"
        for job in minutes
    )
    with Coordinator.open(":memory:", clock=lambda: clock[0]) as jetpack:

        def take():
            claim = jetpack.next("agent", lease=timedelta(days=1))
            return claim and (claim, claim.task.estimated_minutes)

        def finish(claim, now):
            clock[0] = start + timedelta(minutes=now)
            jetpack.complete(claim, "done")

        loaded = load(jetpack, plan)
        return loaded.graph.critical_minutes(), loaded.forecast.minutes(AGENTS), simulate(take, finish)


def in_file_order(minutes, needs):
    waiting, done = list(minutes), set()

    def take():
        job = next((job for job in waiting if done.issuperset(needs[job])), None)
        return job and (waiting.pop(waiting.index(job)), minutes[job])

    return simulate(take, lambda job, now: done.add(job))


def main(folder):
    paths = sorted(Path(folder).glob("*.sm")) or sys.exit(f"There are no .sm files in {folder}")
    ours, plain, right_paths, right_forecasts = [], [], 0, 0
    for path in paths:
        published, minutes, needs = read(path)
        bound = max(published, ceil(sum(minutes.values()) / AGENTS))
        critical, forecast, took = with_claims(minutes, needs)
        right_paths += critical == published
        right_forecasts += forecast == took
        ours.append(took / bound)
        plain.append(in_file_order(minutes, needs) / bound)
    report(
        "critical paths that equal the published ones", right_paths / len(paths), at_least=1, detail=f"of {len(paths)}"
    )
    report("forecasts that equal the drain", right_forecasts / len(paths), at_least=1)
    report("finish over the lower bound, 8 agents", mean(ours), at_most=1.03, detail=f"file order {mean(plain):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
