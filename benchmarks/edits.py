"""What an edit costs in a dense plan, as whole processes: 10,000 tasks with 10 dependencies each."""

import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import JETPACK, environment, report

TASKS, DEPENDENCIES, WINDOW, ROUNDS = 10_000, 10, 200, 5


def dense_plan():
    """Each task waits on some of the 200 before it. The first 200 wait on nothing."""
    chance, lines = random.Random(1), ["# Dense"]
    for number in range(TASKS):
        needs = chance.sample(range(number - WINDOW, number), DEPENDENCIES) if number >= WINDOW else []
        after = f" [after: {', '.join(f't{other}' for other in needs)}]" * bool(needs)
        lines.append(f"- Build the part numbered {number} [id: t{number}]{after}")
    return "\n".join(lines) + "\n"


def seconds(folder, *commands):
    start = time.perf_counter()
    for command in commands:
        subprocess.run([JETPACK, *command.split()], cwd=folder, env=environment(), check=True, capture_output=True)
    return time.perf_counter() - start


def one_round():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.md").write_text(dense_plan())
        return {
            "load": seconds(folder, "load plan.md"),
            "reload": seconds(folder, "load plan.md"),
            "reload as JSON": seconds(folder, "load plan.md --json"),
            "load as JSON": seconds(folder, "load plan.md --json --db other.db"),
            "claims": seconds(folder, "next", "next"),
            # After the last task, so that the chain behind nearly every other one grows.
            "add": seconds(folder, f"add more --parent 1.1 --after 1.1.{TASKS} --estimate 9h", "next"),
            "why": seconds(folder, f"why 1.1.{TASKS // 2}"),
        }


if __name__ == "__main__":
    rounds = [one_round() for _ in range(ROUNDS)]
    for name, ours, other, target in (
        ("add --after and a claim over two claims", "add", "claims", 3),
        ("why over two claims", "why", "claims", 3),
        ("an unchanged reload over a load", "reload", "load", 0.35),
        ("the same with --json", "reload as JSON", "load as JSON", 0.35),
    ):
        one, two = (median(times[key] for times in rounds) for key in (ours, other))
        report(name, one / two, at_most=target, detail=f"{one:.2f} and {two:.2f} s")
