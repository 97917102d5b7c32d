"""A user's machine, on which a released jetpack is installed and later replaced by this one."""

import json
import signal
import subprocess
import sysconfig
import time
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import sandboxes

ROOT = Path(__file__).parents[2]
COMMITS = {"0.1.0": "0cbf9c0", "0.2.0": "a66a1c8"}
PATIENCE_SECONDS = 240


def source(release, folder):
    """The files of a release, from this repository's history."""
    folder = folder / f"jetpack-{release}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", COMMITS[release]], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"Left out: release {release}, since this clone lacks its commit")
        folder.mkdir()
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Machine:
    """It has a scratch home, and every setting of jetpack has its default."""

    def __init__(self, folder):
        if not sandboxes.working():
            pytest.skip("Left out: an upgrade, since this machine has no sandbox")
        self.home = folder / "home"
        self.repo = self.home / "shop"
        self.bin = self.home / "venv/bin"
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self._started = []
        self.repo.mkdir(parents=True)
        venv.create(self.bin.parent, symlinks=True)
        self.program("jetpack", "import sys\nfrom coordinator.cli import main\nsys.exit(main())", self.bin / "python")
        self.program("systemd-inhibit", 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"')
        (self.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
        self.git("init", "-q", "-b", "main")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                self.kill(process)

    def install(self, code):
        """As pip does, this leaves the command where it is. The dependencies are those of the tests."""
        [packages] = self.bin.parent.glob("lib/python*/site-packages")
        (packages / "jetpack.pth").write_text(f"{code}\n{sysconfig.get_path('purelib')}\n")

    def program(self, name, text, interpreter="/bin/sh"):
        (self.bin / name).write_text(f"#!{interpreter}\n{text}\n")
        (self.bin / name).chmod(0o755)

    def commit(self, files):
        for name, text in files.items():
            (self.repo / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-q", "-m", "By Ada")

    def call(self, *command, code=0, given=""):
        """With `code` None, any exit status will do."""
        done = subprocess.run(
            command, cwd=self.repo, env=self.env, input=given, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
        print("$", *command)  # pytest shows this after a failure.
        print(done.stdout[:300] if done.stdout.startswith(("{", "[")) else done.stdout, done.stderr)
        assert code in (None, done.returncode)
        return done

    def git(self, *arguments):
        return self.call("git", *arguments).stdout.strip()

    def jetpack(self, command, *arguments, code=0):
        """Returns its JSON."""
        return json.loads(self.call("jetpack", command, "--json", *arguments, code=code).stdout)

    def start(self, *command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self._started.append(subprocess.Popen(command, cwd=self.repo, env=self.env, **streams))
        return self._started[-1]

    def kill(self, process):
        """With all that it has started, as a power cut would."""
        process.send_signal(signal.SIGSTOP)
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.kill()
        process.wait()
