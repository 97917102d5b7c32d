"""`jetpack load`, as a whole process, against markdown-it's default parse of the same file."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import JETPACK, environment, flat_plan, plan, report

RUNS = 3
PARSE = """
import time
from markdown_it import MarkdownIt
text = open("plan.md").read()
start = time.perf_counter()
MarkdownIt().parse(text)
print(time.perf_counter() - start)
"""


def spec_kit(tasks):
    return "".join(
        (f"\n## Phase {number // 50 + 1}: Area\n" if number % 50 == 0 else "")
        + f"- [ ] T{number + 1:06d} {'[P] ' * (number % 5 < 2)}Build the part in `src/part_{number}.py`\n"
        for number in range(tasks)
    )


def load(folder):
    """Seconds, and peak memory in GB."""
    shutil.rmtree(Path(folder, ".jetpack"), ignore_errors=True)
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([JETPACK, "load", "plan.md"], cwd=folder, env=environment(), **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The load failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def parse(folder):
    return float(subprocess.run([sys.executable, "-c", PARSE], cwd=folder, capture_output=True, check=True).stdout)


def compare(shape, make):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.md").write_text(make(10_000))
        small = min(load(folder)[0] for _ in range(RUNS))
        Path(folder, "plan.md").write_text(make(100_000))
        runs = [(*load(folder), parse(folder)) for _ in range(RUNS)]
    large, memory, parsed = (min(values) for values in zip(*runs, strict=True))
    report(f"{shape}: load over parse", large / parsed, at_most=1.5, detail=f"{large:.1f} s and {parsed:.1f} s")
    report(f"{shape}: 100,000 over 10,000 tasks", large / small, at_most=12)
    report(f"{shape}: peak GB", memory, at_most=1)


if __name__ == "__main__":
    for shape, make in (("own syntax", plan), ("bare bullets", flat_plan), ("spec-kit", spec_kit)):
        compare(shape, make)
