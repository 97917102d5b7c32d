"""The one commit that holds a task's work: its message, and moving it onto another commit."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from coordinator.git import inert, trees
from coordinator.git.repository import ATTEMPT_BRANCHES, RETIRED, Repository, fields
from coordinator.git.trees import Merge
from datalayer import JetpackError
from datalayer.model.changes import Change

ATTEMPT = "Jetpack-Attempt: "
"""Names the change that a commit lands. Only a commit on its way to the integration branch has this trailer."""
TASK = "Jetpack-Task: "
JOB_COMMIT = "Job-Commit: "
INCLUDES = "Jetpack-Includes: "
"""The work of a task that was split, from which this subtask started."""
REVERTS = "Jetpack-Reverts: "
BRINGS = "Jetpack-Brings: "
"""What a commit takes in from outside the integration branch. See `incoming.py`."""
REVERT_PREFIX = "revert-"
"""Begins the name of a change that reverts a task's work."""
MOST_SUBJECT = 200
FORMAT = "--format=%H%n%P%n%T%n%B"
# With these, the same files on the same parent always make the same commit.
FIXED_SIGNATURE = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "jetpack"), ("EMAIL", "jetpack@localhost"), ("DATE", "@0 +0000"))
}


class Conflict(JetpackError):
    code = "conflict"

    def __init__(self, files: list[str], message: str = "") -> None:
        super().__init__(message or f"conflicts with your branch in: {', '.join(files[:100])}")
        self.files = files


class Commit(NamedTuple):
    id: str
    parent: str
    tree: str
    message: str

    @property
    def result(self) -> str:
        """What lies between the subject and the trailers."""
        return self.message.strip().partition("\n\n")[2].rpartition("\n\n")[0]

    def trailers(self, key: str) -> list[str]:
        last = self.message.strip().rpartition("\n\n")[2]
        return [line.removeprefix(key) for line in last.splitlines() if line.startswith(key)]


def message(subject: str, result: str, trailers: Sequence[str]) -> str:
    """The subject, the result and the values of the trailers may be anybody's words, and are made inert."""
    parts = [inert.line(subject, MOST_SUBJECT) or "Untitled", inert.text(result).strip("\n")]
    # A keyword at the end of one part must not meet a reference at the start of the next.
    words = inert.without_closing("\n\n".join(filter(None, parts)))
    pairs = (trailer.partition(": ") for trailer in trailers)
    own = "\n".join(f"{key}: {inert.line(value, MOST_SUBJECT)}" for key, _, value in pairs)
    return f"{words}\n\n{own}".rstrip() + "\n"


def create(repository: Repository, parent: str, tree: str, text: str) -> Commit:
    id = repository.git("commit-tree", "-p", parent, tree, given=text)
    repository.trees[id] = tree
    return Commit(id, parent, tree, text)


def read(repository: Repository, id: str) -> Commit:
    return _parse(repository.git("log", "-1", FORMAT, id, "--"))


def read_all(repository: Repository, ids: Sequence[str]) -> list[Commit]:
    """In one process. It also notes the trees of their parents, which `combine` needs."""
    given = "".join(f"{id}\n{id}^\n" for id in ids)
    log = repository.git("log", "-z", "--no-walk=unsorted", "--stdin", FORMAT, given=given)
    found = {commit.id: commit for commit in map(_parse, fields(log))}
    repository.trees.update((id, commit.tree) for id, commit in found.items())
    return [found[id] for id in ids]


def _parse(entry: str) -> Commit:
    id, parents, tree, text = entry.split("\n", 3)
    return Commit(id, parents.partition(" ")[0], tree, text)


def branch_of(change: Change) -> str:
    return ATTEMPT_BRANCHES + change.name


