"""What the integration branch has had, and what the project's tests say of any commit."""

import os
import re
import subprocess
from collections import defaultdict
from functools import cache
from typing import NamedTuple

BRANCH = "refs/heads/jetpack/work"
TESTS = ("tests", "check.sh", "Makefile", "GNUmakefile")
ADDED_SIGNATURE = re.compile(r"(?m)^\+# by (s\d+)$")


def run(folder, *command, given=None, check=True):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    options = {"capture_output": True, "text": True, "errors": "replace"}
    return subprocess.run(command, cwd=folder, env=environment, input=given, check=check, **options)


def git(folder, *arguments, given=None):
    return run(folder, "git", *arguments, given=given).stdout


class Commit(NamedTuple):
    id: str
    parents: list[str]
    task: str
    author: str
    message: str
    diff: str
    """From its first parent."""

    @property
    def is_revert(self):
        return self.message.startswith("Revert")

    @property
    def version(self):
        """The last session that has signed it."""
        return max(ADDED_SIGNATURE.findall(self.diff), key=lambda it: int(it[1:]), default=None)


class History:
    def __init__(self, repository):
        self.repository = repository
        self.tips = list(dict.fromkeys(git(repository, "log", "-g", "--format=%H", BRANCH).split()[::-1]))
        self.commits = self._read()
        """In the order of their landing. After a merged pull request, the branch starts again from the base."""
        self.work = defaultdict(list)
        self.reverts = defaultdict(list)
        """Both are by task."""
        for commit in self.commits:
            own = (self.reverts if commit.is_revert else self.work)[commit.task]
            if not any(self._is_copy(commit, earlier) for earlier in own):
                own.append(commit)

    def _is_copy(self, commit, earlier):
        """When the branch starts again, the work that is not merged yet is put on top."""
        if commit.message != earlier.message:
            return False
        return earlier.id not in git(self.repository, "rev-list", "--first-parent", commit.id)

    def _read(self):
        fields = "%x00%H%x01%P%x01%(trailers:key=Jetpack-Task,valueonly)%x01%an%x01%B%x01"
        options = "--stdin", "--first-parent", "--date-order", "--reverse", "-p", "-U0", f"--format={fields}"
        commits = []
        for entry in git(self.repository, "log", *options, given="\n".join(self.tips)).split("\0")[1:]:
            id, parents, task, author, message, diff = entry.split("\1")
            commits.append(Commit(id, parents.split(), task.strip(), author, message, diff))
        return commits


class Result(NamedTuple):
    passes: bool
    """By its exit status."""
    has_failure: bool
    count: int
    output: str


class Bench:
    """A scratch clone in which to run the tests."""

    def __init__(self, folder, *repositories):
        self._folder = folder
        git(folder, "init", "-q")
        objects = [git(it, "rev-parse", "--path-format=absolute", "--git-path", "objects") for it in repositories]
        (folder / ".git/objects/info/alternates").write_text("".join(objects))
        self._test_tree = cache(self._test_tree)
        self._entries = cache(self._entries)

    def git(self, *arguments):
        return git(self._folder, *arguments)

    def _entries(self, commit):
        return self.git("ls-tree", commit).splitlines(keepends=True)

    def test(self, code, tests=None):
        """With the code of one commit, and the tests of the same or another."""
        entries = [it for it in self._entries(code) if it.split()[-1] not in TESTS]
        entries += [it for it in self._entries(tests or code) if it.split()[-1] in TESTS]
        return self._test_tree("".join(sorted(entries)))

    def _test_tree(self, entries):
        done = self.run(git(self._folder, "mktree", given=entries).strip(), "make -s test")
        count = re.search(r"(?m)^# pass (\d+)", done.stdout)
        return Result(not done.returncode, "not ok" in done.stdout, int(count[1]) if count else 0, done.stdout)

    def run(self, tree, command):
        self.git("read-tree", "-u", "--reset", tree)
        return run(self._folder, "sh", "-c", command, check=False)
