"""Keeps two runs going. Each is started with the evening's command, and again whenever it has ended."""

import json
import subprocess
import threading
from contextlib import suppress
from itertools import count

import psutil

from benchmarks.night.project import JETPACK

EVENING = [*JETPACK, "run", "--plan", "plan.md", "--pr"]
OPTIONS = {"single": [], "batching": ["--batch", "4", "--verify-jobs", "1"]}
SMALL_BUDGET_CENTS = 60


class Run:
    def __init__(self, project, name, options):
        self.name = name
        self.is_spared = "--budget" in options
        """It is to reach its budget, so it is not killed."""
        self.is_killed = False
        self.status = None
        """Its exit status. That of a run which has detached itself is not known."""
        self._repo = project.repo
        self._detaches = "--detach" in options
        self._answer = project.folder / "output" / name
        self._output = self._answer.with_suffix(".log")
        with self._answer.open("w") as answer, self._output.open("w") as output:
            self._starter = subprocess.Popen(
                [*EVENING, *options, "--agent", name],
                cwd=project.repo,
                env=project.env | {"NIGHT_RUNNER": name},
                stdin=subprocess.DEVNULL,
                stdout=answer if self._detaches else output,
                stderr=output,
            )
        self._process = None if self._detaches else psutil.Process(self._starter.pid)

    @property
    def can_be_killed(self):
        return bool(self._process) and not (self.is_spared or self.is_killed)

    def has_ended(self):
        status = self._starter.poll()
        if status is None:
            return False
        if status or not self._detaches:
            self.status = status
            return True
        try:
            if not self._process:
                answer = json.loads(self._answer.read_text())
                self._output = self._repo / answer["log"]
                self._process = psutil.Process(answer["pid"])
            return self._process.status() == psutil.STATUS_ZOMBIE or not self._process.is_running()
        except psutil.NoSuchProcess:
            return True

    def kill(self):
        self.is_killed = True
        with suppress(psutil.NoSuchProcess):
            (self._process or self._starter).kill()

    def output(self):
        with suppress(FileNotFoundError):
            return self._output.read_text(errors="replace")
        return ""

    def is_running(self, *words):
        """Whether it has started a program with these words in its command line."""
        with suppress(psutil.Error):
            for child in self._process.children(recursive=True):
                with suppress(psutil.Error):
                    if set(words) <= set(child.cmdline()):
                        return True
        return False


class Runs:
    def __init__(self, project, note):
        self.lock = threading.RLock()
        self.restarts = True
        self._project = project
        self._note = note
        self._numbers = count()
        self._runs = {}
        self._has_small_budget = False

    def __iter__(self):
        with self.lock:
            return iter(list(self._runs.values()))

    def give_next_a_small_budget(self):
        self._has_small_budget = True

    def start(self, kind, *, may_detach=True):
        number = next(self._numbers)
        options = [*OPTIONS[kind]]
        budget = None
        if self._has_small_budget and self.restarts:
            self._has_small_budget = False
            budget = SMALL_BUDGET_CENTS
            options += ["--budget", str(budget / 100)]
        is_detached = may_detach and number % 3 == 0
        if is_detached:
            options += ["--detach", "--json"]
        name = f"{kind}{number}"
        self._note("started", runner=name, budget=budget, is_detached=is_detached)
        self._runs[kind] = Run(self._project, name, options)

    def kill(self, run):
        with self.lock:
            run.kill()
            self._note("killed", runner=run.name)

    def stop(self, *options):
        for run in self:
            self._note("stopped", runner=run.name)
        self._project.jetpack("stop", *options)

    def tend(self):
        """Returns whether any run is left."""
        with self.lock:
            for kind in OPTIONS:
                run = self._runs.get(kind)
                if run and run.has_ended():
                    self._note_end(self._runs.pop(kind))
                if self.restarts and kind not in self._runs:
                    self.start(kind)
            return bool(self._runs)

    def _note_end(self, run):
        output = run.output()
        if "Traceback" in output:
            self._note("crashed", runner=run.name)
        if not run.is_killed:
            self._note("exited", runner=run.name, status=run.status, is_at_budget="the budget of" in output)

    def close(self):
        self.restarts = False
        for run in self:
            self.kill(run)
