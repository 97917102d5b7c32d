"""Makes a branch for a pull request, on top of the user's current one. Their checkout is never touched."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import last_run
from coordinator.checkouts.check_scope import scope_of
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.single_check import checking
from coordinator.delivery.description import describe
from coordinator.delivery.pull_request import Target
from coordinator.git import commits, merged, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import ATTEMPT_BRANCHES, Repository, environment
from coordinator.plans import sync
from coordinator.render.words import count as counted
from coordinator.reports.report import Report, report
from coordinator.sandbox import choice
from coordinator.secrets import project
from coordinator.secrets.masking import mask
from datalayer import Invalid, JetpackError, Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.changes import Change, Kind, Scope
from datalayer.model.records import Usage
from datalayer.model.transitions import STATUSES
from datalayer.queries import listing
from datalayer.registries import sources
from datalayer.tasks import changes, rows
from planloader import PlanError

MOST_TITLE = 200


class Delivery(NamedTuple):
    branch: str
    title: str
    body: str
    url: str | None
    notes: list[str]
    """What it left out or could not do."""


class DeliveryOptions(NamedTuple):
    branch: str | None
    squash: bool
    pr: bool
    setup: str | None
    verify: str | None
    progress: Callable[[str], None]


class CheckFailed(JetpackError):
    code = "check_failed"


class _Stored(NamedTuple):
    root: Task | None
    items: dict[str, Task]
    """Groups too, since a task may have landed and then been split."""
    changes: dict[str, Change]
    """All the organisation's, by name."""
    report: Report


def _read(store: Store, plan: str | None) -> _Stored:
    def read(tx: Transaction) -> tuple[Task | None, dict[str, Task], dict[str, Change]]:
        items = {task.id: task for task in listing.listing(tx, plan, STATUSES)}
        named = {change.name: change for own in changes.by_task(tx, "org = :org").values() for change in own}
        return rows.get(tx, plan) if plan else None, items, named

    return _Stored(*store.read(read), report(store, plan, None))


def deliver(store: Store, plan: str | None, options: DeliveryOptions) -> Delivery:
    stored = _read(store, plan)
    if not stored.report.branch:
        raise Invalid("nothing has landed to deliver. Tasks land in a run with --worktrees")
    notes: list[str] = []
    repository = last_run.up_to_date(Repository.for_reading(Path.cwd(), stored.report.branch), notes.append)
    project.learn(repository.top)
    target = Target.of(repository) if options.pr else None
    head = repository.git("rev-parse", "HEAD")
    landed = merged.unmerged(repository, head, repository.tip())
    chosen = _choose(landed, stored, notes)
    tasks = [stored.items[id] for id in dict.fromkeys(id for id, _ in chosen) if id in stored.items]
    plans = store.read(lambda tx: rows.get_all(tx, sorted({validation.root_of(task.id) for task in tasks})))
    title = mask(stored.root.title if stored.root else "; ".join(it.title for it in plans.values()))[:MOST_TITLE]
    made = _commits(repository, head, chosen, title or repository.branch, squash=options.squash)
    if not made:
        nothing = f"there is nothing on {repository.branch} to deliver that your branch lacks."
        raise Invalid(" ".join([nothing, *notes]).removesuffix("."))
    branch, replaces = _name(repository, options.branch, title, head)
    on_branch = {stored.changes[name].task for name in map(merged.key, landed) if name in stored.changes}
    lost = _lost(repository, [it for it in stored.report.work.landed if validation.root_of(it.task) in plans], stored)
    if lost:
        notes.append(f"Left out, as completed but on neither {repository.branch} nor your branch: {', '.join(lost)}.")
    undelivered = on_branch.union(lost) - {task.id for task in tasks}
    tip = _with_ticks(store, repository, made[-1], list(plans), undelivered, notes)
    check = _check(repository, tip, [task for task in tasks if task.status == "completed"], options)
    if replaces and _is_same(repository, head, replaces, tip):
        tip = replaces  # Delivering again then has nothing to push.
    merged.record(repository, branch, tip, (commit for _, commit in chosen))
    repository.git(
        "update-ref", "--create-reflog", "-m", "jetpack deliver", f"refs/heads/{branch}", tip, replaces or ""
    )
    body = _body(stored, tasks, set(plans), check)
    url = target.open(branch, title, body, replaces) if target else None
    return Delivery(branch, title, body, url, notes)


