"""Keeps two runners going until the plan is done. Meanwhile it kills them, restarts the store and fills the disk."""

import random
import subprocess
import time
from collections import Counter
from contextlib import closing
from itertools import count, cycle

from benchmarks import small_disk
from benchmarks.night.project import JETPACK
from coordinator.service.operations import Service

RUN = [*JETPACK, "run", "--preset", "claude", "-n", "2", "--worktrees", "--verify", "sh check.sh"]
RUN += ["--stall", "5s", "--lease", "15s", "--backoff", "1s", "--review", "none", "--no-audit"]
OPTIONS = {"single": [], "batching": ["--batch", "4", "--verify-jobs", "1"]}
# "landed" is after the branch has moved and before the task is complete. "any" is a moment picked by the clock.
AIMS = ("landed", "work", "capture", "check", "land", "prepare", "any")
AIM_SECONDS, LOOK_SECONDS = 3, 0.01
# As shares of the plan that are complete.
LAST_KILL, STORE_RESTARTS, FULL_DISK = 0.9, (0.25, 0.75), 0.5
FULL_SECONDS = 4
GIVE_UP_SECONDS, MOST_STOPS = 120, 30


class Runner:
    def __init__(self, project, kind, number):
        self.name = f"{kind}{number}"
        self.output = project.folder / "output" / self.name
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                [*RUN, *OPTIONS[kind], "--agent", self.name],
                cwd=project.repository,
                env=project.environment | {"NIGHT_RUNNER": self.name},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def among(self, attempts):
        return [attempt for attempt in attempts.values() if attempt.agent.startswith(f"{self.name}-")]


class Driver:
    def __init__(self, project, server, seed, *, fills_disk):
        self._project, self._server, self._fills_disk = project, server, fills_disk
        self._chance, self._numbers, self._aims = random.Random(seed), count(), cycle(AIMS)
        self._moves = project.repository / ".git/logs/refs/heads/jetpack/work"
        self._runners, self._stops = {}, 0
        self._completed, self._progress_at = 0, time.monotonic()
        self.kills, self.kills_by_stage = 0, Counter()
        """A runner has several attempts under way, so a kill may count for several stages."""

    def run(self, kills):
        events = [(LAST_KILL * (number + 1) / kills, self._kill) for number in range(kills)]
        events += [(share, self._restart_store) for share in STORE_RESTARTS]
        events += [(FULL_DISK, self._fill_disk)] * self._fills_disk
        with closing(Service.open(self._project.store)) as self._store:
            try:
                for kind in OPTIONS:
                    self._start(kind)
                for share, event in sorted(events, key=lambda event: event[0]):
                    if self._wait_for(share):
                        event()
                self._wait_for(float("inf"))
            finally:
                for runner in self._runners.values():
                    runner.kill()

    def _start(self, kind):
        self._runners[kind] = Runner(self._project, kind, next(self._numbers))
        self._project.note("started", self._runners[kind].name)

    def _wait_for(self, share):
        """False if the night is over first."""
        while self._tend() and time.monotonic() - self._progress_at < GIVE_UP_SECONDS:
            if (completed := self._store.count_states().get("completed", 0)) > self._completed:
                self._completed, self._progress_at = completed, time.monotonic()
            if completed >= share * len(self._project.scripts):
                return True
            time.sleep(0.1)
        return False

    def _tend(self):
        """Starts a runner again if it has stopped with an error, as its user would. Returns whether any is left."""
        for kind, runner in list(self._runners.items()):
            if (status := runner.process.poll()) is not None:
                del self._runners[kind]
                self._note_end(runner, "exited", status)
                self._stops += status not in (0, 5)
                if status not in (0, 5) and self._stops < MOST_STOPS:
                    self._start(kind)
        return bool(self._runners)

    def _note_end(self, runner, *how):
        self._project.note(how[0], runner.name, *how[1:])
        if "Traceback" in runner.output.read_text():
            self._project.note("crashed", runner.name)

    def _kill(self):
        if not (kind := self._aim(next(self._aims))):
            return
        (runner := self._runners[kind]).kill()
        attempts = runner.among(self._store.under_way())
        self._note_end(runner, "killed")
        self.kills += 1
        self.kills_by_stage.update({self._stage(attempt) for attempt in attempts} or {"start-up or idle"})
        self._start(kind)

    def _aim(self, stage):
        """Waits until a runner is at this stage, or for too long, and returns its kind."""
        time.sleep(self._chance.uniform(0, 0.5 if stage == "any" else 0.05))
        deadline = time.monotonic() + AIM_SECONDS
        while self._tend():
            attempts, is_late = self._store.under_way(), time.monotonic() > deadline
            for kind, runner in self._chance.sample(list(self._runners.items()), len(self._runners)):
                own = runner.among(attempts)
                if not is_late and any(map(self._may_hang, own)):
                    continue  # Or --stall would never have the time to act.
                if is_late or stage == "any" or stage.removesuffix("ed") in (attempt.phase for attempt in own):
                    if stage == "landed":
                        self._wait_for_move()
                    return kind
            time.sleep(LOOK_SECONDS)
        return None

    def _may_hang(self, attempt):
        return attempt.phase == "work" and "hang" in self._project.scripts[attempt.task_id].steps

    def _wait_for_move(self):
        size, deadline = self._moves.stat().st_size, time.monotonic() + 0.3
        while self._moves.stat().st_size == size and time.monotonic() < deadline:
            time.sleep(0.001)

    def _stage(self, attempt):
        if attempt.phase == "land":
            last = ["git", "log", "-8", "--format=%B", "jetpack/work"]
            messages = subprocess.check_output(last, cwd=self._project.repository, env=self._project.environment)
            return "landed" if f"Jetpack-Task: {attempt.task_id}\n".encode() in messages else "land"
        return attempt.phase or "prepare"

    def _restart_store(self):
        self._project.note("restarted")
        self._server.crash()
        time.sleep(0.5)
        self._server.start()

    def _fill_disk(self):
        self._aim("work")
        self._project.note("full")
        deadline = time.monotonic() + FULL_SECONDS
        with small_disk.filled(self._project.disk) as top_up:
            while time.monotonic() < deadline:
                time.sleep(0.1)
                top_up()
                self._tend()
        self._project.note("freed")
