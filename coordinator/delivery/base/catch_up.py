"""Brings an integration branch up to date with its base, and with what others have added to its deliveries."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from coordinator.delivery.base.merge_tasks import MergeTasks
from coordinator.delivery.check import Check
from coordinator.delivery.errors import Overtaken
from coordinator.delivery.hosting import branches
from coordinator.delivery.hosting.branches import Branch
from coordinator.git import commits, incoming, merged, replay, sources, trees
from coordinator.git.commits import Commit
from coordinator.git.merged import Own
from coordinator.git.replay import NewCommit
from coordinator.git.repository import BranchUnusable, Repository
from coordinator.git.sources import Source
from datalayer import JetpackError
from datalayer.model.flags import named
from datalayer.registries.deliveries import Incoming


class CatchUp:
    """What merges cleanly and passes the check lands at once. Anything else becomes a task, and the rest waits."""

    def __init__(
        self, repository: Repository, check: Check | None, tasks: MergeTasks, say: Callable[[str], None]
    ) -> None:
        self._repository = repository
        self._check = check
        self._tasks = tasks
        self._say = say
        self.tip = repository.tip()
        """With all that has come in. The branch itself stays behind if it cannot be moved, as when checked out."""
        self.task: str | None = None
        """The one that must land before more can come in."""
        self.why = ""
        self.obstacle: JetpackError | None = None
        """Why the branch itself lacks what others have added to a delivery. Nothing may be delivered then: their
        commits would count as taken in, and the next delivery would undo them."""

    def bring_base(self, tips: Mapping[Source, str]) -> None:
        repository = self._repository
        heads = sources.independent(repository, tips.values())
        undone = self._undone(list(tips), heads)
        # When the branch starts again from a head, it loses the heads that it had merged. So those come twice.
        for head in [*heads, *heads[:-1]]:
            if self.task or (repository.is_ancestor(head, self.tip) and not undone):
                continue
            name = next(source.name for source, commit in tips.items() if commit == head)
            self._bring_head(Incoming(name, head, undone), [head, *(it for it in heads if it != head)])
            undone = ()
        if not self.task:
            self._tasks.drop_for_base()

    def bring_added(self, branch: Branch, bases: Sequence[str], *, is_wanted: bool) -> None:
        """Unless it `is_wanted`, a delivered branch whose work the integration branch does not have is left alone."""
        for name in branch.kept:
            added = branches.added_to(self._repository, branch, name, bases, self.tip)
            if self.task or (added and not added.since and not is_wanted):
                continue
            if added:
                self._merge(added)
            if not (self.task or self.obstacle):
                self._tasks.drop_for([name], f"{name} has come in")

    def _undone(self, followed: Sequence[Source], heads: Sequence[str]) -> tuple[str, ...]:
        """The commits of the base that the branch has taken in, and that were amended, rebased or reset since."""
        repository = self._repository
        forks = {repository.answer("merge-base", "--fork-point", source.ref, self.tip) for source in followed}
        undone = []
        shared = [repository.merge_base(head, self.tip) for head in heads]
        for fork in sorted(filter(None, forks.difference(heads, shared))):
            gone = {commit.id: commit for commit in commits.history(repository, fork, heads)[0]}
            # If the user has merged work and then taken that back, the work is still to be delivered.
            if not gone or any(commit.trailers(commits.ATTEMPT) for commit in gone.values()):
                continue
            if any(commit.id in gone for commit in merged.own(repository, heads, self.tip).commits):
                undone.append(fork)
        return tuple(undone)

    def _bring_head(self, base: Incoming, heads: Sequence[str]) -> None:
        """A base that has some of the work already, or has taken commits back, is started from again if possible."""
        repository = self._repository
        if repository.is_ancestor(self.tip, base.commit):
            self._move(base.commit, base)
            return
        ours = merged.own(repository, [*heads, *base.since], self.tip)
        rest = merged.lacking(repository, heads, self.tip, ours)
        if rest.commits == ours.commits and not base.since:
            parts = [merged.delivered_part(repository, base.commit, other) for other in heads[1:]]
            self._merge(base._replace(since=tuple(filter(None, parts))))
            return
        new = self._rebased(base.commit, rest)
        if new and (new == base.commit or not self._failure(new, base)):
            self._move(new, base)
            return
        # What the base has in another form must not be merged a second time.
        left = {commit.id for commit in rest.commits}
        behind = [commit.id for commit in takewhile(lambda commit: commit.id not in left, ours.commits)]
        self._merge(base._replace(since=(*base.since, *behind[-1:])))

    def _rebased(self, head: str, rest: Own) -> str | None:
        """The base with the work that it lacks on top. None if that conflicts, or would lose what a merge did."""
        repository = self._repository
        kept = [commit for commit in rest.commits if commit.parent]
        replayed = replay.replay(repository, head, [replay.Step(commit.parent, commit.id) for commit in kept])
        if replayed.conflicts or kept != rest.commits:
            return None
        end = replayed.commits[-1] if kept else head
        edited = merged.edited_in(repository, rest.merges)
        if edited and any(change.path in edited for change in trees.diff(repository, end, self.tip)):
            return None
        if repository.tree_of(end) == repository.tree_of(head):
            return head
        return self._copy(head, kept, replayed.trees)

    def _copy(self, onto: str, originals: Sequence[Commit], new_trees: Sequence[str]) -> str:
        """A commit that now changes nothing is left out, unless it records what was added to a delivery."""
        repository = self._repository
        before = [repository.tree_of(onto), *new_trees]
        copies = [
            NewCommit(tree, commit.message, commit.author)
            for commit, tree, old in zip(originals, new_trees, before, strict=False)
            if tree != old or incoming.added_by(commit)
        ]
        return replay.write_commits(repository, onto, copies, repository.git("var", "GIT_COMMITTER_IDENT"))[-1]

    def _merge(self, what: Incoming) -> None:
        repository = self._repository
        if not (what.since or repository.merge_base(self.tip, what.commit)):
            repository.warn(f"{repository.branch} cannot follow {what.name}, since they share no commit")
            return
        tree, conflicts = incoming.merge(repository, self.tip, what)
        if conflicts:
            files = named(list(map(trees.without_side, conflicts)))
            self._ask_agent(what, f"The work conflicts with {what.name} in: {files}")
            return
        text = commits.message(f"Merge {what.name}", "It merged cleanly.", incoming.trailers(what))
        new = incoming.create(repository, self.tip, what, tree, text)
        if failure := self._failure(new, what):
            why = f"The work passes the check by itself, and fails it together with {what.name}"
            self._ask_agent(what, why, failure)
        else:
            self._move(new, what)

    def _failure(self, new: str, what: Incoming) -> str | None:
        """How the check fails on `new`, unless it failed before the merge too."""
        repository = self._repository
        if not self._check or repository.tree_of(new) == repository.tree_of(self.tip):
            return None
        self._say(f"Checking the work together with {what.name}.")
        failure = self._check.failure(new)
        return failure if failure and not self._check.failure(self.tip) else None

    def _ask_agent(self, what: Incoming, why: str, failure: str = "") -> None:
        self.task = self._tasks.require(what, f"{why}.\n\n{failure}" if failure else why)
        self.why = why

    def _move(self, new: str, what: Incoming) -> None:
        """If the branch cannot move, work goes on from `new` all the same, and a base is merged again next time."""
        repository = self._repository
        old = self.tip
        self.tip = new
        try:
            repository.start_again(old, new, what.commit)
            now = repository.tip()
            if now != new and not repository.is_ancestor(new, now):
                raise Overtaken(f"{repository.branch} has moved while it took in {what.name}. Try again")
        except (BranchUnusable, Overtaken) as error:
            if not what.is_base:
                self.obstacle = error
            return
        self.tip = now
        self._say(f"{repository.branch} has caught up with {what.name}.")
