"""The one commit that holds a task's work: its message, and moving it onto another commit."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from coordinator.git import inert, trees
from coordinator.git.repository import ATTEMPT_BRANCHES, RETIRED, Repository, fields
from coordinator.git.trees import Merge
from datalayer import JetpackError
from datalayer.model.changes import NO_OUTPUT, Change

ANY_TRAILER = "Jetpack-"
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
MOST_SUBJECT, MOST_REWORKS = 200, 3
SENT_BACK = "Then, after it was sent back:"
FORMAT = "--format=%H%n%P%n%T%n%an <%ae> %at%n%ai%n%B"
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
    author: str = ""
    """As git stores it: a name, an address in angle brackets, seconds and a time zone."""

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]

    @property
    def result(self) -> str:
        """What lies between the subject and the trailers."""
        return self.message.strip().partition("\n\n")[2].rpartition("\n\n")[0]

    def trailers(self, key: str) -> list[str]:
        last = self.message.strip().rpartition("\n\n")[2]
        return [line.removeprefix(key) for line in last.splitlines() if line.startswith(key)]


def message(subject: str, result: str, trailers: Sequence[str]) -> str:
    """The subject, the result and the subjects of a job's commits may be anybody's words, and are made inert."""
    parts = [inert.line(subject, MOST_SUBJECT) or "Untitled", inert.text(result).strip("\n")]
    # A keyword at the end of one part must not meet a reference at the start of the next.
    words = inert.without_references("\n\n".join(filter(None, parts)))
    own = "\n".join(map(_inert_trailer, trailers))
    return f"{words}\n\n{own}".rstrip() + "\n"


def _inert_trailer(trailer: str) -> str:
    if trailer.startswith(JOB_COMMIT):
        return JOB_COMMIT + inert.line(trailer.removeprefix(JOB_COMMIT), MOST_SUBJECT)
    return trailer


def as_a_whole(results: Sequence[str]) -> str:
    """One text from the results of a task's rounds, oldest first. A later one often tells only what it mended."""
    rounds = (part.strip("\n") for result in results for part in result.split(SENT_BACK))
    told = list(dict.fromkeys(part for part in rounds if part.strip() not in ("", NO_OUTPUT)))
    if not told:
        return results[-1] if results else ""
    return f"\n\n{SENT_BACK}\n".join([told[0], *told[1:][-MOST_REWORKS:]])


def results_up_to(own: Sequence[Change], change: Change | None) -> list[str]:
    """Those of a change and of the changes that it went on from, oldest first. `own` are all its task's."""
    by_id = {it.id: it for it in own}
    results = []
    while change:
        if change.result:
            results.append(change.result)
        change = by_id.get(change.started_from or 0)
    return results[::-1]


def person_of(author: str) -> str:
    """The name and the address, without the time."""
    return "".join(author.rpartition(">")[:2])


def author_variables(author: str) -> dict[str, str]:
    """What makes git keep an author. It takes none without a name."""
    name, _, rest = author.partition("<")
    address, _, time = rest.partition("> ")
    if not name.strip():
        return {}
    return {"GIT_AUTHOR_NAME": name.strip(), "GIT_AUTHOR_EMAIL": address, "GIT_AUTHOR_DATE": f"@{time}"}


def create(repository: Repository, parent: str, tree: str, text: str, author: str = "") -> Commit:
    id = repository.git("commit-tree", "-p", parent, tree, given=text, variables=author_variables(author))
    repository.note_commit(id, tree, [parent])
    return Commit(id, parent, tree, text, author)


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
    id, parents, tree, author, date, text = entry.split("\n", 5)
    zone = date.rpartition(" ")[2]
    return Commit(id, parents.partition(" ")[0], tree, text, f"{author} {zone}" if zone else "")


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


def history(repository: Repository, tip: str, without: Sequence[str]) -> tuple[list[Commit], list[Commit]]:
    """The commits that only `tip` has, oldest first: those that are no merges, and then the merges."""
    log = repository.git("log", "-z", "--reverse", "--topo-order", FORMAT, tip, "--not", *without, "--")
    plain: list[Commit] = []
    merges: list[Commit] = []
    for entry in fields(log):
        commit = _parse(entry)
        repository.trees[commit.id] = commit.tree
        parents = entry.split("\n", 2)[1].split()
        if len(parents) > 1:
            merges.append(commit)
        else:
            plain.append(commit)
    return plain, merges


def listed(repository: Repository, heads: Collection[str], without: Collection[str]) -> list[str]:
    """A line to show the user for each commit that only `heads` have."""
    log = repository.git("log", "--no-merges", "--format=%h %s", *heads, "--not", *without, "--")
    return [inert.line(line, 80) for line in log.split("\n") if line]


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
