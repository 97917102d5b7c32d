"""What the sandbox adds to a process: a shell that does nothing, started as a run starts it, with and without."""

import os
import subprocess
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.common import report
from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.git.repository import DEFAULT_BRANCH, Repository, environment
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.sandbox import choice
from coordinator.sandbox.grants import Grants

RUNS = 100
MOST_ADDED_SECONDS = 0.03


def timed(shell):
    start = perf_counter()
    assert not shell.run("verify", ":").failure
    return perf_counter() - start


def compare(name, folder):
    os.environ[choice.VARIABLE] = name
    try:
        source = CheckoutSource(Repository(Path.cwd(), DEFAULT_BRANCH), "", environment(), grants=Grants())
    except choice.NoSandbox:
        print(f"     {name}: left out, since this machine lacks it")
        return
    checkout = Checkout(source, name)
    checkout.create(source.head)
    with (folder / "log").open("a+b", buffering=0) as log, closing(Watchdog(log.fileno())) as watchdog:
        confined = checkout.shell(Launcher(watchdog, None, bool), {}, log)
        runs = [(timed(confined), timed(confined._replace(sandbox=None))) for _ in range(RUNS)]
    checkout.remove()
    inside, outside = map(median, zip(*runs, strict=True))
    detail = f"{inside * 1000:.1f} ms and {outside * 1000:.1f} ms"
    report(f"{name}: added time over 30 ms", (inside - outside) / MOST_ADDED_SECONDS, at_most=1, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "project").mkdir()
        os.environ.update(HOME=name, XDG_STATE_HOME=f"{name}/state", XDG_CACHE_HOME=f"{name}/cache")
        with chdir(scratch / "project"):
            begin = "git init -q; git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m Begin"
            subprocess.run(["sh", "-ec", begin], check=True)
            for backend in choice.ON_LINUX:
                compare(backend, scratch)
