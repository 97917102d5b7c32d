"""32 workers and 4 loaders are killed at random moments, and then the store is held to all that it acknowledged.

    python -m benchmarks.soak [KILLS] [file|postgres]...

One kill in five falls among processes that race to create or migrate a store. Last comes a full disk: a small
tmpfs in a mount namespace of its own, which needs Linux.
"""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest

from benchmarks import small_disk
from benchmarks.common import JETPACK, environment, flat_plan, report
from benchmarks.common import load as load_text
from coordinator import Coordinator
from datalayer import LeaseLost
from tests.support.formats import add_format
from tests.support.postgres import Postgres

WORKERS, LOADERS, MIGRATORS = 32, 4, 4
LEASE = timedelta(seconds=2)
PHASE_SIZE, HISTORY = 10, 100
ACTIVITIES = ("idle", "claim", "report", "add", "load", "migration")
# Run twice, or half run, it leaves something else than one row for each item.
TRIAL_MIGRATION = ["CREATE TABLE IF NOT EXISTS copied (id {text})", "INSERT INTO copied SELECT id FROM items"]
TRIAL_MIGRATION += ["UPDATE items SET attempts = attempts + 1"] * 2
FORK = multiprocessing.get_context("fork")


class Crew:
    """Processes, what each is doing, and a ledger in which each notes what the store has acknowledged to it."""

    def __init__(self, folder):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.doing = FORK.RawArray("b", WORKERS + LOADERS)
        self.stopping = FORK.RawValue("b")
        self.processes, self.killed_during, self._numbers = {}, Counter(), count()

    def start(self, slot, job, db):
        self.doing[slot] = 0
        self.processes[slot] = FORK.Process(target=self._live, args=(slot, next(self._numbers), job, db), daemon=True)
        self.processes[slot].start()

    def kill(self, slot):
        process = self.processes.pop(slot)
        process.kill()
        process.join()
        if process.exitcode:
            self.killed_during[ACTIVITIES[self.doing[slot]]] += 1

    def finish(self):
        self.stopping.value = True
        for slot, process in list(self.processes.items()):
            process.join(timeout=300)
            if process.is_alive():
                sys.exit("A process hangs.")
            del self.processes[slot]

    def noted(self, kind):
        # A kill may cut a ledger's last line short.
        lines = (line for ledger in self.folder.glob("*.ledger") for line in ledger.read_text().split("\n")[:-1])
        return [facts for its_kind, *facts in map(json.loads, lines) if its_kind == kind]

    def _live(self, slot, number, job, db):
        self.slot, self.name = slot, f"process-{number}"
        with open(self.folder / f"{number}.ledger", "w", buffering=1) as self.ledger:
            try:
                job(self, db)
            except Exception as error:
                self.note("error", repr(error))

    def note(self, *facts):
        self.ledger.write(json.dumps(facts) + "\n")

    def during(self, activity, call, *arguments, **options):
        self.doing[self.slot] = ACTIVITIES.index(activity)
        try:
            return call(*arguments, **options)
        finally:
            self.doing[self.slot] = 0


def work(crew, db):
    with Coordinator.open(db) as jetpack:
        claim = None
        while not crew.stopping.value:
            if claim := claim or crew.during("claim", jetpack.next, crew.name, lease=LEASE):
                held, claim = claim, None
                with suppress(LeaseLost):
                    claim = act_on(held, crew, jetpack)
            else:
                time.sleep(0.2)


def act_on(claim, crew, jetpack):
    crew.note("claimed", claim.task.id, crew.name)
    luck = random.random()
    if luck < 0.05:
        crew.during("report", jetpack.fail, claim, "bad luck", timedelta(milliseconds=50))
        return None
    if luck < 0.1:
        crew.during("report", jetpack.release, claim)
        return None
    if luck < 0.2:
        added = crew.during("add", jetpack.data.tasks.create, f"after {claim.token}", dependencies=[claim.task.id])
        crew.note("added", added.id, added.title)
    if luck < 0.4:
        crew.during("report", jetpack.renew, claim)
    following = crew.during("report", jetpack.complete if luck < 0.7 else jetpack.complete_and_next, claim, claim.token)
    crew.note("completed", claim.task.id, claim.token)
    return None if luck < 0.7 else following