def _lost(repository: Repository, landed: list[Change], stored: _Stored) -> list[str]:
    """The tasks that landed on another branch, or on one that has been deleted, and are not known to be merged."""
    names = merged.ever_landed(repository, repository.branch)
    found = {change.task for change in landed if change.name in names}
    return sorted({it.task for it in landed if stored.items[it.task].status == "completed"} - found)


def _choose(landed: list[Commit], stored: _Stored, notes: list[str]) -> list[tuple[str, Commit]]:
    """The commits to deliver, each with its task. One that a person put on the branch stands for itself."""
    chosen = []
    left_out: dict[str, Change] = {}
    others = 0
    for commit in landed:
        change = stored.changes.get(merged.key(commit))
        if change and change.task in stored.items:
            # A revert is delivered by itself if the user's branch has the code that it takes out.
            is_needed_revert = change.kind is Kind.REVERT and change.task not in left_out
            if stored.items[change.task].status == "completed" or is_needed_revert:
                chosen.append((change.task, commit))
            else:
                left_out[change.task] = change
        elif merged.key(commit) == commit.id and not stored.root:
            chosen.append((commit.id, commit))
        elif not change:
            others += 1
    rejected = {change.task for change in stored.report.rejected}
    reopened = {task for task, change in left_out.items() if change.kind is Kind.WORK} - rejected
    for why, ids in (
        ("rejected", rejected.intersection(left_out)),
        ("no longer completed", reopened),
        ("still waiting to land", {change.task for change in stored.report.work.waiting}),
    ):
        if ids:
            notes.append(f"Left out, as {why}: {', '.join(sorted(ids))}.")
    if others:
        notes.append(f"Left out, as the work of no task here: {counted(others, 'commit')}.")
    if included := sorted(rejected.intersection(stored.items).difference(left_out)):
        notes.append(f"The branch has the rejected code of: {', '.join(included)}.")
    return chosen


def _commits(
    repository: Repository, head: str, chosen: list[tuple[str, Commit]], title: str, *, squash: bool
) -> list[Commit]:
    by_task: dict[str, list[Commit]] = {}
    for id, commit in chosen:
        by_task.setdefault(id, []).append(commit)
    try:
        made = commits.replay(repository, head, [[commit] for _, commit in chosen])
    except commits.Conflict as conflict:
        raise commits.Conflict(
            conflict.files,
            f"the work {conflict}. Nothing was changed. Resolve it yourself in: git merge {repository.branch}",
        ) from None
    if squash and made:
        subjects = "\n".join(f"- {group[-1].message.splitlines()[0]}" for group in by_task.values())
        trailers = [commits.ATTEMPT + name for _, it in chosen for name in it.trailers(commits.ATTEMPT)]
        return [commits.create(repository, head, made[-1].tree, commits.message(title, subjects, trailers))]
    if made and len(by_task) < len(chosen):
        # A task that was done twice becomes one commit, where it first landed or else where it last did.
        last = {id: position for position, (id, _) in enumerate(chosen)}
        for order in (by_task, sorted(by_task, key=last.__getitem__)):
            with suppress(commits.Conflict):
                folded = commits.replay(repository, head, [_as_one(by_task[id]) for id in order])
                if folded and folded[-1].tree == made[-1].tree:
                    return folded
    return made


def _as_one(group: list[Commit]) -> list[Commit]:
    """The last commit's message gains the trailers of the others, by which they are known after a merge."""
    earlier = "".join(f"{commits.ATTEMPT}{merged.key(commit)}\n" for commit in group[:-1])
    return [*group[:-1], group[-1]._replace(message=f"{group[-1].message.rstrip()}\n{earlier}")]


