"""Makes a branch for a pull request, on top of the work's base, and keeps it up to date.

A delivery brings the base in, chooses its work, writes and checks its commits, and then publishes them.
The user's checkout is never touched. A branch that has been pushed only ever gains commits.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from coordinator.delivery import turns
from coordinator.delivery.base import choice
from coordinator.delivery.base.catch_up import CatchUp
from coordinator.delivery.base.merge_tasks import MergeTasks
from coordinator.delivery.base.outside import Outside
from coordinator.delivery.base.update import with_notes
from coordinator.delivery.check import Check
from coordinator.delivery.contents import drafts, scope, selection, ticks
from coordinator.delivery.contents.drafts import Words
from coordinator.delivery.contents.selection import Known, Selection
from coordinator.delivery.contents.shape import Shape, shape
from coordinator.delivery.errors import CheckFailed, NeedsAgents, NothingToDeliver, Overtaken
from coordinator.delivery.hosting import branches, description
from coordinator.delivery.hosting.branches import Branch, Wish
from coordinator.delivery.hosting.target import Target
from coordinator.delivery.publish import Made, Publisher
from coordinator.delivery.writing import writer
from coordinator.git import inert, merged, sources
from coordinator.git.merged import Own
from coordinator.git.repository import Repository
from coordinator.git.sources import HEADS, Source
from coordinator.github.errors import Unavailable
from coordinator.reports import work
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.model import validation

MOST_TITLE = 200
TRIES = 3


class Delivery(NamedTuple):
    branch: str
    title: str
    body: str
    url: str | None
    notes: list[str]
    """What it left out or could not do."""
    base: str
    pushed: bool


class DeliveryOptions(NamedTuple):
    branch: str | None
    squash: bool
    pr: bool
    setup: str | None
    verify: str | None
    progress: Callable[[str], None]
    halted: Callable[[], bool]


def deliver(store: Store, plan: str | None, options: DeliveryOptions) -> Delivery:
    integration_branch = store.read(lambda tx: work.read(tx, plan)).branch()
    if not integration_branch:
        raise NothingToDeliver("nothing has landed to deliver. Tasks land in a run with --worktrees")
    repository = Repository.for_reading(Path.cwd(), integration_branch)
    with turns.alone(repository, "delivering"):
        for _ in range(TRIES - 1):
            try:
                return _Deliverer(store, repository, plan, options).deliver()
            except Overtaken:
                options.progress("Somebody else has changed the branch meanwhile, so the delivery starts again.")
        return _Deliverer(store, repository, plan, options).deliver()


class _Deliverer:
    def __init__(self, store: Store, repository: Repository, plan: str | None, options: DeliveryOptions) -> None:
        self._store = store
        self._options = options
        self._notes: list[str] = []
        self._unmerged_cache: dict[tuple[str, ...], Own] = {}
        # The store is read before the branch is, so that whatever it has as landed is on the branch.
        stored = self._stored = scope.read(store, plan)
        repository = self._repository = with_notes(repository, self._notes)
        plans = [validation.root_of(stored.named.id)] if stored.named else stored.landed_roots(repository.branch)[:1]
        repository.base = choice.for_delivery(store, repository, plans)
        if other := choice.rival(repository, repository.base):
            name = Source(repository.base).name
            raise NothingToDeliver(f"there is nothing to deliver for {name}: {repository.branch} now follows {other}")
        self._outside = Outside(store, repository, repository.base, options.halted)
        self._outside.look(plans)
        self._scope = scope.choose(stored, repository.branch, self._outside.requests, options.branch)
        self._check = Check.of_last_run(repository, options.setup, options.verify, options.halted)

    def deliver(self) -> Delivery:
        target = None
        outage = None
        try:
            target = self._target()
        except Unavailable as error:  # The branch can be made all the same.
            outage = error
        bases = self._outside.bases(self._scope.request, target)
        branch, tip = self._catch_up(bases, target)
        made = self._make(branch, bases, tip, target)
        name = self._write_branch(branch, made)
        if outage:
            raise type(outage)(f"{branch.name} is made, but is not pushed. {outage}", outage.said)
        url = None
        if target:
            publisher = Publisher(
                self._store, self._repository, self._outside, self._scope, target, self._notes, self._options.progress
            )
            url = publisher.publish(branch, made, bases.values())
        return Delivery(name, made.title, made.body, url, self._notes, _name_of(bases), pushed=bool(target))

    def _target(self) -> Target | None:
        """None if nothing is to be pushed."""
        if not self._options.pr:
            return None
        request = self._scope.request
        name = self._options.branch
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
        catch_up.bring_added(branch, list(bases.values()), is_wanted=True)
        self._require_caught_up(catch_up)
        return branch, catch_up.tip

    def _require_caught_up(self, catch_up: CatchUp) -> None:
        if catch_up.task:
            raise NeedsAgents(
                f"nothing was delivered. {catch_up.why}. {catch_up.task} asks an agent to resolve that, so run: "
                f"jetpack run. Or make that merge yourself, on {self._repository.branch}"
            )
        if catch_up.obstacle:
            raise catch_up.obstacle

    def _branch(self, bases: list[str], tip: str, target: Target | None) -> Branch:
        repository = self._repository
        request = self._scope.request
        if request and self._options.branch in (None, request.head):
            return branches.of_request(repository, request)
        chosen = selection.select(repository, self._scope, self._unmerged(bases, tip), Known(set(), (), ()))
        finished = {it.head for it in self._outside.requests if it.state != "open"}
        remote = target.remote if target else sources.push_remote(repository, repository.base)
        wish = Wish(self._options.branch, self._title(chosen), remote, bases, chosen.keys, finished)
        return branches.choose(repository, wish)

    def _unmerged(self, bases: list[str], tip: str, *also_without: str) -> Own:
        """The work on the integration branch that the bases lack."""
        asked = tip, *also_without
        if asked not in self._unmerged_cache:
            ours = merged.own(self._repository, [*bases, *also_without], tip)
            self._unmerged_cache[asked] = merged.lacking(self._repository, bases, tip, ours)
        return self._unmerged_cache[asked]

    # What goes out

    def _make(self, branch: Branch, bases: Mapping[Source, str], work_tip: str, target: Target | None) -> Made:
        repository = self._repository
        ours = self._unmerged(list(bases.values()), work_tip, *branch.kept.values())
        chosen = self._select(branch, list(bases.values()), ours)
        shaped = self._shape(branch, bases, work_tip, chosen)
        plans = {validation.root_of(task.id) for task in chosen.tasks}
        if self._scope.request:  # Its plan counts even if all its work has been reverted.
            plans.add(validation.root_of(self._scope.request.item_id))

        remarks = list(chosen.notes)
        lost = selection.lost(repository, self._scope, plans, ours)
        if lost:
            where = f"neither {repository.branch} nor your branch"
            remarks.append(f"Left out, as completed but on {where}: {', '.join(lost)}.")
        # The open tasks are named too, since a run may complete them before their boxes are ticked.
        undelivered = chosen.undelivered.union(lost, self._stored.open_tasks())
        plan_files = ticks.ticked(self._store, repository, shaped.tree, plans, undelivered, self._notes)

        title = self._title(chosen)
        words = Words(self._stored, chosen.merges, _name_of(bases), title if self._options.squash else None)
        with writer.writing(repository, remarks.append) as writing:
            written = writing.write(shaped.onto, drafts.of(repository, shaped, words, plan_files))
        tip = written[-1].id if written else shaped.onto
        keys = chosen.keys | self._require_passing(tip, chosen)

        self._notes += remarks
        check = self._check.verify if self._check else None
        repo = target.repo.full_name if target and target.repo else None
        body = description.of(self._store, self._stored.report, plans, chosen.tasks, undelivered, check, remarks, repo)
        return Made(tip, title, body, keys, plans)

    def _select(self, branch: Branch, bases: list[str], ours: Own) -> Selection:
        names = [branch.name, *branch.kept] if branch.kept else []
        own_requests = [it for it in self._outside.requests if self._scope.covers(it.item_id)]
        earlier_names = [name for request in own_requests for name in (request.name, request.head)]
        known = Known(branches.delivered_keys(self._repository, branch, bases), names, earlier_names)
        return selection.select(self._repository, self._scope, ours, known)

    def _shape(self, branch: Branch, bases: Mapping[Source, str], work_tip: str, chosen: Selection) -> Shape:
        repository = self._repository
        names = {commit: name for name, commit in branch.kept.items()}
        for source, commit in bases.items():
            names.setdefault(commit, source.name)
        heads = {head: names[head] for head in sources.independent(repository, names)}
        shaped = shape(repository, heads, work_tip, chosen)
        start = shaped.merges[-1].tree if shaped.merges else repository.tree_of(shaped.onto)
        if shaped.tree == start and not branch.kept:
            nothing = f"there is nothing on {repository.branch} to deliver that {heads[shaped.onto]} lacks."
            raise NothingToDeliver(" ".join([nothing, *self._notes, *chosen.notes]).removesuffix("."))
        return shaped

    def _title(self, chosen: Selection) -> str:
        """That of what was asked for, or else those of the plans, or else those of the lone tasks."""
        stored = self._stored
        roots = [stored.items[id] for id in sorted({validation.root_of(task.id) for task in chosen.tasks})]
        plans = [root for root in roots if not root.claimable]
        items = [stored.named] if stored.named else plans or roots
        return inert.line("; ".join(item.title for item in items), MOST_TITLE) or self._repository.branch

    def _require_passing(self, tip: str, chosen: Selection) -> set[str]:
        """Returns the check's receipt, if there is a check."""
        if not self._check:
            return set()
        receipt = self._check.receipt(tip)
        if receipt not in chosen.keys:
            self._options.progress(f"Checking with: {self._check.verify}")
            failure = self._check.failure(tip, [task.id for task in chosen.tasks if task.status == "completed"])
            if failure:
                base = Source(self._repository.base).name
                raise CheckFailed(f"the work fails the check on top of {base}, so no branch was made. {failure}")
        return {receipt}

    def _write_branch(self, branch: Branch, made: Made) -> str:
        """Records the delivery, and moves the local branch unless that is checked out. Returns the branch's name."""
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


def _name_of(bases: Mapping[Source, str]) -> str:
    """The first is the one that the work is merged into."""
    return next(iter(bases)).name
