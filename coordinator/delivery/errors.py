"""Why there is no delivery."""

from coordinator.git.repository import GitError
from datalayer import Invalid, JetpackError


class CheckFailed(JetpackError):
    code = "check_failed"


class NothingToDeliver(Invalid):
    pass


class Overtaken(GitError):
    """Somebody else has changed a branch or opened its pull request meanwhile, so the delivery must start again."""


class NeedsAgents(JetpackError):
    """The base, or what others added to the delivered branch, cannot come in until a task has landed."""

    code = "conflict"
