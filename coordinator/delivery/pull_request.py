"""Pushes a branch and opens its pull request, with the user's own git settings, hooks and `gh`."""

import re
import shutil
import subprocess
from typing import NamedTuple, Self

from coordinator.git.repository import GitError, Repository, environment
from coordinator.secrets.masking import mask
from datalayer import Invalid


class Target(NamedTuple):
    repository: Repository
    remote: str
    base: str

    @classmethod
    def of(cls, repository: Repository) -> Self:
        """Raises `Invalid` if a pull request cannot be opened, so that is known before anything is made."""
        if not shutil.which("gh"):
            raise Invalid("--pr needs GitHub's gh. Install it, or leave --pr out and push the branch yourself")
        current = repository.answer("symbolic-ref", "-q", "HEAD")
        if not current:
            raise Invalid("--pr needs a branch to merge into. Switch to one")
        current = current.removeprefix("refs/heads/")
        remotes = repository.git("remote").split()
        keys = f"branch.{current}.pushRemote", "remote.pushDefault", f"branch.{current}.remote"
        choices = [*(repository.answer("config", key) for key in keys), "origin"]
        if len(remotes) == 1:
            choices += remotes
        remote = next((name for name in choices if name in remotes), None)
        if not remote:
            raise Invalid("--pr needs a remote to push to. Add one with: git remote add origin URL")
        return cls(repository, remote, current)

    def open(self, branch: str, title: str, body: str, replaces: str | None) -> str:
        """Returns its address. `replaces` is an earlier delivery, which is all that the push may overwrite."""
        ref = f"refs/heads/{branch}"
        pushed = self._run(["git", "push", "-q", "--", self.remote, f"{ref}:{ref}"])
        if pushed.returncode and replaces:
            pushed = self._run(
                ["git", "push", "-q", f"--force-with-lease={ref}:{replaces}", "--", self.remote, f"{ref}:{ref}"]
            )
        if pushed.returncode:
            raise GitError(f"{branch} is made, but cannot be pushed to {self.remote}: {_said(pushed)}")
        options = ["--head", branch, "--base", self.base, "--title", title, "--body-file", "-"]
        opened = self._run(["gh", "pr", "create", *options], body)
        output = opened.stdout
        if opened.returncode:  # If the branch has a pull request already, gh fails and names that.
            output = opened.stderr if "already exists" in opened.stderr else ""
        urls: list[str] = re.findall(r"https?://\S+", output)
        if opened.returncode and not urls:
            raise GitError(f"{branch} is pushed, but gh cannot open its pull request: {_said(opened)}")
        return urls[-1] if urls else output.strip()

    def _run(self, command: list[str], given: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            command,
            cwd=self.repository.top,
            env=environment(),
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def _said(done: "subprocess.CompletedProcess[str]") -> str:
    return " ".join(mask(done.stderr or done.stdout).split())[-500:]
