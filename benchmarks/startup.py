"""`jetpack next` against an empty Typer program, as whole processes, taking turns."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import JETPACK, environment, plan, report

RUNS = 60
EMPTY = "import typer\n\napp = typer.Typer()\n\n@app.command()\ndef main():\n    pass\n\napp()\n"


def seconds(command, folder):
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment(), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        Path(folder, "empty.py").write_text(EMPTY)
        Path(folder, "plan.md").write_text("# Plan\n" + "- A task\n" * RUNS + plan(1000 - RUNS))
        seconds([JETPACK, "load", "plan.md"], folder)
        commands = [sys.executable, "empty.py"], [JETPACK, "next"]
        runs = [[seconds(command, folder) for command in commands] for _ in range(RUNS)]
    empty, ours = (median(times) for times in zip(*runs, strict=True))
    detail = f"{ours * 1000:.0f} ms and {empty * 1000:.0f} ms"
    report("jetpack next over an empty Typer program", ours / empty, at_most=1.3, detail=detail)
