"""What becomes of a change that adds a secret. It goes back to its agent once, and then it is for a person."""

from collections.abc import Sequence

from coordinator.git import added_secrets, trees
from coordinator.git.added_secrets import Secret
from coordinator.git.repository import Repository
from coordinator.service.operations import Service
from datalayer import Task
from datalayer.model.changes import Change, State
from datalayer.model.flags import Flag, flags_for

KIND = "secret"
FOR_AGENT = """It adds what looks like a secret, so it cannot land:

{}

Take each value out, and have the code read it from the environment. If it is made up, and a test needs it in just that
form, leave it and say so in your result. A person will then decide."""
FOR_PERSON = """It adds what looks like a secret. Approve it only if the value is made up, or may be published:

{}"""


def flags(secrets: Sequence[Secret]) -> list[Flag]:
    return flags_for(KIND, "this looks like a secret", list(dict.fromkeys(secret.place for secret in secrets)))


def for_agent(secrets: Sequence[Secret]) -> str:
    return FOR_AGENT.format(_listed(secrets))


def for_person(secrets: Sequence[Secret]) -> str:
    return FOR_PERSON.format(_listed(secrets))


def _listed(secrets: Sequence[Secret]) -> str:
    return "\n".join(f"- {secret.description}" for secret in secrets)


def is_for_person(
    jetpack: Service, repository: Repository, task: Task, earlier: Sequence[Change], secrets: Sequence[Secret]
) -> bool:
    """Whether the agent has handed these values in before, or has no attempt left in which to take them out."""
    if task.max_attempts is not None and task.max_attempts - task.attempts <= 1:
        return True
    handed_in = [str(it.commit) for it in earlier if it.result is not None and _is_flagged(jetpack, it)]
    commits = list(filter(repository.has, handed_in))
    return all(any(added_secrets.is_in(repository, commit, secret) for commit in commits) for secret in secrets)


def from_earlier_release(repository: Repository, change: Change, commit: str) -> list[Secret]:
    """Formats 1 and 2 looked for none. Their changes are the only ones with files and no size."""
    if change.size:
        return []
    return added_secrets.find(repository, f"{commit}^", trees.diff(repository, f"{commit}^", commit))


def awaits_approval(jetpack: Service, change: Change) -> bool:
    return change.state is not State.APPROVED and _is_flagged(jetpack, change)


def _is_flagged(jetpack: Service, change: Change) -> bool:
    return any(flag.kind == KIND for flag in jetpack.flags_of(change))
