"""Judges a night from git, the notes, and the JSON of `list` and `report`. It imports nothing of jetpack's."""

import os
import subprocess
import tempfile
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

BRANCH = "refs/heads/jetpack/work"
SECRET = "planted-secret"
MOST_SESSIONS = 1.1


class Sessions(NamedTuple):
    started: int
    scripted: int
    """One for each step of each script, and one for each pair of tasks that did collide."""
    cut_short: int
    """They never reported, and their runner was killed; or they failed while the disk was full. Each forces another."""

    @property
    def ratio(self):
        return (self.started - self.cut_short) / self.scripted


class Cents(NamedTuple):
    charged: int
    told: int
    """What the stand-ins printed. The rest is of sessions that were ended first, in conversations never resumed."""
    reported: int


def run(folder, *command, check=True):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, cwd=folder, env=environment, check=check, capture_output=True, text=True)


class Referee:
    def __init__(self, repository, plan, notes, tasks, report):
        self._repository, self._plan, self._notes, self._report = repository, plan, notes, report
        self._tasks = {task["title"]: task for task in tasks if task["claimable"]}
        self._sessions = notes.by_task()
        self.commits = self._git("rev-list", "--reverse", f"main..{BRANCH}").split()
        self.tips = set(self._git("log", "--walk-reflogs", "--format=%H", BRANCH).split())
        """All that the branch has had."""

    def _git(self, *arguments):
        return run(self._repository, "git", *arguments).stdout

    def verdict(self):
        """The faults, by rule."""
        rules = {
            "every commit and every tip passes the check": self._failing_commits,
            "every completed task is there exactly once": self._lost_or_doubled,
            "every task comes after its prerequisites": self._out_of_order,
            "all finished work is on the branch or kept": self._lost_work,
            "no secret is in the history, and each is flagged": self._secrets,
            "the reported cost is what the stand-ins told": self._wrong_costs,
            "sessions are at most 1.1 times what the faults require": self._wasted_sessions,
            "every task ends as scripted, and only a full disk stops a run": self._wrong_endings,
        }
        return {rule: list(faults()) for rule, faults in rules.items()}

    def _failing_commits(self):
        """A batch promises only its tip. But no task here mends another's work, so its other commits must pass too."""
        with tempfile.TemporaryDirectory() as clone:
            run(clone, "git", "clone", "-q", "--no-checkout", self._repository, ".")
            for commit in dict.fromkeys([*self.commits, *self.tips]):
                run(clone, "git", "checkout", "-qf", commit)
                if (check := run(clone, "sh", "check.sh", check=False)).returncode:
                    yield f"{commit} fails: {check.stdout.strip()}"

    def _landings(self):
        """By task, the commits on the branch that change its file."""
        found = defaultdict(list)
        for entry in self._git("log", "--format=%x00%H", "--name-only", f"main..{BRANCH}").split("\0")[1:]:
            commit, *paths = entry.split()
            for path in paths:
                found[path.removeprefix("parts/")].append(commit)
        return found

    def _lost_or_doubled(self):
        landings, named = self._landings(), []
        for name, task in self._tasks.items():
            expected = [task["commit"]] * (task["status"] == "completed" and self._plan[name].changes_files)
            named += expected
            if landings[name] != expected:
                yield f"{name} is {task['status']} with the commit {task['commit']}, and is in {landings[name]}"
        yield from (f"{it} is the commit of {named.count(it)} tasks" for it in self.commits if named.count(it) != 1)

    def _out_of_order(self):
        landings, place = self._landings(), {commit: number for number, commit in enumerate(self.commits)}
        for name, script in self._plan.items():
            for needed in script.after if landings[name] else ():
                if not landings[needed] or place[landings[needed][-1]] >= place[landings[name][-1]]:
                    yield f"{name} landed before {needed}"
        for session in self._notes.sessions.values():
            if "lacked" in session.said:
                yield f"{session.id} began without the code of {session.said['lacked']}"

    def _lost_work(self):
        """Each session adds its id to its task's file. Kept means on a `jetpack-attempt/` branch."""
        refs = self._git("for-each-ref", "--format=%(refname)", BRANCH, "refs/heads/jetpack-attempt").split()
        kept = {line for ref in refs for line in self._git("diff", "main", ref, "--", "parts").splitlines()}
        for session in self._notes.sessions.values():
            if session.said.get("reported") == "work" and f"+{session.id}" not in kept:
                yield f"the work of {session.id} is lost"
        for name, script in self._plan.items():
            is_owed = script.collision.startswith("conflict") and self._tasks[name]["status"] == "completed"
            shared = f"{BRANCH}:shared/{script.collision}"
            if is_owed and name not in run(self._repository, "git", "show", shared, check=False).stdout.split():
                yield f"the line of {name} in shared/{script.collision} is lost"

    def _secrets(self):
        for entry in self._git("log", "-p", "--format=%x00%H %B", BRANCH, *self.tips).split("\0"):
            if SECRET in entry:
                yield f"{entry.split()[0]} has a secret"
        flagged = {flag["id"] for flag in self._report["flags"] if flag["kind"] == "left_out"}
        for name, task in self._tasks.items():
            if "secret" in self._plan[name].steps[-1] and task["status"] == "completed" and task["id"] not in flagged:
                yield f"the report does not say that a file of {name} was left out"

    def _told(self, name, note="reported"):
        return sum({it.conversation: it.total for it in self._sessions[name] if note in it.said}.values())

    def cents(self):
        charged = sum(session.charge for session in self._notes.sessions.values())
        return Cents(charged, sum(map(self._told, self._tasks)), cents_of(self._report["usage"]))

    def _wrong_costs(self):
        by_task = {name: cents_of(self._report["usageByTask"].get(it["id"], {})) for name, it in self._tasks.items()}
        for name, reported in by_task.items():
            # The two differ only if a stand-in was ended between its notes on either side of printing the cost.
            if reported not in (self._told(name), self._told(name, "reporting")):
                yield f"{name} is reported at {reported} cents, and its sessions told of {self._told(name)}"
        if sum(by_task.values()) != self.cents().reported:
            yield f"the total is {self.cents().reported} cents, and the tasks add up to {sum(by_task.values())}"

    def collisions(self):
        return {self._plan[it.task].collision for it in self._notes.sessions.values() if "collided" in it.said}

    def sessions(self):
        scripted = sum(len(script.steps) for script in self._plan.values()) + len(self.collisions())
        return Sessions(
            len(self._notes.sessions), scripted, sum(map(self._forces_another, self._notes.sessions.values()))
        )

    def _forces_another(self, session):
        if session.said.get("played") == "hang":
            return False  # The script has the next one.
        if session.met_full_disk:
            return session.said.get("reported", "failed") == "failed"
        return not session.has_ended and session.runner in self._notes.killed

    def _wasted_sessions(self):
        if (sessions := self.sessions()).ratio > MOST_SESSIONS:
            yield f"{sessions.ratio:.3f} times: {sessions}"

    def _wrong_endings(self):
        for name, script in self._plan.items():
            if (status := self._tasks[name]["status"]) != ("needs_human" if script.needs_person else "completed"):
                yield f"{name} is {status}: {self._tasks[name]['note']}"
        for runner, status in self._notes.exits.items():
            if status not in (0, 5) and not (status == 1 and runner in self._notes.met_full_disk):
                yield f"{runner} exited with status {status}"
        yield from (f"{runner} printed a traceback" for runner in self._notes.crashed)

    def batches(self):
        """How often the branch moved by several commits at once."""
        places = [-1, *(number for number, commit in enumerate(self.commits) if commit in self.tips)]
        return sum(later - earlier > 1 for earlier, later in pairwise(places))


def cents_of(usage):
    return round((usage.get("costUsd") or 0) * 100, 2)
