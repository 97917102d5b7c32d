"""`jetpack next` against the ready list of Backlog.md, which it installs from npm into a scratch folder."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import JETPACK, environment, report

TASKS, RUNS = 1000, 11
TASK_FILE = """---
id: TASK-{number}
title: Build part {number}
status: To Do
assignee: []
created_date: '2030-01-01'
labels: []
dependencies: [{needs}]
---
"""


def run(folder, *command):
    start = time.perf_counter()
    scratch = {"PATH": environment()["PATH"], "HOME": folder}
    output = subprocess.run(command, cwd=folder, env=scratch, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def fill(folder):
    """Both get the same tasks, every fourth of which waits on its neighbour."""
    plan = []
    for number in range(1, TASKS + 1):
        waits = number % 4 == 0
        task = TASK_FILE.format(number=number, needs=f"TASK-{number - 1}" * waits)
        Path(folder, "backlog", "tasks", f"task-{number} - Build-part-{number}.md").write_text(task)
        plan.append(f"- Build part {number} [id: t{number}]" + f" [after: t{number - 1}]" * waits)
    Path(folder, "plan.md").write_text("\n".join(plan))
    run(folder, JETPACK, "load", "plan.md")


if __name__ == "__main__":
    if not shutil.which("npm"):
        sys.exit(print("skip jetpack next over Backlog.md: npm is not installed"))
    with tempfile.TemporaryDirectory() as tool, tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "install", "--silent", "--prefix", tool, "backlog.md@1"], check=True)
        backlog = f"{tool}/node_modules/.bin/backlog"
        run(folder, "git", "init", "-q")
        run(folder, backlog, "init", "bench", "--defaults", "--integration-mode", "none")
        fill(folder)
        commands = (backlog, "task", "list", "--ready", "--plain"), (JETPACK, "next")
        assert run(folder, *commands[0])[1].count("Build part") == TASKS * 3 // 4
        runs = [[run(folder, *command)[0] for command in commands] for _ in range(RUNS)]
        version = run(folder, backlog, "--version")[1].strip()
    theirs, ours = (median(times) for times in zip(*runs, strict=True))
    detail = f"{ours * 1000:.0f} and {theirs * 1000:.0f} ms, Backlog.md {version}"
    report("jetpack next over Backlog.md's ready list", ours / theirs, at_most=0.1, detail=detail)