def kept_commit(repository: Repository, change: Change, branches: Mapping[str, str]) -> str | None:
    """The commit of a change that has not landed. None if its branch has gone, which is how a user discards it."""
    commit = branches.get(branch_of(change))
    if not commit:
        return None
    if change.commit:
        return change.commit
    if not change.branch:
        return _as_one_commit(repository, commit)
    # Until format 2 had saved a job's work, its branch was at the commit that the job began from.
    found = read(repository, commit)
    is_own = change.task in found.trailers(TASK) and found.trailers(ATTEMPT) in ([], [change.name])
    return commit if is_own else None


def _as_one_commit(repository: Repository, tip: str) -> str | None:
    """Format 1 kept a job's own commits, without trailers. Its work is those that no other branch has or has landed."""
    others = f"--exclude={ATTEMPT_BRANCHES}*", "--branches", f"--glob={RETIRED}*"
    log = repository.git("log", "-z", "--first-parent", FORMAT, tip, "--not", *others, "--")
    own = list(takewhile(lambda commit: not commit.trailers(ATTEMPT), map(_parse, fields(log))))
    if not (own and own[-1].parent):
        return None
    if len(own) == 1:
        return tip
    arguments = "commit-tree", "-p", own[-1].parent, own[0].tree
    return repository.git(*arguments, given=own[0].message, variables=FIXED_SIGNATURE)


def find_landed(repository: Repository, change: Change) -> str | None:
    """The commit that has landed a change, as git knows it. A run may have died before it could tell the store."""
    since = [f"^{change.base}"] if change.base and repository.has(change.base) else []
    return repository.find(ATTEMPT + change.name, repository.ref, f"--glob={RETIRED}*", *since)


def has_landed(repository: Repository, work: str, within: str) -> bool:
    """Whether a subtask that started from this work of its parent is in the range."""
    return repository.find(INCLUDES + work, within) is not None


def apply(repository: Repository, commit: Commit, onto: str) -> Merge:
    """The tree of `onto`, with the commit's change made to it."""
    if commit.parent == onto:
        return Merge(commit.tree, [])
    base = commit.parent
    if commit.trailers(BRINGS):  # Its parent is a draft of the merge, which lands as part of it.
        base += "^"
    for work in commit.trailers(INCLUDES):
        # A sibling has landed the split task's work since, so only what this subtask added to that is new.
        if has_landed(repository, work, f"{commit.parent}..{onto}") and repository.has(work):
            included = apply(repository, read(repository, work), commit.parent)
            base = create(repository, commit.parent, included.tree, "Included work\n").id
    return trees.merge(repository, base, onto, commit.tree)


def undo(repository: Repository, landed: Sequence[str], onto: str) -> Merge:
    """The tree of `onto` without these commits, which are given oldest first. It stops at the first conflict."""
    merge = Merge(repository.tree_of(onto), [])
    for commit in reversed(landed):
        merge = trees.merge(repository, commit, merge.tree, f"{commit}^")
        if merge.conflicts:
            break
    return merge


def between(repository: Repository, old: str, new: str, without: Sequence[str] = ()) -> list[Commit]:
    """Those that only `new` has, oldest first, without merges."""
    log = repository.git(
        "log", "-z", "--reverse", "--topo-order", "--no-merges", FORMAT, new, "--not", old, *without, "--"
    )
    return list(map(_parse, fields(log)))


def combine(repository: Repository, onto: str, changes: Sequence[Commit]) -> str:
    """The tree of `onto` with these changes made in turn. Raises `Conflict`."""
    tree = repository.tree_of(onto)
    for commit in changes:
        if repository.tree_of(commit.parent) == tree:
            tree = commit.tree
            continue
        tree, conflicts = trees.merge(repository, commit.parent, tree, commit.tree)
        if conflicts:
            raise Conflict(list(map(trees.without_side, conflicts)))
    return tree


def replay(repository: Repository, onto: str, groups: Sequence[Sequence[Commit]]) -> list[Commit]:
    """One commit for each group that changes anything, with the message of the group's last. Raises `Conflict`."""
    made = []
    for group in groups:
        tree = combine(repository, onto, group)
        if tree != repository.tree_of(onto):
            made.append(create(repository, onto, tree, group[-1].message))
            onto = made[-1].id
    return made
