"""Real runners, real jobs and real git, with a scratch home and an environment that holds only what they need."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from coordinator import Coordinator
from coordinator.checkouts import baseline
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.job_checkout import Handover, JobCheckout
from coordinator.checkouts.screen import Screen
from coordinator.git.repository import ATTEMPT_BRANCHES, Repository
from coordinator.service.operations import Service
from datalayer.engine import location
from tests.support import ready_stores, warm_start

ROOT = Path(__file__).parents[2]
JETPACK = f'PYTHONPATH="{ROOT}" exec "{sys.executable}" -m coordinator "$@"'
SYSTEM_PATH = "/usr/bin:/bin"
AGENT_VERSIONS = {"claude": "2.1.358", "codex": "0.177.3", "gemini": "0.72.0", "opencode": "1.19.5"}
UNJUDGED = "--review", "none", "--no-audit"
"""A preset's run has these unless its test names either option, since most stand-ins play only the author."""
OTHER_GIT = os.environ.get("JETPACK_TEST_GIT")
"""The path of a git to test with, in place of the system's."""
GIT = os.path.abspath(OTHER_GIT) if OTHER_GIT else shutil.which("git", path=SYSTEM_PATH)


def pytest_configure():
    if OTHER_GIT and not shutil.which(GIT):
        raise pytest.UsageError(f"JETPACK_TEST_GIT is {OTHER_GIT}, which is not the path of a program")


