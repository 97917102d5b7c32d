"""Chooses the branch that work is for, and the integration branch that follows it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from coordinator.checkouts.folders import write_whole
from coordinator.git import merged, sources
from coordinator.git.repository import ATTEMPT_BRANCHES, DEFAULT_BRANCH, Repository
from coordinator.git.sources import HEADS, REMOTES, Source
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.registries import deliveries
from datalayer.registries.deliveries import Base
from datalayer.tasks import rows

DETACHED = "HEAD"
"""Stands for the base where there is no branch to name. It is never stored."""
WITH_WORK = """
SELECT DISTINCT root_id FROM items WHERE org = :org AND item_type = 'task' AND parent_id IS NOT NULL
AND status IN ('ready', 'claimed', 'in_progress', 'pending') AND (status <> 'pending' OR not_before IS NOT NULL)
AND assignee <> 'human'"""
HAS_LANDED = (
    f"SELECT 1 FROM changes WHERE landed_as IS NOT NULL AND item_id IN (SELECT id FROM items WHERE {rows.TREE})"
)


class Choice(NamedTuple):
    ref: str
    branch: str
    """The integration branch."""
    plans: list[str]
    """The plans that the run will work on."""

    @property
    def name(self) -> str:
        return Source(self.ref).name


def for_run(store: Store, repository: Repository, plan: str | None, wanted: str | None) -> Choice:
    """It only chooses. `save` stores the choice once the run has started."""
    stored = store.read(deliveries.bases)
    active: list[str] = store.read(lambda tx: tx.column(WITH_WORK))
    plans = [validation.root_of(store.read(lambda tx: rows.get(tx, plan)).id)] if plan else sorted(active)
    given = _find(repository, wanted) if wanted else None
    refs = {id: _of_plan(store, repository, stored.get(id), given) for id in plans}
    distinct = {_family(repository, ref): ref for ref in refs.values()}
    if len(distinct) > 1:
        listed = ", ".join(f"{id} for {Source(ref).name}" for id, ref in refs.items())
        raise Invalid(f"these plans have different bases: {listed}. Run one at a time, with --plan")
    ref = next(iter(distinct.values()), given) or _without_plan(repository)
    others = [stored[id] for id in active if id in stored and id not in plans]
    return Choice(ref, _branch(repository, ref, [stored[id] for id in plans if id in stored], others), plans)


def for_delivery(store: Store, repository: Repository, plans: Iterable[str]) -> str:
    """The base of the first of the plans that has one."""
    stored = store.read(deliveries.bases)
    known = [stored[id].ref for id in plans if id in stored]
    ref = next(iter(known), None) or followed(repository)
    return _still_there(repository, ref) if ref else _current(repository)


def save(store: Store, repository: Repository, choice: Choice) -> None:
    if choice.ref == DETACHED:
        return
    with suppress(OSError):  # Without it, the current branch is taken for the base.
        _file(repository).parent.mkdir(exist_ok=True)
        write_whole(_file(repository), json.dumps(choice.ref).encode())
    stored = store.read(deliveries.bases)
    new = [base for id in choice.plans if (base := Base(id, choice.ref, choice.branch)) != stored.get(id)]

    def write(tx: Transaction) -> None:
        for base in new:
            deliveries.save_base(tx, base)

    if new:
        store.write(write)


def _file(repository: Repository) -> Path:
    return repository.common / "jetpack-bases" / f"{quote(repository.branch, safe='')}.json"


def followed(repository: Repository) -> str | None:
    """The base that the integration branch has last followed in this clone. Tasks in no plan have no other."""
    with suppress(OSError, ValueError):
        return str(json.loads(_file(repository).read_text()))
    return None


def rival(repository: Repository, ref: str) -> str | None:
    """The name of another base that the integration branch follows by now."""
    last = followed(repository)
    if last and not is_same(repository, last, ref) and repository.has(last):
        return Source(last).name
    return None


def is_same(repository: Repository, one: str, other: str) -> bool:
    return _family(repository, one) == _family(repository, other)


def _family(repository: Repository, ref: str) -> str:
    """main and origin/main are one base."""
    return sources.named(repository, ref).branch


def _find(repository: Repository, wanted: str) -> str:
    """The full name of what was given as --base. A branch that only a remote has will do."""
    name = validation.line(wanted, "base")
    ref = None
    if not name.startswith("-"):
        ref = repository.answer("rev-parse", "--verify", "-q", "--symbolic-full-name", name)
    if ref == DETACHED:
        return DETACHED
    if not ref and repository.succeeds("check-ref-format", HEADS + name):
        known = sources.remotes(repository)
        likely = [sources.named(repository, REMOTES + name)]
        likely += [Source.on(remote, name) for remote in sorted(known, key=lambda it: it != "origin")]
        if not sources.tips(repository, likely):
            sources.fetch(repository, likely)
        ref = next((source.ref for source in sources.tips(repository, likely)), None)
    if not (ref and repository.has(ref)):
        raise Invalid(f"there is no branch {name!r} to be the base. See: git branch --all")
    if _is_ours(repository, _family(repository, ref)):
        raise Invalid(f"{name} is a branch that runs write. Give --base the one that the work is to be merged into")
    return ref


def _is_ours(repository: Repository, branch: str) -> bool:
    """Whether runs write it."""
    prefixes = ATTEMPT_BRANCHES, f"{DEFAULT_BRANCH}-for-"
    return branch in (repository.branch, DEFAULT_BRANCH) or branch.startswith(prefixes)


def _of_plan(store: Store, repository: Repository, stored: Base | None, given: str | None) -> str:
    """A plan's base changes only to one that has all the commits which its landed work is built on."""
    if not stored:
        return given or _current(repository)
    if not given or is_same(repository, given, stored.ref):
        return _still_there(repository, stored.ref)
    if not store.read(lambda tx: tx.rows(f"{HAS_LANDED} LIMIT 1", root=stored.item_id)):
        return given
    for commit in sources.tips(repository, sources.of_base(repository, stored.ref)).values():
        shared = repository.answer("merge-base", commit, HEADS + stored.branch)
        if shared and not _has(repository, given, shared):
            name = Source(stored.ref).name
            raise Invalid(
                f"the work of {stored.item_id} is built on commits of {name} that {Source(given).name} lacks, so its "
                f"base stays {name}. Leave --base out"
            )
    return given


