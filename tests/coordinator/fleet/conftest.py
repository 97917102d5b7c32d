"""Real runners, real jobs and real git, with a scratch home and an environment that holds only what they need."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from coordinator import Coordinator

ROOT = Path(__file__).parents[3]


class Project:
    def __init__(self, folder):
        self.repo, self.out, self.bin = folder / "repo", folder / "out", folder / "bin"
        for made in (self.repo, self.out, self.bin):
            made.mkdir()
        self.env = {"HOME": str(folder), "PATH": f"{self.bin}:/usr/bin:/bin", "OUT": str(self.out), "TERM": "xterm"}
        self.program("jetpack", f'PYTHONPATH="{ROOT}" exec "{sys.executable}" -m coordinator "$@"')
        self.started = []
        (self.repo / "shared.txt").write_text("begun\n")
        self.git("init", "-q", "-b", "main"), self.git("add", ".")
        self.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-q", "-m", "Begin")
        self.jetpack = Coordinator.open(self.repo / ".jetpack" / "jetpack.db", actor="person")
        self.tasks = self.jetpack.data.tasks

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.repo, env=self.env, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def add(self, *titles, **values):
        return [self.tasks.create(title, **values).id for title in titles]

    def start(self, options, job=None, **popen):
        """`job` is a shell script, in which $T is the number of the task."""
        command = ["--", "sh", "-c", f"T=${{JETPACK_TASK_ID##*0}}; {job}"] if job else []
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **popen}
        options = options.split() if isinstance(options, str) else options
        self.started.append(
            subprocess.Popen(["jetpack", "run", *options, *command], cwd=self.repo, env=self.env, **streams)
        )
        return self.started[-1]

    def finish(self, runner, code=0):
        out, err = runner.communicate(timeout=60)
        assert runner.returncode == code, (out, err)
        return out + err

    def run(self, options, job=None, code=0):
        return self.finish(self.start(options, job), code)

    def written(self, name):
        """Waits for a job to write this file."""
        path = self.out / name
        self.until(lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text().strip()

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def wait_until_dead(self, pid):
        def state():
            return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True).stdout.strip()[:1]

        self.until(lambda: state() in (b"", b"Z"))


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    os.chdir(made.repo)
    yield made
    for runner in made.started:
        runner.kill()
        runner.wait()
    assert made.jetpack.data.doctor() == []
    assert len(made.git("worktree", "list").splitlines()) == 1
    assert list(made.repo.glob(".jetpack/runs/*/*")) == []
    made.jetpack.close()