def load(crew, db):
    """Each plan is loaded, and reloaded with a phase more, twice."""
    with Coordinator.open(db) as jetpack:
        for number in count():
            path, text = crew.folder / f"{crew.name}-{number}.md", "- [x] Long done\n" * HISTORY
            for phases in (1, 2, 3):
                if crew.stopping.value:
                    return
                text += f"# Phase {phases}\n"
                text += "".join(f"- [ ] Part {n} [files: {random.randrange(200)}.py]\n" for n in range(PHASE_SIZE))
                path.write_text(text)
                crew.note("loaded", crew.during("load", jetpack.load, path, name=path.name).plan.id, phases)
                time.sleep(0.1)


def drain(jetpack):
    """Only a task that is out of attempts may need a person."""
    time.sleep(LEASE.total_seconds())
    for task in jetpack.list("failed"):
        if task.attempts == task.max_attempts:
            jetpack.data.tasks.retry(task.id)
    while claim := jetpack.next("heir"):
        jetpack.complete(claim, claim.token)


def broken_promises(jetpack, crew):
    tasks, events = {task.id: task for task in jetpack.list()}, jetpack.data.events.list()
    yield from (f"an error reached a caller: {error}" for (error,) in crew.noted("error"))
    yield from jetpack.data.doctor()
    yield from (f"{id} is stranded as {task.status}" for id, task in tasks.items() if task.status != "completed")
    for kind, field in (("added", "title"), ("completed", "result")):
        for id, value in crew.noted(kind):
            if getattr(tasks.get(id), field, None) != value:
                yield f"it is lost that {id} was {kind}"
    logged = Counter((event.item_id, event.actor) for event in events if event.kind == "claimed")
    yield from (f"the claim {claim} is lost" for claim in Counter(map(tuple, crew.noted("claimed"))) - logged)
    once = Counter(event.item_id for event in events if event.kind == "completed" and tasks[event.item_id].claimable)
    once.update(task.title for task in tasks.values() if not task.parent_id)
    yield from (f"{what} is doubled" for what, times in once.items() if times > 1)
    sizes = Counter(task.plan_id for task in tasks.values() if task.plan_id and task.claimable)
    phases = {id: (sizes[id] - HISTORY) / PHASE_SIZE for id, task in tasks.items() if task.item_type == "plan"}
    yield from (f"{id} is half loaded" for id, number in phases.items() if number not in (1, 2, 3))
    yield from (f"a load of {id} is lost" for id, number in crew.noted("loaded") if phases.get(id, 0) < number)
    yield from early_claims(tasks, events)


def early_claims(tasks, events):
    closed = set()
    for event in events:
        if event.kind == "completed":
            closed.add(event.item_id)
        elif event.kind == "claimed":
            task = tasks[event.item_id]
            if not closed.issuperset(task.dependencies + tasks[task.parent_id or task.id].dependencies):
                yield f"{task.id} was handed out before its dependencies were closed"


def warm_up(db):
    """Imports all that the processes will need before they are forked, so that a new one is at work at once."""
    with Coordinator.open(db) as jetpack:
        load_text(jetpack, flat_plan(2))
        jetpack.complete_and_next(jetpack.next("first"), "done")
        jetpack.data.tasks.create("more")


def soak(name, db, kills, folder):
    crew, jobs = Crew(folder), [work] * WORKERS + [load] * LOADERS
    for slot, job in enumerate(jobs):
        crew.start(slot, job, db)
    for _ in range(kills):
        time.sleep(random.uniform(0, 0.15))
        slot = random.randrange(WORKERS) if random.random() < 0.8 else random.randrange(WORKERS, len(jobs))
        crew.kill(slot)
        crew.start(slot, jobs[slot], db)
    crew.finish()
    with Coordinator.open(db) as jetpack:
        drain(jetpack)
        acknowledged = {kind: len(crew.noted(kind)) for kind in ("claimed", "completed", "added", "loaded")}
        conclude(f"{name}, work", broken_promises(jetpack, crew), f"{describe(crew)}; {acknowledged}")


