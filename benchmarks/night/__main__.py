"""Plays a night, and prints the referee's verdict.

It exits with 1 if a rule is broken, if too few kills met their aim, or if a kind of trouble never came up.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, closing
from pathlib import Path

from benchmarks import small_disk
from benchmarks.common import report
from benchmarks.night import figures, plan, records, referee
from benchmarks.night.director import Director
from benchmarks.night.driver import Driver
from benchmarks.night.project import Project
from benchmarks.night.referee.facts import snapshot
from coordinator.service.operations import Service
from tests.support.github import GitHub, programs
from tests.support.postgres import Postgres


def play(folder, options):
    scripts = plan.make(options.tasks, options.seed)
    project = Project(folder, scripts, options.seed, has_remote=options.remote)
    with ExitStack() as stack:
        server = stack.enter_context(Postgres(fsync=False)) if options.postgres else None
        if server:
            project.env["JETPACK_DB"] = server.new_store()
        hub = stack.enter_context(GitHub(folder / "github"))
        hub.repository.git("config", "core.logAllRefUpdates", "true")
        hub.serve(project, programs()[0])
        director = stack.enter_context(Director(folder / "notes"))
        project.env["NIGHT_PORT"] = str(director.port)
        before = snapshot(project.home)

        project.jetpack("load", "plan.md")
        with chdir(project.repo):
            store = stack.enter_context(closing(Service.open(project.env.get("JETPACK_DB"))))
        director.scripts = {task.id: scripts[task.title] for task in store.list() if task.title in scripts}
        director.facts = project.facts
        driver = Driver(project, store, hub, director, options.seed)
        if options.own_mounts:
            driver.fill_disk_once()
        if server:
            driver.crash_twice(server)
        driver.play(options.kills)
        records.keep(project, hub, director.scripts, before)


def judge(folder, options):
    """Returns whether all is well."""
    with tempfile.TemporaryDirectory() as scratch:
        night = records.read(folder, scratch)
        verdict = referee.verdict(night)
    for rule, faults in verdict.items():
        report(f"{rule}: faults", len(faults), at_most=0, detail="".join(f"\n       {it}" for it in faults[:10]))
    hits = len(night.notes.all("hit"))
    report("kills that met their aim", hits, at_least=options.kills)
    troubles = figures.troubles(night, fills_disk=not options.no_full_disk)
    missed = [name for name, times in troubles.items() if not times]
    report("kinds of trouble that never came up", len(missed), at_most=0, detail=", ".join(missed))
    for line in (*figures.lines(night), f"troubles: {troubles}"):
        print(f"     {line}")
    return not any(verdict.values()) and hits >= options.kills and not missed


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.night", description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=1000)
    parser.add_argument("kills", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1, help="it fixes the plan, but not the timing")
    parser.add_argument("--postgres", action="store_true", help="keep the store on PostgreSQL, and crash that twice")
    parser.add_argument("--remote", action="store_true", help="also keep the integration branch on the remote")
    parser.add_argument("--no-full-disk", action="store_true", help="do not fill the disk, which needs Linux")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the repository, logs and notes there")
    parser.add_argument("--judge", type=Path, metavar="FOLDER", help="only judge a night that was kept")
    parser.add_argument("--own-mounts", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main():
    options = parse_options()
    if options.judge:
        return judge(options.judge.resolve(), options)
    if not (options.own_mounts or options.no_full_disk):
        if not small_disk.is_possible():
            sys.exit("A small disk cannot be mounted here. Add --no-full-disk.")
        again = [*small_disk.OWN_MOUNTS, sys.executable, "-m", "benchmarks.night", *sys.argv[1:], "--own-mounts"]
        os.execvp(again[0], again)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jetpack-night-"))).resolve()
        (folder / "disk").mkdir()
        if options.own_mounts:
            stack.enter_context(small_disk.mounted(folder / "disk", 200 + options.tasks))
        if options.keep:
            stack.callback(shutil.copytree, folder, options.keep, symlinks=True, dirs_exist_ok=True)
        started = time.monotonic()
        play(folder, options)
        print(
            f"     {options.tasks:,} tasks with seed {options.seed} took {time.monotonic() - started:.0f} s", flush=True
        )
        return judge(folder, options)


if __name__ == "__main__":
    sys.exit(not main())
