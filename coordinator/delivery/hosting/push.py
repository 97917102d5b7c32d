"""Pushes a delivered branch as the user would: with their hooks, and with a prompt if they are there."""

import re
import subprocess
import sys
import tempfile

from coordinator.delivery.errors import Overtaken
from coordinator.git.remote import NoAnswer, Remote, said_in
from coordinator.git.repository import GitError, Repository, environment
from coordinator.git.sources import HEADS, Source
from coordinator.github.errors import Offline

PUSH_SECONDS = 3600
"""The user's hooks may run all their tests."""


def push(repository: Repository, remote: str, branch: str, commit: str) -> None:
    """It only ever adds commits."""
    variables = environment() | {"LANGUAGE": "en"}
    if not (sys.stdin and sys.stdin.isatty()):
        variables["GIT_TERMINAL_PROMPT"] = "0"
    options = "-q", "--no-force", "--no-follow-tags"
    # A hook is told the local branch, and some look at its name.
    what = HEADS + branch if repository.resolve(HEADS + branch) == commit else commit
    command = ["git", "-c", f"remote.{remote}.mirror=false", "push", *options, "--", remote, f"{what}:{HEADS}{branch}"]
    try:
        Remote(repository, remote).push_large_files(commit)
        _run(command, repository, variables)
    except subprocess.TimeoutExpired:
        raise Offline(f"{branch} is made, but its push to {remote} did not end. Try again later") from None
    except NoAnswer as error:
        said = f"{branch} is made, but cannot be pushed to {remote}: {error}"
        if re.search(r"\((fetch first|non-fast-forward)\)|but expected", str(error)):
            raise Overtaken(said) from None
        if error.is_outage:
            raise Offline(said) from None
        raise GitError(said) from None
    # git does this itself only in a clone that is set to fetch every branch.
    repository.answer("update-ref", Source.on(remote, branch).ref, commit)


def _run(command: list[str], repository: Repository, variables: dict[str, str]) -> None:
    # The output goes to a file, since a shared ssh connection may outlive the command and hold a pipe open.
    with tempfile.TemporaryFile() as output:
        done = subprocess.run(
            command, cwd=repository.top, env=variables, input=b"", stdout=output, stderr=output, timeout=PUSH_SECONDS
        )
        if done.returncode:
            raise NoAnswer(said_in(output))
