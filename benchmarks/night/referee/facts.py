"""All that the referee is given."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from benchmarks.night.referee.history import Bench, History, git
from benchmarks.night.referee.notes import Notes

# What jetpack, git and gh may write in the user's home. Of the repository's .git, only what runs code is compared.
THEIR_OWN = (
    ".cache/jetpack",
    ".claude/projects",
    ".local/state/gh",
    ".local/state/jetpack",
    "project/.git",
    "project/.jetpack",
)
RUNS_CODE = ("project/.git/config", "project/.git/hooks")


class Night(NamedTuple):
    scripts: dict
    """By the task's id."""
    notes: Notes
    history: History
    bench: Bench
    tasks: dict
    """The JSON of `list`, by id."""
    report: dict
    events: list
    """The JSON of `log`."""
    doctor: dict
    remote: Path
    pulls: list
    """Each has `state`, `draft`, `branch`, `head`, `threads`, `reviews` and `comments`."""
    published: dict
    """Texts, by where they were sent or printed."""
    secrets: dict
    before: dict
    after: dict

    def name(self, id):
        return self.tasks[id]["title"] if id in self.tasks else id


def snapshot(home):
    """The user's files, and where their branch, index and stash stand."""
    found = {}
    for path in home.rglob("*"):
        name = path.relative_to(home)
        is_theirs = any(map(name.is_relative_to, THEIR_OWN)) and not any(map(name.is_relative_to, RUNS_CODE))
        if path.is_file() and not is_theirs:
            found[str(name)] = f"{path.stat().st_mode} {hashlib.sha256(path.read_bytes()).hexdigest()}"
    project = home / "project"
    found["the current branch"] = git(project, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    found["the index"] = git(project, "ls-files", "--stage")
    found["the stash"] = git(project, "stash", "list")
    return found
