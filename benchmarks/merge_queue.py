"""`jetpack run --worktrees` with a check, as a whole process, against the time that it needs with no queue to wait in.

python -m benchmarks.merge_queue [PSPLIB_FOLDER]
"""

import heapq
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from benchmarks import psplib
from benchmarks.common import JETPACK, environment, flat_plan, load, report
from coordinator import Coordinator

WORKERS, GRAPHS, SECONDS_PER_MINUTE = 8, 3, 0.5
# The title says how long a job takes, and whether its first change is a bad one, which the check refuses.
JOB = r"""set -- $(sed -n 's/^# Task .* takes //p'); sleep $1; touch $JETPACK_TASK_ID
if [ $2 = bad ] && [ ! -e $SEEN/$JETPACK_TASK_ID ]; then touch $SEEN/$JETPACK_TASK_ID $JETPACK_TASK_ID.bad; fi"""


def seconds(plan, *options):
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "project")).mkdir()
        (seen := Path(home, "seen")).mkdir()
        (folder / "plan.md").write_text(plan)
        variables = {"PATH": environment()["PATH"], "HOME": home, "SEEN": str(seen)}
        author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "Begin"]):
            subprocess.run(["git", *command], cwd=folder, env=variables, check=True, capture_output=True)
        subprocess.run([JETPACK, "load", "plan.md"], cwd=folder, env=variables, check=True, capture_output=True)
        options = "--writable", seen, *options
        run = [JETPACK, "run", "-n", str(WORKERS), "--worktrees", "--backoff", "0s", *options, "--", "sh", "-c", JOB]
        start = time.perf_counter()
        subprocess.run(run, cwd=folder, env=variables, check=True, capture_output=True)
        return time.perf_counter() - start


def flat():
    """Three rounds of jobs and the last check make the bound of 16 s."""
    for name, options, target in (("a slot each", [], 1.10), ("one slot", ["--verify-jobs", "1", "--batch", "8"], 1.5)):
        took = seconds(flat_plan(24, "takes 4 good"), "--verify", "sleep 4", *options)
        report(f"24 jobs of 4 s with a 4 s check, {name}, over 16 s", took / 16, at_most=target, detail=f"{took:.1f} s")


def chain():
    plan = "".join(f"{number}. Part {number} takes 3 good\n" for number in range(1, 11))
    took = seconds(plan, "--verify", "sleep 3", "--ahead", "2")
    report("a chain of ten 3 s jobs with a 3 s check, over 33 s", took / 33, at_most=1.12, detail=f"{took:.1f} s")


def with_no_queue(plan, minutes, bad, check):
    """The same claims, if each change were checked the moment that its job ends. A bad one is checked twice."""
    with Coordinator.open(":memory:") as jetpack:
        load(jetpack, plan)
        events, now, idle, bad = [], 0, WORKERS, set(bad)
        while True:
            while idle and (claim := jetpack.next("agent")):
                idle, job = idle - 1, int(claim.task.title.split()[1])
                heapq.heappush(events, (now + minutes[job], job, "job", claim))
            if not events:
                return now
            now, job, what, claim = heapq.heappop(events)
            if what == "job":
                idle += 1
                heapq.heappush(events, (now + check * (1 + (job in bad)), job, "check", claim))
            elif job in bad:
                bad.remove(job)
                jetpack.release(claim)
            else:
                jetpack.complete(claim, "done")


def graphs(folder):
    ratios = []
    paths = sorted(Path(folder).glob("*.sm"))
    for seed, path in enumerate(paths[:: max(len(paths) // GRAPHS, 1)][:GRAPHS]):
        _, minutes, needs = psplib.read(path)
        bad, check = random.Random(seed).sample(sorted(minutes), len(minutes) // 10), mean(minutes.values())
        plan = "".join(
            f"- Job {job} takes {minutes[job] * SECONDS_PER_MINUTE} {'bad' if job in bad else 'good'} [id: j{job}]"
            f" [estimate: {minutes[job]}m]{''.join(f' [after: j{other}]' for other in needs[job])}\n"
            for job in minutes
        )
        took = seconds(plan, "--verify", f"sleep {check * SECONDS_PER_MINUTE:.2f}; ! ls *.bad")
        ratios.append(took / SECONDS_PER_MINUTE / with_no_queue(plan, minutes, bad, check))
    report("PSPLIB graphs over no queue", mean(ratios), at_most=1.10, detail=" ".join(f"{it:.3f}" for it in ratios))


if __name__ == "__main__":
    flat()
    chain()
    if sys.argv[1:]:
        graphs(sys.argv[1])