def _has(repository: Repository, base: str, commit: str) -> bool:
    heads = sources.tips(repository, sources.of_base(repository, base)).values()
    return any(merged.contains(repository, head, commit) for head in heads)


def _still_there(repository: Repository, ref: str) -> str:
    """Another clone may have the branch only from its remote, and the user may have renamed or deleted it."""
    source = sources.named(repository, ref)
    likely = [source, *(Source.on(remote, source.branch) for remote in sources.remotes(repository))]
    if found := sources.tips(repository, likely):
        return next(iter(found)).ref
    current = _current(repository)
    repository.warn(f"the base {source.name} is gone, so {Source(current).name} takes its place")
    return current


def _current(repository: Repository) -> str:
    """The current branch. One that jetpack made, such as a pull request's own, stands for the base that it is for."""
    ref = repository.answer("symbolic-ref", "-q", "HEAD")
    delivered = {HEADS + delivery.branch for delivery in merged.deliveries(repository)}
    if ref and ref not in delivered and not _is_ours(repository, ref.removeprefix(HEADS)):
        return ref
    last = followed(repository)
    if last and repository.has(last):
        return last
    if not ref:
        return DETACHED
    usual = [Source(f"{HEADS}main"), Source(f"{HEADS}master")]
    return next((source.ref for source in sources.tips(repository, usual)), DETACHED)


def _without_plan(repository: Repository) -> str:
    """Tasks in no plan keep the last base, for as long as the integration branch holds work for that."""
    current = _current(repository)
    last = followed(repository)
    if last and last != current and repository.has(last) and holds_work(repository, [last, current]):
        return last
    return current


def holds_work(repository: Repository, bases: Iterable[str]) -> bool:
    """Whether the integration branch has work that none of these bases has."""
    tip = repository.resolve(repository.ref)
    known = [source for ref in bases for source in sources.of_base(repository, ref)]
    heads = list(sources.tips(repository, known).values())
    if not (tip and heads):
        return False
    return bool(merged.lacking(repository, heads, tip, merged.own(repository, heads, tip)).commits)


def _branch(repository: Repository, ref: str, own: list[Base], others: list[Base]) -> str:
    """The integration branch for a base. `own` are the bases of the run's plans, and `others` those of other open ones.

    A branch follows one base at a time, or each pull request would have the commits of the other.
    """
    spare = f"{DEFAULT_BRANCH}-for-{_family(repository, ref)}"
    if repository.branch == DEFAULT_BRANCH and any(base.branch == spare for base in own):
        return spare
    if any(base.branch == repository.branch and not rival(repository, base.ref) for base in own):
        return repository.branch
    last = followed(repository)
    rivals = [it.ref for it in others if it.branch == repository.branch and not is_same(repository, it.ref, ref)]
    if last and rival(repository, ref) and holds_work(repository, [last, ref]):
        rivals.append(last)
    if not rivals:
        return repository.branch
    if repository.branch == DEFAULT_BRANCH:
        return spare
    raise Invalid(f"{repository.branch} holds work for {Source(rivals[0]).name}. Give --branch another name")
