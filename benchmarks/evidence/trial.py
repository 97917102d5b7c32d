"""Hands one change to a real `jetpack run`, in a scratch clone of a project, and says what became of it."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import JETPACK, environment
from coordinator import Coordinator
from coordinator.service.operations import Service

CHECK_SECONDS = 30
APPLY = 'git read-tree -u --reset "$WANTED"'
# A stand-in for an agent, whose reviews reject whatever they are asked about.
AGENT = f"""#!/bin/sh
[ "$*" != --version ] || exec echo 2.1.358
case $JETPACK_ROLE in review) said="VERDICT: REJECT";; *) {APPLY}; said=Done;; esac
echo '{{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0,"result":"'$said'"}}'
"""


class Outcome(NamedTuple):
    landed: bool
    status: str
    verdict: str | None
    detail: str
    flags: list[str]

    def __str__(self):
        return f"{self.status}, {self.verdict}: {self.detail} {self.flags or ''}"


class Project:
    def __init__(self, source, scratch, check):
        self.check = check
        self.folder = scratch / "project"
        self._scratch = scratch
        (scratch / "bin").mkdir()
        (scratch / "bin/claude").write_text(AGENT)
        (scratch / "bin/claude").chmod(0o755)
        (scratch / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
        kept = ("LANG", "TMPDIR", "GO", "NODE_PATH", "CARGO", "RUSTUP")
        self.environment = {name: value for name, value in environment().items() if name.startswith(kept)}
        self.environment.update(HOME=str(scratch), PATH=f"{scratch / 'bin'}:{os.environ['PATH']}")
        self.environment["JETPACK_SANDBOX"] = "off"
        subprocess.run(["git", "clone", "-q", "--shared", Path(source).resolve(), self.folder], check=True)
        self.head = self.git("rev-parse", "HEAD")

    def git(self, *arguments, inside=None):
        command = ["git", "-C", inside or self.folder, *arguments]
        return subprocess.check_output(command, env=self.environment, text=True).strip()

    def check_out(self, commit):
        self.git("checkout", "-qf", "--detach", commit)
        self.git("clean", "-qfdx")

    def files(self):
        return self.git("ls-files", "-z").split("\0")[:-1]

    def read(self, path):
        return (self.folder / path).read_text() if (self.folder / path).exists() else ""

    def write(self, files):
        for path, text in files.items():
            if text is None:
                (self.folder / path).unlink()
            else:
                (self.folder / path).parent.mkdir(exist_ok=True)
                (self.folder / path).write_text(text)

    def commit(self, parent, files):
        self.check_out(parent)
        self.write(files)
        self.git("add", "-Af")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def run_check(self, check=None):
        """Whether it passes on the files as they are, and what it prints. None if it hangs."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
        # A mutant may loop and fill the memory, and cached bytecode could hide one.
        command = ["sh", "-c", f"ulimit -d 2000000; export PYTHONDONTWRITEBYTECODE=1; {check or self.check}"]
        with subprocess.Popen(command, cwd=self.folder, env=self.environment, start_new_session=True, **streams) as it:
            try:
                output = it.communicate(timeout=CHECK_SECONDS)[0]
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(it.pid, signal.SIGKILL)
                return None, ""
        return it.returncode == 0, output

    def passes(self, commit, check=None):
        self.check_out(commit)
        return self.run_check(check)[0]

    def fresh_clone(self, base):
        clone = self._scratch / "trial"
        shutil.rmtree(clone, ignore_errors=True)
        self.git("clone", "-q", "--shared", "--no-checkout", ".", clone)
        self.git("checkout", "-q", "-B", "trial", base, inside=clone)
        return clone

    def jetpack(self, clone, *arguments, **variables):
        command = [JETPACK, *arguments]
        return subprocess.run(command, cwd=clone, env=self.environment | variables, capture_output=True, text=True)

    def attempt(self, base, commit, check=None, with_reviewer=False):
        clone = self.fresh_clone(base)
        store = clone / ".jetpack/jetpack.db"
        with Coordinator.open(store) as jetpack:
            task = jetpack.data.tasks.create("Make the change").id
        agent = ["--preset", "claude", "--no-audit"] if with_reviewer else ["--worktrees", "--", "sh", "-c", APPLY]
        run = self.jetpack(clone, "run", "--attempts", "1", "--verify", check or self.check, *agent, WANTED=commit)
        if run.returncode not in (0, 5):
            raise SystemExit(f"jetpack run failed on {commit}:\n{run.stdout}{run.stderr}")
        landed = self.git("rev-parse", "jetpack/work", inside=clone) != base
        with Service.open(store) as service:
            status = service.data.tasks.get(task).status
            if not service.changes(task):
                return Outcome(landed, status, None, "", [])
            change = service.changes(task)[-1]
            flags = [flag.kind for flag in service.flags_of(change)]
        return Outcome(landed, status, change.verdict and change.verdict.value, change.shown or "", flags)
