"""Runs a night, and prints the referee's verdict. It exits with 1 if a rule is broken."""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from benchmarks import small_disk
from benchmarks.common import report
from benchmarks.night import plan
from benchmarks.night.driver import Driver
from benchmarks.night.notes import Notes
from benchmarks.night.project import Project
from benchmarks.night.referee import Referee
from tests.support.postgres import Postgres


def night(folder, options):
    """Returns whether every rule held."""
    started, tasks = time.monotonic(), plan.make(options.tasks, options.seed)
    with Postgres(fsync=False) as server:
        project = Project(folder, server.new_store(), tasks)
        driver = Driver(project, server, options.seed, fills_disk=options.own_mounts)
        driver.run(options.kills)
        listed, reported = project.ask("list", "--all"), project.ask("report", "--all")
        (folder / "answers.json").write_text(json.dumps({"list": listed, "report": reported}))
    notes = Notes(project.notes.read_text())
    referee = Referee(project.repository, tasks, notes, listed, reported)
    verdict = referee.verdict()
    for rule, faults in verdict.items():
        report(f"{rule}: faults", len(faults), at_most=0, detail="".join(f"\n       {it}" for it in faults[:10]))
    report("kills", driver.kills, at_least=options.kills, detail=f"by stage: {dict(driver.kills_by_stage)}")
    if not options.no_full_disk:
        report("full disks", notes.full_disks, at_least=1, detail="" if options.own_mounts else "cannot be tried here")
    print_figures(referee, notes, reported)
    print(f"     {len(tasks):,} tasks, seed {options.seed}, {time.monotonic() - started:.0f} s")
    return not any(verdict.values())


def print_figures(referee, notes, reported):
    sessions, cents = referee.sessions(), referee.cents()
    played = Counter(session.said["played"] for session in notes.sessions.values() if "played" in session.said)
    collided = Counter(name.partition("-")[0] for name in referee.collisions())
    stalled = sum(it.said.get("played") == "hang" and "stopped" in it.said for it in notes.sessions.values())
    lines = [
        f"sessions: {sessions.started:,} started. The scripts require {sessions.scripted:,}, and kills and the disk "
        f"cut {sessions.cut_short:,} short. Without those it is {sessions.ratio:.3f} times what the scripts require, "
        f"and with them {sessions.started / sessions.scripted:.3f}",
        f"cost: ${cents.charged / 100:,.2f} charged, ${cents.told / 100:,.2f} told, "
        f"${cents.reported / 100:,.2f} reported",
        f"steps played: {dict(played)}",
        f"pairs that collided: {dict(collided)}; hangs ended by --stall: {stalled}",
        f"flags: {dict(Counter(flag['kind'] for flag in reported['flags']))}",
        f"{len(referee.commits):,} commits, {referee.batches()} batches, {notes.store_restarts} restarts of the store",
    ]
    print(*(f"     {line}" for line in lines), sep="\n")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.night", description=__doc__)
    parser.add_argument("tasks", type=int, nargs="?", default=1000)
    parser.add_argument("kills", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1, help="it fixes the plan, but not the timing")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the repository, logs and notes there")
    parser.add_argument("--no-full-disk", action="store_true", help="do not fill the disk, which needs Linux")
    parser.add_argument("--own-mounts", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (options.own_mounts or options.no_full_disk) and small_disk.is_possible():
        again = [*small_disk.OWN_MOUNTS, sys.executable, "-m", "benchmarks.night", *sys.argv[1:], "--own-mounts"]
        os.execvp(again[0], again)
    with tempfile.TemporaryDirectory(prefix="jetpack-night-") as name:
        (disk := Path(name, "disk")).mkdir()
        with small_disk.mounted(disk, 32 + options.tasks // 2) if options.own_mounts else nullcontext():
            try:
                return night(Path(name).resolve(), options)
            finally:
                if options.keep:
                    shutil.copytree(name, options.keep, symlinks=True, dirs_exist_ok=True)


if __name__ == "__main__":
    sys.exit(not main())