def _with_ticks(
    store: Store, repository: Repository, last: Commit, plans: list[str], undelivered: set[str], notes: list[str]
) -> str:
    entries: dict[str, trees.TreeEntry] = {}
    for source in store.read(lambda tx: sources.select(tx, "plan_id IN :ids AND path IS NOT NULL", ids=plans)):
        tickers = {str(source.path): sync.ticked}
        if derived := source.settings.get(sources.DERIVED):
            tickers[derived["path"]] = sync.ticked_original
        for path, ticker in tickers.items():
            entry = entries.get(path) or trees.find(repository, last.tree, path)
            if not (entry and entry.is_file):
                notes.append(f"{path} is not in git, so its boxes are not ticked. jetpack sync ticks your copy.")
                continue
            text = trees.read(repository, entry)
            if not trees.is_whole(text):
                notes.append(f"The boxes of {path} are not ticked, since it is too large.")
                continue
            try:
                ticked = ticker(store, source, os.fsencode(text), undelivered)
                entries[path] = entry._replace(blob=trees.write(repository, os.fsdecode(ticked)))
            except (PlanError, Invalid) as error:
                notes.append(f"The boxes of {path} are not ticked: {str(error).splitlines()[0]}")
    return commits.create(repository, last.parent, trees.edit(repository, last.tree, entries), last.message).id


def _check(repository: Repository, commit: str, tasks: Sequence[Task], options: DeliveryOptions) -> str | None:
    """Returns the check that has passed, if one is known."""
    last = last_run.read(repository)
    setup = last.setup if options.setup is None else options.setup
    verify = options.verify or last.verify
    if not verify:
        return None
    options.progress(f"Checking with: {verify}")
    repository.prefix = repository.prefix if options.verify else last.folder
    given = environment() | {"JETPACK_CHECKOUT": str(repository.top)}
    source = CheckoutSource(repository, setup, given, [verify], choice.unless_off(last.grants))
    runs: list[dict[str, str]] = [{}]
    if scope_of(repository, commit, verify, source.environment.get("PATH", os.defpath)) is Scope.TASK:
        runs = [{"JETPACK_TASK_ID": task.id} for task in tasks]
    with checking(source, verify, last.timeout, lambda: False) as check:
        for variables in runs:
            failure = check(commit, variables).failure
            if failure:  # As in the merge queue, only a second failure counts.
                failure = check(commit, variables).failure
            if failure:
                raise CheckFailed(f"the work fails the check on top of your branch, so none was made. {failure}")
    return verify


def _name(repository: Repository, wanted: str | None, title: str, head: str) -> tuple[str, str | None]:
    """A branch to write, and its commit if it is an earlier delivery that is neither changed, merged nor in use."""
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    stem = f"jetpack/{'-'.join(words)[:50].rstrip('-') or 'delivery'}"
    ours = {(it.branch, it.commit) for it in merged.deliveries(repository)}
    numbered = (f"{stem}-{number}" for number in count(2))
    for name in [wanted] if wanted else chain([stem], numbered):
        is_reserved = name.startswith(("-", "@", ATTEMPT_BRANCHES))
        if is_reserved or not repository.succeeds("check-ref-format", "--branch", name):
            raise Invalid(f"{name!r} cannot be the name of a branch. Give --branch another")
        if inside := repository.git("for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/heads/{name}/"):
            raise Invalid(f"git cannot have a branch {name} beside {inside}. Give --branch another name")
        old = repository.resolve(f"refs/heads/{name}")
        if not old:
            return name, None
        if (name, old) in ours and not repository.is_checked_out(name) and not merged.contains(repository, head, old):
            return name, old
    raise Invalid(f"the branch {wanted} exists, and delivering would overwrite it. Give --branch another name")


def _is_same(repository: Repository, head: str, one: str, other: str) -> bool:
    """Whether two deliveries have the same files, and the same commit messages on top of `head`."""
    if repository.tree_of(one) != repository.tree_of(other):
        return False
    first, second = (commits.between(repository, head, tip) for tip in (one, other))
    return first[0].parent == head and [it.message for it in first] == [it.message for it in second]


def _body(stored: _Stored, tasks: list[Task], plans: set[str], check: str | None) -> str:
    related = {id: task for id, task in stored.items.items() if task.claimable and validation.root_of(id) in plans}
    delivered = {task.id for task in tasks}
    # Tasks that changed nothing have no commit, but they have flags and a cost.
    counted_in = delivered | {id for id, task in related.items() if task.status == "completed" and not task.commit}
    flags = [flag for flag in stored.report.flags if flag.id in counted_in]
    usage = Usage.total(usage for id, usage in stored.report.by_task.items() if id in counted_in)
    return describe(tasks, [task for task in related.values() if not task.closed], flags, usage, check)