class Project:
    def __init__(self, folder):
        self.repo, self.out, self.bin = folder / "repo", folder / "out", folder / "bin"
        for made in (self.repo, self.out, self.bin):
            made.mkdir()
        search_path = SYSTEM_PATH
        if OTHER_GIT:  # The programs beside it stay off the PATH.
            (folder / "other-git").mkdir()
            (folder / "other-git/git").symlink_to(GIT)
            search_path = f"{folder / 'other-git'}:{SYSTEM_PATH}"
        self.real_git = GIT
        """For a stand-in of git to call."""
        self.env = {"HOME": str(folder), "PATH": f"{self.bin}:{search_path}", "OUT": str(self.out), "TERM": "xterm"}
        self.env["GIT_CONFIG_NOSYSTEM"] = "1"
        self.env["JETPACK_SANDBOX"] = "off"  # Most jobs here tell what they saw by writing to $OUT.
        self.program("jetpack", JETPACK)
        for keeper in ("caffeinate", "systemd-inhibit"):  # A detached run must not reach this machine's own.
            self.program(keeper, 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"')
        self.started = []
        self._begin()
        self.jetpack = Coordinator.open(self.repo / ".jetpack" / "jetpack.db", actor="person")
        self.tasks = self.jetpack.data.tasks

    def _begin(self):
        """A repository with one commit, and an empty store."""
        (self.repo / "shared.txt").write_text("begun\n")
        self.git("init", "-q", "-b", "main"), self.git("add", ".")
        self.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-q", "-m", "Begin")
        location.make_folder(self.repo / ".jetpack")
        ready_stores.put_file(self.repo / ".jetpack" / "jetpack.db")

    def program(self, name, script):
        if name in AGENT_VERSIONS and "--version" not in script:
            script = f'[ "$*" = --version ] && exec echo {AGENT_VERSIONS[name]}\n{script}'
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.repo, env=self.env, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def needs_git(self, major, minor, feature):
        found = self.git("version")
        if tuple(map(int, re.findall(r"\d+", found)[:2])) < (major, minor):
            pytest.skip(f"git {major}.{minor} is needed for {feature}, and this is {found}. See `make test-git`")

    def sh(self, script, folder=None, **variables):
        command, environment = ["sh", "-ec", script], self.env | variables
        done = subprocess.run(command, cwd=folder or self.repo, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.sh("git add -A; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m More")
        return self.git("rev-parse", "HEAD")

    def files(self, commit="jetpack/work"):
        return self.git("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1]

    def attempt_branches(self):
        return self.git("branch", "--format=%(refname:short)", "--list", "jetpack-attempt/*").split()

    def attempts(self, id):
        with Service.open(self.repo / ".jetpack" / "jetpack.db") as service:
            return service.attempts(id)

    def flags(self, id):
        """Most jobs here add no test, and the flag for that is left out."""
        found = [event.detail for event in self.jetpack.data.events.list(id) if event.kind == "flagged"]
        return [flag for flag in found if not flag.startswith("unproved")]

    def add(self, *titles, **values):
        return [self.tasks.create(title, **values).id for title in titles]

    def _arguments(self, options, job):
        """`job` is a shell script, in which $T is the number of the task."""
        command = ["--", "sh", "-c", f"T=${{JETPACK_TASK_ID##*0}}; {job}"] if job else []
        options = options.split() if isinstance(options, str) else options
        if "--preset" in options and not {"--review", "--audit"}.intersection(options):
            options = [*UNJUDGED, *options]
        return ["run", *options, *command]

    def start(self, options, job=None, **popen):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **popen}
        command = ["jetpack", *self._arguments(options, job)]
        self.started.append(subprocess.Popen(command, cwd=self.repo, env=self.env, **streams))
        return self.started[-1]

    def finish(self, runner, code=0):
        out, err = runner.communicate(timeout=60)
        assert runner.returncode == code, (out, err)
        return out + err

    def run(self, options, job=None, code=0):
        if JETPACK not in (self.bin / "jetpack").read_text():  # The test starts jetpack in a way of its own.
            return self.finish(self.start(options, job), code)
        done = warm_start.run(self._arguments(options, job), self.repo, self.env)
        assert done.returncode == code, (done.stdout, done.stderr)
        return done.stdout + done.stderr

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


@pytest.fixture
def inside(project, monkeypatch):
    """Gives this process the project's environment, and the user a name."""
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    Path(project.env["HOME"], ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")


@pytest.fixture
def warned():
    return []


@pytest.fixture
def repository(project, inside, warned):
    made = Repository(project.repo, "jetpack/work", warned.append)
    made.prepare()
    return made


@pytest.fixture
def land(project, inside, cli):
    """A run with worktrees in this process, which is cheaper than `Project.run`. Returns its warnings and errors."""

    def run(job, options="", code=0, **commands):
        given = [word for name, command in commands.items() for word in (f"--{name}", command)]
        script = f"T=${{JETPACK_TASK_ID##*[0.]}}; {job}"
        arguments = "--worktrees", "--backoff", "0s", *options.split(), *given, "--", "sh", "-c", script
        return cli("run", *arguments, code=code).err

    return run


class Saved(NamedTuple):
    commit: object
    marked: list
    flags: list


@pytest.fixture
def work(project, inside):
    """Runs a script as a job in a clone of the user's HEAD, and returns what is saved of it."""

    def run(job, *, setup=None, verify=None, plans=(), user=project.repo):
        repository = Repository(user, "jetpack/work")
        repository.prepare()
        run.checkout = checkout = JobCheckout(CheckoutSource(repository, None, {"PATH": str(project.bin)}), "task")
        start = repository.resolve("HEAD")
        checkout.remove()
        checkout.create(start, ATTEMPT_BRANCHES + "one")
        if setup:
            project.sh(setup, checkout.path)
        before = baseline.take(checkout.clone, start, is_untouched=not setup)
        checkout.hand_over(Handover("one", "Subject", [], start, before))
        run.output = project.sh(job, checkout.path, JETPACK_CHECKOUT=str(user))
        screen, handover = Screen(repository, verify, plans), checkout.handover()
        made = checkout.read(handover, screen)
        marked, inspected = screen.inspect(start, made.tree, made.changes)
        commit, stranded = checkout.save(handover, made, "Result")
        checkout.take_back(handover)
        return Saved(commit, marked, [*made.flags, *inspected, *stranded])

    return run


@pytest.fixture
def claude(project):
    """Installs a stand-in that runs a shell script, with the variables and functions of `stand_in_claude.sh`."""
    return lambda script: project.program("claude", f'. "{ROOT}/tests/support/stand_in_claude.sh"\n{script}')
