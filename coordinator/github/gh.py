"""The one way to call GitHub's `gh`: it never prompts, has a time limit, and its failures say what kind they are."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from coordinator.git import inert
from coordinator.git.repository import environment
from coordinator.github import answers
from coordinator.github.answers import Answer
from coordinator.github.errors import GhError, NoGh, NotGitHub, NotLoggedIn, Offline, RateLimited, Unavailable

TIME_LIMIT = 120.0
NOT_LOGGED_IN_STATUS = 4
QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}
# These would put colours, a pager or a trace of each request into what gh prints.
NOISY = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
LOGIN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
ADDRESS = re.compile(r"https?://([^/]+)/([^/]+)/([^/]+)")
NO_LOGIN = "gh is not logged in. Run: gh auth login"
WRITING = ("admin", "maintain", "write")


# The first whose pattern is in gh's error decides.
FAILURES: tuple[tuple[str, type[GhError], str], ...] = (
    (
        r"none of the git remotes|no git remotes|not a git repository",
        NotGitHub,
        "gh finds no remote of this repository on GitHub. For a host of your own, run: gh auth login --hostname HOST",
    ),
    (
        r"rate limit|HTTP 429|submitted too quickly|abuse detection",
        RateLimited,
        "GitHub's rate limit is reached. Try again later",
    ),
    (r"HTTP 401|Bad credentials|gh auth login", NotLoggedIn, NO_LOGIN),
    (
        r"error connecting to|dial (tcp|unix)|connection (refused|reset)|no such host|network is unreachable"
        r"|i/o timeout|handshake timeout|deadline exceeded|\bEOF\b|stream error|HTTP 5\d\d|status code: 5\d\d"
        r"|Something went wrong while executing",
        Offline,
        "GitHub cannot be reached. Try again later",
    ),
)


class Repo(NamedTuple):
    host: str
    owner: str
    name: str

    @classmethod
    def at(cls, url: str) -> "Repo":
        """From the address of a repository, or of a pull request or an issue in it."""
        found = ADDRESS.match(url)
        if not found:
            raise GhError(f"gh gave {inert.visible(url)!r:.200} as the address of a repository")
        return cls(*found.groups())

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"


class Gh:
    """With a `repo`, calls go to its host. Commands such as `pr view` still need `-R` and its `full_name`."""

    def __init__(self, folder: Path, time_limit: float = TIME_LIMIT, held_open: Sequence[int] = ()) -> None:
        """gh inherits the descriptors in `held_open`, so their locks last as long as it does if jetpack is killed."""
        program = shutil.which("gh")
        if not program:
            raise NoGh("GitHub's gh is not installed. Get it from https://cli.github.com, and run: gh auth login")
        self._program = os.path.abspath(program)
        self._folder = folder
        self._time_limit = time_limit
        self._held_open = held_open
        self._writers: dict[tuple[Repo, str], bool | None] = {}

    def run(self, *arguments: str, repo: Repo | None = None, given: str = "", last_bytes: int | None = None) -> str:
        """What gh prints, or only its end. `given` is its input."""
        variables = {name: value for name, value in environment().items() if name not in NOISY} | QUIET
        if repo:
            variables["GH_HOST"] = repo.host
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    [self._program, *arguments],
                    cwd=self._folder,
                    env=variables,
                    input=given.encode(errors="replace"),
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=self._time_limit,
                    pass_fds=self._held_open,
                    start_new_session=True,  # With no terminal, nothing that gh starts can ask a question either.
                )
            except subprocess.TimeoutExpired:
                raise Offline(f"GitHub did not answer within {self._time_limit:g} seconds. Try again later") from None
            except OSError as error:
                raise GhError(f"gh cannot be started: {error.strerror}") from None
            if done.returncode:
                raise _failure(arguments, done.returncode, done.stderr.decode(errors="replace"))
            size = output.seek(0, os.SEEK_END)
            output.seek(0 if last_bytes is None else max(0, size - last_bytes))
            return output.read().decode(errors="replace")

    def ask(self, *arguments: str, repo: Repo | None = None) -> Answer:
        return answers.parse(self.run(*arguments, repo=repo))[0]

    def pages(self, *arguments: str, repo: Repo) -> list[Answer]:
        """Each page of `gh api --paginate`. A new gh joins the pages of a list into one, and an old one does not."""
        return answers.parse(self.run("api", "--paginate", *arguments, repo=repo))

    def repo(self, address: str | None = None) -> Repo:
        """The repository at a remote's address, or else the one that gh chooses here. It proves the login too."""
        which = [address] if address else []
        return Repo.at(self.ask("repo", "view", *which, "--json", "url")["url"].word)

    def can_write(self, repo: Repo, login: str | None) -> bool:
        """False also where GitHub will not say."""
        return bool(self.permission(repo, login))

    def permission(self, repo: Repo, login: str | None) -> bool | None:
        """Whether they may write, or None if GitHub will not say. The answer is kept for as long as this object is."""
        if not login or not re.fullmatch(r"[\w-]+", login, re.ASCII):
            return False  # A deleted account, or an app.
        if (repo, login) not in self._writers:
            self._writers[repo, login] = self._ask_permission(repo, login)
        return self._writers[repo, login]

    def _ask_permission(self, repo: Repo, login: str) -> bool | None:
        try:
            answer = self.ask("api", f"repos/{repo.full_name}/collaborators/{login}/permission", repo=repo)
        except GhError as error:
            if isinstance(error, Unavailable) or not re.search("HTTP 40[34]", error.said):
                raise
            # GitHub tells only those who can write themselves. Anybody can see who owns the repository.
            return True if login.lower() == repo.owner.lower() else None
        return answer.get("permission").text in WRITING


def without_login(variables: Mapping[str, str], granted: Collection[str] = ()) -> dict[str, str]:
    """For what runs agents' code. A sandbox hides these too, but there may be none."""
    return {name: value for name, value in variables.items() if name not in LOGIN_VARIABLES or name in granted}


def _failure(arguments: tuple[str, ...], status: int, errors: str) -> GhError:
    said = " ".join(inert.visible(errors).split())[-500:]
    for pattern, kind, message in FAILURES:
        if re.search(pattern, said, re.IGNORECASE):
            return kind(f"{message} (gh said: {said})" if issubclass(kind, Unavailable) else message, said)
    if status == NOT_LOGGED_IN_STATUS:
        return NotLoggedIn(NO_LOGIN, said)
    return GhError(f"gh {' '.join(arguments[:2])} failed: {said or f'exit {status}'}", said)
