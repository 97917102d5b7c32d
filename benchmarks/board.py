"""The board's first page at 100,000 tasks against 1,000, and how soon a change shows in a browser.

The store changes before every request, as it does under a fleet.
"""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

from benchmarks.common import JETPACK, environment, flat_plan, load, plan, report
from coordinator import Coordinator

ROUNDS, AGENTS = 30, 8
SHAPES = {"a plan with dependencies": plan, "one group": flat_plan}


@contextmanager
def board(db, folder=None):
    """Yields its link, once it answers, and how long that took."""
    start = time.perf_counter()
    command = [JETPACK, "board", "--no-open", "--json", "--db", db]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "env": environment(), "cwd": folder}
    with subprocess.Popen(command, **options) as process:
        try:
            link = json.loads(process.stdout.readline())["url"]
            fetch(link, "/board/static/icon.svg")
            yield link, time.perf_counter() - start
        finally:
            process.terminate()


def fetch(link, path):
    """Seconds and bytes."""
    parts, start = urlsplit(link), time.perf_counter()
    connection = HTTPConnection(parts.netloc)
    connection.request("GET", path, headers={"Authorization": f"Bearer {parts.query.removeprefix('token=')}"})
    response = connection.getresponse()
    size = len(response.read())
    connection.close()
    assert response.status == 200
    return time.perf_counter() - start, size


def first_page(jetpack, link, held):
    if held:
        jetpack.complete(held.pop(0), "done")
    while len(held) < AGENTS and (claim := jetpack.next("agent")):
        held.append(claim)
    return fetch(link, "/")


def compare(folder, shape, make):
    with ExitStack() as stack:
        sides, starts = [], []
        for size in (1000, 100_000):
            jetpack = stack.enter_context(Coordinator.open(db := f"{folder}/{shape} {size}.db"))
            load(jetpack, make(size))
            link, seconds = stack.enter_context(board(db))
            sides.append((jetpack, link, []))
            starts.append(seconds)
        rounds = [[first_page(*side) for side in sides] for _ in range(ROUNDS)]
        paths = ("queue", "graph", "timeline", f"tasks/{jetpack.peek('agent').id}")
        others = {path.partition("s/")[0]: fetch(link, f"/board/{path}")[0] for path in paths}
    small, large = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    detail = f"{small * 1000:.1f} ms and {large * 1000:.1f} ms"
    report(f"first page, 100,000 over 1,000 tasks, {shape}", large / small, at_most=3, detail=detail)
    report(f"first page at 100,000 tasks, KB, {shape}", max(size for _, (_, size) in rounds) / 1000, at_most=300)
    print(f"     start-up: {starts[0]:.2f} s and {starts[1]:.2f} s; the very first page: ", end="")
    print(" and ".join(f"{seconds * 1000:.0f} ms" for seconds, _ in rounds[0]))
    print("     at 100,000 tasks: " + ", ".join(f"{name} {seconds:.2f} s" for name, seconds in others.items()))


def delay(folder, chromium):
    from playwright.sync_api import sync_playwright

    with Coordinator.open(db := f"{folder}/live.db") as jetpack, sync_playwright() as playwright:
        load(jetpack, plan(2000))
        with board(db) as (link, _), playwright.chromium.launch(executable_path=chromium) as browser:
            page = browser.new_page()
            for path, shown in (("", "#totals h1"), ("board/graph", "#caption")):
                page.goto(link.replace("?", f"{path}?"))
                delays = []
                for _ in range(ROUNDS):
                    done = len(jetpack.list("completed", leaves_only=True)) + 1
                    jetpack.complete(jetpack.next("agent"), "done")
                    start = time.perf_counter()
                    arrived = "([shown, done]) => parseInt(document.querySelector(shown).textContent) === done"
                    page.wait_for_function(arrived, arg=[shown, done])
                    delays.append(time.perf_counter() - start)
                detail = f"median {median(delays):.2f} s"
                report(f"slowest change to show on /{path}, 2,000 tasks, s", max(delays), at_most=1, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, maker in SHAPES.items():
            compare(scratch, name, maker)
        if program := shutil.which("chromium"):
            delay(scratch, program)
        else:
            print("Chromium is not installed, so the delay in a browser was not measured")
