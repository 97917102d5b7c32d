"""Makes a branch for a pull request, on top of the work's base, and keeps it up to date.

The user's checkout is never touched. A branch that has been pushed only ever gains commits.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from coordinator.delivery.base import choice as base
from coordinator.delivery.base.catch_up import CatchUp
from coordinator.delivery.base.merge_tasks import MergeTasks
from coordinator.delivery.base.outside import Outside, bring_added
from coordinator.delivery.base.update import open_branch
from coordinator.delivery.check import Check
from coordinator.delivery.contents import drafts, scope, selection, ticks
from coordinator.delivery.contents.drafts import Words
from coordinator.delivery.contents.scope import Stored
from coordinator.delivery.contents.selection import Known, Selection
from coordinator.delivery.contents.shape import shape
from coordinator.delivery.errors import CheckFailed, NeedsAgents, NothingToDeliver, Overtaken
from coordinator.delivery.hosting import branches, description
from coordinator.delivery.hosting.branches import Branch, Wish
from coordinator.delivery.hosting.target import Target
from coordinator.delivery.publish import Made, Publisher
from coordinator.delivery.writing import writer
from coordinator.git import inert, merged, sources
from coordinator.git.merged import Own
from coordinator.git.sources import HEADS, Source
from coordinator.github.gh import Unavailable
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.model import validation

MOST_TITLE = 200
PUSHES_TO_TRY = 3


class Delivery(NamedTuple):
    branch: str
    title: str
    body: str
    url: str | None
    notes: list[str]
    """What it left out or could not do."""
    base: str = ""
    pushed: bool = False


class DeliveryOptions(NamedTuple):
    branch: str | None
    squash: bool
    pr: bool
    setup: str | None
    verify: str | None
    progress: Callable[[str], None]
    halted: Callable[[], bool] = lambda: False


def deliver(store: Store, plan: str | None, options: DeliveryOptions) -> Delivery:
    for _ in range(PUSHES_TO_TRY - 1):
        try:
            return _Deliverer(store, plan, options).deliver()
        except Overtaken:
            options.progress("Somebody has pushed to the branch meanwhile, so the delivery starts again.")
    return _Deliverer(store, plan, options).deliver()


class _Deliverer:
    def __init__(self, store: Store, plan: str | None, options: DeliveryOptions) -> None:
        self._store = store
        self._options = options
        # This comes before any look at git, so that whatever it has as landed is on the branch.
        stored = scope.read(store, plan)
        if not stored.report.branch:
            raise NothingToDeliver("nothing has landed to deliver. Tasks land in a run with --worktrees")
        self._notes: list[str] = []
        self._found: dict[tuple[str, ...], Own] = {}
        repository = self._repository = open_branch(stored.report.branch, self._notes)
        plans = [validation.root_of(stored.named.id)] if stored.named else stored.landed_roots(repository.branch)[:1]
        self._base = repository.base = base.for_delivery(store, repository, plans)
        if other := base.rival(repository, self._base):
            name = Source(self._base).name
            raise NothingToDeliver(f"there is nothing to deliver for {name}: {repository.branch} now follows {other}")
        self._outside = Outside(store, repository, self._base, options.halted)
        self._outside.look(plans)
        self._scope = scope.choose(stored, repository.branch, self._outside.requests, options.branch)
        self._check = Check.of_last_run(repository, options.setup, options.verify, options.halted)

    @property
    def _stored(self) -> Stored:
        return self._scope.stored

    def deliver(self) -> Delivery:
        target = outage = None
        if self._options.pr:
            try:
                target = self._target()
            except Unavailable as error:
                outage = error
        bases = self._outside.bases(self._scope.request, target)
        branch, tip = self._catch_up(bases, target)
        made = self._make(branch, bases, tip, target)
        written = self._write_branch(branch, made)
        if outage:
            raise type(outage)(f"{branch.name} is made, but is not pushed. {outage}", outage.said)
        url = None
        if target:
            publisher = Publisher(
                self._store, self._repository, self._outside, self._scope, target, self._notes, self._options.progress
            )
            url = publisher.publish(branch, made, bases.values())
        name = next(iter(bases)).name
        return Delivery(written, made.title, made.body, url, self._notes, name, pushed=bool(target))

    def _target(self) -> Target:
        request, name = self._scope.request, self._options.branch
        if request and request.url and name not in (None, request.head):
            raise Invalid(f"{request.url} is open for this work, from {request.head}. Leave --branch out, or close it")
        target = self._outside.target(request)
        if name:
            self._outside.fetch([Source.on(target.remote, name)])
        return target

    # What comes in

    def _catch_up(self, bases: Mapping[Source, str], target: Target | None) -> tuple[Branch, str]:
        """Returns the branch to write, and the integration branch's tip with all that has come in."""
        repository = self._repository
        named = self._stored.named
        tasks = MergeTasks(self._store, repository.branch, named.id if named else None)
        catch_up = CatchUp(repository, self._check, tasks, self._options.progress)
        catch_up.bring_base(bases)
        self._require_caught_up(catch_up)
        for source, commit in bases.items():
            if not repository.is_ancestor(commit, catch_up.tip):
                raise Invalid(f"{repository.branch} shares no commit with {source.name}, so it cannot be delivered")
        branch = self._branch(list(bases.values()), catch_up.tip, target)
        bring_added(repository, catch_up, branch, bases.values(), is_wanted=True)
        self._require_caught_up(catch_up)
        return branch, catch_up.tip

    def _require_caught_up(self, catch_up: CatchUp) -> None:
        if catch_up.task:
            raise NeedsAgents(
                f"nothing was delivered. {catch_up.why}. {catch_up.task} asks an agent to resolve that, so run: "
                f"jetpack run. Or make that merge yourself, on {self._repository.branch}",
                [catch_up.task],
            )

    def _branch(self, bases: list[str], tip: str, target: Target | None) -> Branch:
        repository = self._repository
        request = self._scope.request
        if request and self._options.branch in (None, request.head):
            return branches.of_request(repository, request)
        chosen = selection.select(repository, self._scope, self._unmerged(bases, tip), Known(set(), (), ()))
        finished = {it.head for it in self._outside.requests if it.state != "open"}
        remote = target.remote if target else sources.push_remote(repository, self._base)
        wish = Wish(self._options.branch, self._title(chosen), remote, bases, chosen.keys, finished)
        return branches.choose(repository, wish)

    # What goes out

    def _title(self, chosen: Selection) -> str:
        stored = self._stored
        roots = sorted({validation.root_of(task.id) for task in chosen.tasks})
        plans = [stored.items[id] for id in roots if not stored.items[id].claimable]
        items = [stored.named] if stored.named else plans or [stored.items[id] for id in roots]
        return inert.line("; ".join(item.title for item in items), MOST_TITLE) or self._repository.branch

    def _unmerged(self, bases: list[str], tip: str, *also_without: str) -> Own:
        asked = tip, *also_without
        if asked not in self._found:
            ours = merged.own(self._repository, [*bases, *also_without], tip)
            self._found[asked] = merged.lacking(self._repository, bases, tip, ours)
        return self._found[asked]

    def _select(self, branch: Branch, bases: list[str], ours: Own) -> Selection:
        repository = self._repository
        names = [branch.name, *branch.kept] if branch.kept else []
        own_requests = [it for it in self._outside.requests if self._scope.covers(it.item_id)]
        earlier_names = [name for request in own_requests for name in (request.name, request.head)]
        known = Known(branches.delivered_keys(repository, branch, bases), names, earlier_names)
        return selection.select(repository, self._scope, ours, known)

    def _make(self, branch: Branch, bases: Mapping[Source, str], work: str, target: Target | None) -> Made:
        repository = self._repository
        ours = self._unmerged(list(bases.values()), work, *branch.kept.values())
        chosen = self._select(branch, list(bases.values()), ours)
        remarks = list(chosen.notes)
        plans = {validation.root_of(task.id) for task in chosen.tasks}
        if self._scope.request:  # All that it had may have been reverted.
            plans.add(validation.root_of(self._scope.request.item_id))
        names = {commit: source.name for source, commit in reversed([*bases.items()])}
        names |= {commit: name for name, commit in branch.kept.items()}
        heads = sources.independent(repository, [*branch.kept.values(), *bases.values()])
        shaped = shape(repository, {head: names[head] for head in heads}, work, chosen)
        start = shaped.merges[-1].tree if shaped.merges else repository.tree_of(heads[0])
        if shaped.tree == start and not branch.kept:
            nothing = f"there is nothing on {repository.branch} to deliver that {names[heads[0]]} lacks."
            raise NothingToDeliver(" ".join([nothing, *self._notes, *remarks]).removesuffix("."))
        lost = selection.lost(repository, self._scope, plans, ours)
        if lost:
            where = f"neither {repository.branch} nor your branch"
            remarks.append(f"Left out, as completed but on {where}: {', '.join(lost)}.")
        # A run may complete more while this goes on.
        undelivered = chosen.undelivered.union(lost, self._stored.open_tasks())
        self._notes += remarks
        plan_files = ticks.ticked(self._store, repository, shaped.tree, plans, undelivered, self._notes)
        title = self._title(chosen)
        words = Words(self._stored, chosen.merges, next(iter(bases)).name, title if self._options.squash else None)
        written: list[str] = []
        with writer.writing(repository, written.append) as writing:
            made = writing.write(heads[0], drafts.of(repository, shaped, words, plan_files))
        self._notes += written
        tip = made[-1].id if made else heads[0]
        self._require_passing(tip, chosen)
        keys = chosen.keys | {self._check.receipt(tip)} if self._check else chosen.keys
        check = self._check.verify if self._check else None
        report = self._stored.report
        repo = target.repo.full_name if target and target.repo else None
        body = description.of(self._store, report, plans, chosen.tasks, undelivered, check, remarks + written, repo)
        return Made(tip, title, body, keys, plans)

    def _require_passing(self, tip: str, chosen: Selection) -> None:
        if not self._check or self._check.receipt(tip) in chosen.keys:
            return
        self._options.progress(f"Checking with: {self._check.verify}")
        failure = self._check.failure(tip, [task.id for task in chosen.tasks if task.status == "completed"])
        if failure:
            base_name = Source(self._base).name
            raise CheckFailed(f"the work fails the check on top of {base_name}, so no branch was made. {failure}")

    def _write_branch(self, branch: Branch, made: Made) -> str:
        """Returns its name."""
        repository = self._repository
        is_in_use = made.tip != branch.local and branch.local and repository.is_checked_out(branch.name)
        if is_in_use and not self._options.pr:
            self._notes.append(f"{branch.name} is checked out, so it was not moved.")
            branch = branches.beside(repository, branch)
            is_in_use = False
        updates = merged.recording(repository, branch.name, made.tip, made.keys)
        if not is_in_use:
            updates += f"update {HEADS}{branch.name} {made.tip} {branch.local or '0' * len(made.tip)}\n"
        repository.git("update-ref", "-m", "jetpack deliver", "--stdin", given=updates)
        return branch.name
