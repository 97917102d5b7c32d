"""How much longer a run takes with evidence.

The check and the agent wait and do not compute, which stands for a machine with a core for every run of the check.
"""

import statistics
import time

from benchmarks.common import flat_plan, report

TASKS, WORKERS, ROUNDS = 6, 3, 3
AGENT_SECONDS, CHECK_SECONDS = 10, 5
CHECK = f"sleep {CHECK_SECONDS}; for test in waiting_tests/*.sh; do sh $test || exit; done"
JOB = f"""sleep {AGENT_SECONDS}; echo 1 > part$JETPACK_TASK_ID.c
echo "test -e part$JETPACK_TASK_ID.c" > waiting_tests/$JETPACK_TASK_ID.sh"""


def measure(project):
    base = project.commit(project.head, {"waiting_tests/old.sh": "true\n"})
    seconds = {"--evidence": [], "--no-evidence": []}
    for _ in range(ROUNDS):
        for option, taken in seconds.items():
            taken.append(_seconds(project, base, option))
    with_it, without = map(statistics.median, seconds.values())
    detail = (
        f"{with_it:.1f} s against {without:.1f} s; the check waits {CHECK_SECONDS} s and an agent {AGENT_SECONDS} s"
    )
    report("a run's time with evidence, to that without", with_it / without, at_most=1.1, detail=detail)


def _seconds(project, base, option):
    clone = project.fresh_clone(base)
    plan = clone.parent / "plan.md"
    plan.write_text(flat_plan(TASKS))
    project.jetpack(clone, "load", plan).check_returncode()
    began = time.monotonic()
    options = "--worktrees", "-n", str(WORKERS), option, "--verify", CHECK
    project.jetpack(clone, "run", *options, "--", "sh", "-c", JOB).check_returncode()
    return time.monotonic() - began
