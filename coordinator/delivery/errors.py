"""Why there is no delivery."""

from collections.abc import Sequence

from coordinator.git.repository import GitError
from datalayer import Invalid, JetpackError


class CheckFailed(JetpackError):
    code = "check_failed"


class NothingToDeliver(Invalid):
    pass


class Overtaken(GitError):
    """Somebody has pushed to the branch since it was fetched."""


class NeedsAgents(JetpackError):
    """The base, or what others added to the delivered branch, cannot come in until these tasks have landed."""

    code = "conflict"

    def __init__(self, message: str, tasks: Sequence[str]) -> None:
        super().__init__(message)
        self.tasks = list(tasks)
