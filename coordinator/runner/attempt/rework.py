"""Compares a new change with its task's earlier ones: what they were flagged for, and what was rejected."""

from collections.abc import Sequence

from coordinator.checkouts.job_checkout import Work
from coordinator.checkouts.screen import Screen
from coordinator.git import commits, trees
from coordinator.git.repository import Repository
from coordinator.service.operations import Service
from datalayer.model.changes import Change, Kind, State, on_branch, rejected_on_branch
from datalayer.model.flags import Flag

INSPECTED = ("check_changed", "tests_removed")
"""The kinds of flag that can be read from a diff."""
LASTING = ("left_out", "setup_changes_included", "conflict_unresolved", "not_reverted")
"""The kinds that hold for a file until a later job changes it."""


def flags(
    jetpack: Service,
    screen: Screen,
    earlier: Sequence[Change],
    change: Change,
    base: str,
    work: Work,
    inspected: Sequence[Flag],
) -> list[Flag]:
    """A task shows the flags of its latest change, so those must be true of all its work: what this change goes on
    from, and what the task has landed before. `inspected` are the flags for this change alone."""
    landed = [it for it in on_branch(earlier) if it.branch == change.branch]
    sources = [it for it in earlier if it.id == change.started_from]
    # A change that this one goes on from has itself taken over the flags of what had landed.
    if landed and not any(it.id > landed[-1].id for it in sources):
        failed_reverts = [it for it in earlier if it.kind is Kind.REVERT and it.id > landed[-1].id]
        sources += [landed[-1], *failed_reverts[-1:]]
    stored = [flag for source in sources for flag in jetpack.flags_of(source)]
    found = list(inspected)
    if landed:
        whole = _inspect_whole(screen, landed, base, work.tree)
        found = whole if whole is not None else [*found, *(flag for flag in stored if flag.kind in INSPECTED)]
    for flag in stored:
        paths = tuple(path for path in flag.paths if path not in work.touched)
        if flag.kind in LASTING and (paths or not flag.paths) and not set(paths) & set(work.unresolved):
            found.append(flag._replace(paths=paths))
    return [flag for flag in dict.fromkeys(found) if flag not in work.flags]


def _inspect_whole(screen: Screen, landed: Sequence[Change], base: str, tree: str) -> list[Flag] | None:
    """None if the task's landed commits cannot be told apart from what others have done since."""
    repository = screen.repository
    landed_as = [str(change.landed_as) for change in landed]
    if not all(map(repository.has, landed_as)):
        return None
    without, conflicts = commits.undo(repository, landed_as, base)
    if conflicts:
        return None
    return screen.inspect(without, tree, trees.diff(repository, without, tree)).flags


def is_unchanged(repository: Repository, earlier: Sequence[Change], base: str, tree: str) -> bool:
    """Whether a rejected change, made again on `base`, would give this very tree."""
    is_empty = tree == repository.tree_of(base)
    rejected = [change for change in earlier if change.state is State.REJECTED and change.kind is Kind.WORK]
    if is_empty:
        handed_in_empty = [it for it in rejected if (it.result or it.landed_at) and not (it.has_files and it.commit)]
        return bool(rejected_on_branch(earlier) or handed_in_empty)
    branches = repository.kept_branches(rejected[0].task) if rejected else {}
    versions = []
    for change in rejected:
        commit = change.landed_as or change.commit or commits.kept_commit(repository, change, branches)
        if change.has_files and commit and repository.has(commit):
            versions.append((change, commits.read(repository, commit)))
    if any(commits.apply(repository, commit, base) == (tree, []) for _, commit in versions):
        return True
    reverted = [commit for change, commit in versions if change.reverted]
    try:
        return len(reverted) > 1 and commits.combine(repository, base, reverted) == tree
    except commits.Conflict:
        return False