def create(crew, db):
    with crew.during("migration", Coordinator.open, db) as jetpack:
        crew.note("added", crew.during("add", jetpack.data.tasks.create, "first").id)


def upgrade(crew, db):
    add_format(pytest.MonkeyPatch(), *TRIAL_MIGRATION)
    with crew.during("migration", Coordinator.open, db) as jetpack:
        if faults := jetpack.data.doctor():
            crew.note("error", faults)
        copied = jetpack._store.read(lambda tx: tx.column("SELECT id FROM copied ORDER BY id"))
        tasks = jetpack.list()
        if copied != sorted(task.id for task in tasks) or {task.attempts for task in tasks} != {2}:
            crew.note("error", "the migration did not run exactly once")


def migrations(name, new_store, kills, folder):
    crew = Crew(folder)
    (plan := crew.folder / "plan.md").write_text(flat_plan(500))
    while crew.killed_during.total() < kills:
        db = new_store()
        for job in (create, upgrade):
            for _ in range(2):
                for slot in range(MIGRATORS):
                    crew.start(slot, job, db)
                for slot in range(MIGRATORS):
                    time.sleep(random.uniform(0, 0.015))
                    crew.kill(slot)
            for slot in range(MIGRATORS):
                crew.start(slot, job, db)
            crew.finish()
            if job is create:
                with Coordinator.open(db) as jetpack:
                    jetpack.load(plan)
    conclude(f"{name}, migrations", (error for (error,) in crew.noted("error")), describe(crew))


def full_disk(name, disk):
    """Runs in the mount namespace. All but a little of the disk is taken, and a load runs into its end."""
    tempfile.tempdir, faults, messages = disk, [], set()
    with small_disk.mounted(disk, 128), stores(name, disk) as new_store:
        (plan := Path(disk, "plan.md")).write_text(flat_plan(20_000))
        db = new_store()

        def jetpack(*arguments):
            return subprocess.run([JETPACK, *arguments, "--db", db], env=environment(), capture_output=True, text=True)

        jetpack("add", "Before")
        for left in (2**21, 2**16, 0):
            with small_disk.filled(disk, left):
                refused = jetpack("load", plan)
            messages.add(message := refused.stderr.strip())
            if refused.returncode != 1 or "\n" in message or "is full" not in message:
                faults.append(f"with {left:,} bytes left, exit {refused.returncode}: {message}")
            if jetpack("doctor").returncode or len(json.loads(jetpack("list", "--json").stdout)) != 1:
                faults.append(f"with {left:,} bytes left, the store was harmed")
        if jetpack("load", plan).returncode:
            faults.append("the load fails although there is room again")
    conclude(f"{name}, full disk", faults, min(messages))


def describe(crew):
    return f"{crew.killed_during.total():,} kills, during {dict(crew.killed_during.most_common())}"


def conclude(name, faults, detail):
    faults = list(faults)
    report(f"{name}: faults", len(faults), at_most=0, detail="\n       ".join([detail, *map(str, faults[:10])]))


@contextmanager
def stores(name, folder):
    if name == "file":
        yield lambda: f"{tempfile.mkdtemp(dir=folder)}/jetpack.db"
    else:
        with Postgres() as server:
            yield server.new_store


def main(kills="1000", *names):
    for name in names or ("file", "postgres"):
        with tempfile.TemporaryDirectory(prefix="jetpack-soak-") as folder:
            os.chmod(folder, 0o755)  # PostgreSQL may run as another user.
            with stores(name, folder) as new_store:
                warm_up(new_store())
                soak(name, new_store(), int(kills) * 4 // 5, folder)
                migrations(name, new_store, int(kills) // 5, folder)
            script = f"from benchmarks.soak import full_disk; full_disk({name!r}, {folder!r})"
            if small_disk.is_possible():
                subprocess.run([*small_disk.OWN_MOUNTS, sys.executable, "-c", script], check=True)
            else:
                print(f"MISS {name}, full disk: it could not be tried here")


if __name__ == "__main__":
    main(*sys.argv[1:])
