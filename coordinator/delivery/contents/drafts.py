"""Gives each commit of a delivery's shape its words, and puts the plans' ticks into the last."""

from typing import NamedTuple

from coordinator.delivery.contents.scope import Stored
from coordinator.delivery.contents.shape import Piece, Shape
from coordinator.delivery.writing import messages
from coordinator.delivery.writing.messages import Draft
from coordinator.git import commits, incoming, replay, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import Repository


class Words(NamedTuple):
    stored: Stored
    merges: list[Commit]
    """Those of the integration branch."""
    base: str
    squashed_as: str | None
    """The subject of the one commit that is to hold all the work."""


def of(repository: Repository, shaped: Shape, words: Words, plan_files: replay.Edits) -> list[Draft]:
    drafts = [_of_piece(piece, words.stored) for piece in shaped.pieces]
    is_mended = any(it.path not in plan_files for it in trees.diff(repository, shaped.end, shaped.tree))
    if words.squashed_as and drafts:
        drafts = [messages.of_squash(words.squashed_as, [piece.landed for piece in shaped.pieces], shaped.tree)]
    elif is_mended and (drafts or not shaped.merges):  # A merge that comes last takes the mending itself.
        drafts.append(_mending(words, shaped.tree))
    drafts = [*shaped.merges, *drafts]
    tree = replay.edit(repository, shaped.tree, plan_files)
    if drafts:
        return [*drafts[:-1], drafts[-1]._replace(tree=tree)]
    return [] if tree == shaped.end else [messages.of_own("Update the plan", tree)]


def _of_piece(piece: Piece, stored: Stored) -> Draft:
    if added := incoming.added_by(piece.landed[0]):
        return messages.of_own(f"Keep what was added to {added.name}", piece.tree)
    task = stored.items.get(piece.owner)
    return messages.of_work(piece.landed, piece.tree, task.title if task else None)


def _mending(words: Words, tree: str) -> Draft:
    """For what was changed in a merge, beyond what the commits of tasks have taken over."""
    by_agents = [commit for commit in words.merges if commit.trailers(commits.ATTEMPT)]
    by_people = [commit for commit in words.merges if not incoming.brought_by(commit)]
    if by_people or not by_agents:
        return messages.of_own(
            f"Adapt the work to {words.base}", tree, author=by_people[-1].author if by_people else ""
        )
    brought = incoming.brought_by(by_agents[-1])
    return messages.of_work(by_agents[-1:], tree, f"Adapt the work to {brought.name if brought else words.base}")
