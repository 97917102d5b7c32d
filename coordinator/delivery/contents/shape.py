"""The commits of a delivery: a merge of each branch that it goes on from, and then one for each task.

The files that it ends with are those of the integration branch, less the work that is left out. So whatever was
resolved or mended there is delivered. The commits only tell how the files came to be so.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coordinator.delivery.contents.selection import Selection
from coordinator.delivery.writing import messages
from coordinator.delivery.writing.messages import Draft
from coordinator.git import commits, incoming, merged, replay, trees
from coordinator.git.commits import Commit
from coordinator.git.replay import Step
from coordinator.git.repository import Repository
from datalayer.model.flags import named


class Piece(NamedTuple):
    owner: str
    """A task, or the id of a person's commit."""
    landed: list[Commit]
    tree: str


class Shape(NamedTuple):
    onto: str
    """The commit that the delivery goes on from."""
    merges: list[Draft]
    pieces: list[Piece]
    end: str
    """The tree after the merges and the pieces."""
    tree: str
    """The tree to deliver, which also has what was mended in merges."""


class _Goal(NamedTuple):
    tree: str
    """That of the integration branch, with the work that is left out undone."""
    unknown: set[str]
    """The files in which that work cannot be undone, since later work builds on it."""


def shape(repository: Repository, heads: Mapping[str, str], tip: str, selection: Selection) -> Shape:
    """`heads` are the commits to go on from, with their names. Raises `Conflict`."""
    undone = replay.replay(repository, tip, [Step(it.id, it.parent) for it in reversed(selection.left_out)])
    tree = undone.trees[-1] if undone.trees else repository.tree_of(tip)
    goal = _Goal(tree, set(undone.conflicts))
    merged_heads, merges = _merge_heads(repository, heads, goal, [Step(it.parent, it.id) for _, it in selection.new])
    pieces = _pieces(repository, merged_heads, selection.new, goal)
    end = pieces[-1].tree if pieces else repository.tree_of(merged_heads)
    if selection.left_out:
        # Undoing work may undo too much, as when the base has made the same change. So the pieces decide, and only
        # the files that were mended in a merge are taken from the tree with that work undone.
        paths = _mended(repository, selection.merges) - goal.unknown
        mended = {it.path: it.new for it in trees.diff(repository, end, tree) if it.path in paths} if paths else {}
        tree = replay.edit(repository, end, mended)
    return Shape(next(iter(heads)), merges, pieces, end, tree)


def _mended(repository: Repository, merges: Sequence[Commit]) -> set[str]:
    added = [commit for commit in merges if incoming.added_by(commit)]
    paths = set(merged.edited_in(repository, [commit for commit in merges if commit not in added]))
    return paths.union(change.path for it in added for change in trees.diff(repository, it.parent, it.id))


def _merge_heads(
    repository: Repository, heads: Mapping[str, str], goal: _Goal, later: Sequence[Step]
) -> tuple[str, list[Draft]]:
    """The integration branch has resolved any conflict already, so the file is taken from there."""
    onto, *others = heads
    drafts = []
    for head in others:
        tree, conflicts = trees.merge_commits(repository, onto, head)
        if conflicts:
            _require_known(repository, list(map(trees.without_side, conflicts)), goal)
            paths = {*conflicts, *map(trees.without_side, conflicts)} - {"."}
            tree = replay.edit(repository, tree, replay.before(repository, later, goal.tree, paths))
        drafts.append(messages.of_own(f"Merge {heads[head]}", tree, merges=[head]))
        onto = repository.git("commit-tree", "-p", onto, "-p", head, "-m", "Merge", tree)
        repository.trees[onto] = tree
    return onto, drafts


def _require_known(repository: Repository, conflicts: Sequence[str], goal: _Goal) -> None:
    if files := sorted(goal.unknown.intersection(conflicts)):
        raise commits.Conflict(
            files,
            f"the work conflicts with, or builds on, work that is left out, in: {named(files)}. No branch was made. "
            f"Finish that work, or deliver it too, or merge by hand: git merge {repository.branch}",
        )


def _pieces(repository: Repository, onto: str, new: Sequence[tuple[str, Commit]], goal: _Goal) -> list[Piece]:
    """A task that was done twice becomes one commit, where it first landed or else where it last did."""
    as_landed, conflicts = _replay(repository, onto, [(owner, [commit]) for owner, commit in new], goal)
    _require_known(repository, conflicts, goal)
    by_owner: dict[str, list[Commit]] = {}
    for owner, commit in new:
        by_owner.setdefault(owner, []).append(commit)
    if len(by_owner) == len(new) or not as_landed:
        return as_landed
    last = {owner: position for position, (owner, _) in enumerate(new)}
    for order in (list(by_owner), sorted(by_owner, key=lambda owner: last[owner])):
        folded, more = _replay(repository, onto, [(owner, by_owner[owner]) for owner in order], goal)
        if folded and set(more) <= set(conflicts) and folded[-1].tree == as_landed[-1].tree:
            return folded
    return as_landed


def _replay(
    repository: Repository, onto: str, groups: Sequence[tuple[str, list[Commit]]], goal: _Goal
) -> tuple[list[Piece], list[str]]:
    """A group that changes nothing makes no piece."""
    steps = [Step(commit.parent, commit.id) for _, group in groups for commit in group]
    replayed = replay.replay(repository, onto, steps, goal.tree)
    pieces = []
    before = repository.tree_of(onto)
    position = -1
    for owner, group in groups:
        position += len(group)
        if replayed.trees[position] != before:
            before = replayed.trees[position]
            pieces.append(Piece(owner, group, before))
    return pieces, replayed.conflicts
