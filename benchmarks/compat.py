"""`jetpack laneq next` and `jetpack hook stop` against `jetpack next`, and at 100,000 items against 1,000.

Each runs as a whole process, and they take turns in a shuffled order.
"""

import random
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.common import JETPACK, environment, report

RUNS = 100
SIZES = SMALL, LARGE = 1000, 100_000
STOP_EVENT = b'{"session_id": "benchmark", "stop_hook_active": false}'
# Each command, with the kind of store that it runs on and what its answer must hold.
COMMANDS = {
    "next": ("directives", b"Job number"),
    "laneq next": ("directives", b"Job number"),
    "hook stop": ("messages", b"pending message(s)"),
}


def jetpack(folder, *arguments):
    plain = {name: value for name, value in environment().items() if not name.startswith(("LANEQ", "CODEX", "CLAUDE"))}
    command = [JETPACK, *arguments]
    return subprocess.check_output(command, cwd=folder, env=plain, input=STOP_EVENT)


def directives(source, size):
    with closing(sqlite3.connect(source)) as db, db:
        db.execute("CREATE TABLE directives (id INTEGER PRIMARY KEY, priority, body, status)")
        rows = ((number % 3, f"Job number {number}") for number in range(size))
        db.executemany("INSERT INTO directives VALUES (NULL, ?, ?, 'pending')", rows)


def messages(source, size):
    (source / "pending").mkdir(parents=True)
    for number in range(1, size + 1):
        (source / "pending" / f"q-{number:020}-20300101T000000Z.msg").write_text(f"Job number {number}\n")


def project(root, make, size):
    folder = Path(root, f"{make.__name__}-{size}")
    subprocess.run(["git", "init", "-q", folder], check=True)
    make(folder / "source", size)
    jetpack(folder, "import", "source")
    return folder


def seconds(folder, command):
    start = time.perf_counter()
    answer = jetpack(folder, *command.split())
    elapsed = time.perf_counter() - start
    assert COMMANDS[command][1] in answer, answer
    return elapsed


def compare(name, ours, theirs, at_most):
    report(name, ours / theirs, at_most=at_most, detail=f"{ours * 1000:.1f} ms and {theirs * 1000:.1f} ms")


if __name__ == "__main__":
    times = {(command, size): [] for command in COMMANDS for size in SIZES}
    with tempfile.TemporaryDirectory() as root:
        folders = {(make.__name__, n): project(root, make, n) for make in (directives, messages) for n in SIZES}
        for run in range(RUNS):
            for command, size in random.Random(run).sample(list(times), len(times)):
                times[command, size].append(seconds(folders[COMMANDS[command][0], size], command))
    for command in ("laneq next", "hook stop"):
        small, large = (median(times[command, size]) for size in SIZES)
        for size, ours in zip(SIZES, (small, large), strict=True):
            compare(f"jetpack {command} over jetpack next, {size:,} items", ours, median(times["next", size]), 1.0)
        compare(f"jetpack {command}, {LARGE:,} over {SMALL:,} items", large, small, 1.3)
