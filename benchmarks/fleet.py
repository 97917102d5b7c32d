"""`jetpack run` with 8 workers on 120 sleeping jobs, as a whole process, against the forecast for them."""

import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import JETPACK, environment, report

TASKS, WORKERS, SECONDS_PER_MINUTE = 120, 8, 0.1
JOB = r"sleep $(sed -n 's/^# Task .* sleeps \(.*\)/\1/p')"


def plan(rng):
    lines = []
    for number in range(TASKS):
        minutes = rng.randint(2, 20)
        needs = "".join(f" [after: t{other}]" for other in rng.sample(range(number), min(number, rng.randint(0, 3))))
        lines.append(f"- Job sleeps {minutes * SECONDS_PER_MINUTE:.1f} [id: t{number}] [estimate: {minutes}m]{needs}")
    return "\n".join(lines)


def jetpack(folder, *arguments):
    return subprocess.run([JETPACK, *arguments], cwd=folder, env=environment(), check=True, capture_output=True).stdout


if __name__ == "__main__":
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "plan.md").write_text(plan(random.Random(seed)))
            loaded = json.loads(jetpack(folder, "load", "plan.md", "--agents", str(WORKERS), "--json"))
            start = time.perf_counter()
            jetpack(folder, "run", "-n", str(WORKERS), "--", "sh", "-c", JOB)
            took, forecast = time.perf_counter() - start, loaded["forecast"]["minutes"] * SECONDS_PER_MINUTE
        detail = f"{took:.2f} s and {forecast:.2f} s"
        report(f"wall time over the forecast, graph {seed + 1}", took / forecast, at_most=1.05, detail=detail)
