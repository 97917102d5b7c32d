"""Kills the runs with SIGKILL at each stage. A kill counts only if it finds the run where it was aimed."""

import random
import time
from collections import Counter
from itertools import cycle

# Every task passes these, so the night's kills are shared among them. "landed" is after the branch has moved and
# before the task is complete. "any" is a moment that is picked by chance, which may be in a run's start.
COMMON = ("landed", "work", "capture", "check", "review", "land", "prepare", "any")
# These come seldom, so a trap is set for each in every wave. A request is either lost, or is carried out unanswered.
REQUESTS = {"push": "git-receive-pack", "pull request": "PullRequest(input", "reply": "Reply(input"}
RARE = ("revert", "audit", "delivery", "look", *(f"{when} {it}" for it in REQUESTS for when in ("before", "after")))
AIM_SECONDS = 2
CHANCE_OF_ANY = 0.03


class Kills:
    def __init__(self, project, runs, store, director, seed):
        self._hits = Counter()
        self._note = director.note
        self._project = project
        self._runs = runs
        self._store = store
        self._scripts = director.scripts
        self._chance = random.Random(seed)
        self._aims = cycle(COMMON)
        self._aim = None
        self._aimed_at = 0
        self._traps = set()
        self._moves = project.repo / ".git/logs/refs/heads/jetpack/work"

    def set_traps(self):
        self._traps = set(RARE)

    def remove_traps(self):
        self._traps = set()

    # Called by the driver, many times a second

    def look(self, due):
        """`due` is how many kills the common stages should have had by now."""
        is_due = self._hits.total() < due
        attempts = list(self._store.under_way().values())
        for run in self._runs:
            if not run.can_be_killed:
                continue
            own = _of(run, attempts)
            if "delivery" in self._traps and _is_checking_delivery(run):
                self._spring("delivery", [run])
            elif "revert" in self._traps and any(map(self._is_revert, own)):
                self._spring("revert", [run])
            elif not any(map(self._may_hang, own)):  # Or --stall would never have the time to act.
                aim = self._aim_met(own, is_due=is_due)
                if aim:
                    self._kill_at(aim, run)
                    return

    def _aim_met(self, attempts, *, is_due):
        """Each stage has its turn. One that has had no kill yet is taken whenever it is seen."""
        if time.monotonic() > self._aimed_at + AIM_SECONDS:
            self._take_next_aim()
        aims = [stage for stage in COMMON if not self._hits[stage]]
        if is_due:
            aims.append(self._aim)
        seen = {attempt.phase for attempt in attempts}
        if "land" in seen:
            seen.add("landed")
        if self._chance.random() < CHANCE_OF_ANY:
            seen.add("any")
        return next((aim for aim in aims if aim in seen), None)

    def _take_next_aim(self):
        self._aim = next(self._aims)
        self._aimed_at = time.monotonic()

    def _kill_at(self, aim, run):
        if aim == "landed":
            self._wait_for_move()
        self._runs.kill(run)
        stages = {self._stage(attempt) for attempt in _of(run, self._store.under_way().values())}
        if aim == "any" or aim in stages:
            self._note("hit", aim=aim)
            self._hits[aim] += 1
            self._take_next_aim()

    def _may_hang(self, attempt):
        script = self._scripts.get(attempt.task_id)
        return attempt.phase == "work" and script and "hang" in script.steps

    def _is_revert(self, attempt):
        return attempt.phase == "check" and self._store.data.tasks.get(attempt.task_id).pending_change == "revert"

    def _wait_for_move(self):
        size = self._moves.stat().st_size
        deadline = time.monotonic() + 0.3
        while self._moves.stat().st_size == size and time.monotonic() < deadline:
            time.sleep(0.0005)

    def _stage(self, attempt):
        if attempt.phase != "land":
            return attempt.phase
        messages = self._project.git("log", "-8", "--format=%B", "jetpack/work")
        return "landed" if f"Jetpack-Task: {attempt.task_id}\n" in messages else "land"

    # Called by the director and the mock GitHub, in their threads

    def on_session(self, role, runner):
        if role == "audit":
            self._spring("audit", [run for run in self._runs if run.name == runner])

    def on_request(self, request, respond):
        """Returns the response, or None if the connection is lost."""
        text = f"{request.path} {request.body[:2000].decode(errors='replace')}"
        if "reviewThreads" in text and self._spring("look", self._callers("api")):
            return None
        for name, words in REQUESTS.items():
            if words not in text:
                continue
            program = "push" if name == "push" else "api" if name == "reply" else "pr"
            if self._spring(f"before {name}", self._callers(program)):
                return None
            response = respond(request)
            self._spring(f"after {name}", self._callers(program))
            return response
        return respond(request)

    def _callers(self, word):
        return (run for run in self._runs if run.can_be_killed and run.is_running(word))

    def _spring(self, stage, runs):
        with self._runs.lock:
            if stage not in self._traps:
                return False
            for run in runs:
                if run.can_be_killed:
                    self._traps.remove(stage)
                    self._runs.kill(run)
                    self._note("hit", aim=stage)
                    return True
            return False


def _of(run, attempts):
    return [attempt for attempt in attempts if attempt.agent.startswith(f"{run.name}-")]


def _is_checking_delivery(run):
    return "Checking with:" in run.output().rstrip().rpartition("\n")[2]
