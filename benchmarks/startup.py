"""`jetpack next` against an empty Typer program, as whole processes, taking turns.

python -m benchmarks.startup [EARLIER_JETPACK] also compares `next` and `done` with that program of another version.
Install both in the same way, or the environments are compared too.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import JETPACK, environment, plan, report

RUNS = 60
EMPTY = "import typer\n\napp = typer.Typer()\n\n@app.command()\ndef main():\n    pass\n\napp()\n"


def timed(command, folder):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment(), check=True, capture_output=True)
    return time.perf_counter() - start, done.stdout


def worker(program):
    """Yields the seconds of one `next`, and of its `done`."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        Path(folder, "plan.md").write_text("# Plan\n" + "- A task\n" * RUNS + plan(1000 - RUNS))
        timed([program, "load", "plan.md"], folder)
        while True:
            claiming, claim = timed([program, "next", "--json"], folder)
            yield claiming, timed([program, "done", json.loads(claim)["task"]["id"], "-r", "ok"], folder)[0]


def empty():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.py").write_text(EMPTY)
        while True:
            yield (timed([sys.executable, "empty.py"], folder)[0],)


def compare(name, ours, theirs, target):
    report(name, ours / theirs, at_most=target, detail=f"{ours * 1000:.0f} ms and {theirs * 1000:.0f} ms")


if __name__ == "__main__":
    contenders = [empty(), *map(worker, [JETPACK, *sys.argv[1:2]])]
    runs = [[seconds for contender in contenders for seconds in next(contender)] for _ in range(RUNS)]
    nothing, claiming, completing, *earlier = map(median, zip(*runs, strict=True))
    compare("jetpack next over an empty Typer program", claiming, nothing, 1.3)
    for name, ours, theirs in zip(("next", "done"), (claiming, completing), earlier, strict=False):
        compare(f"jetpack {name} over the earlier version's", ours, theirs, 1)
