"""Brings the base in without delivering, as a run does at its start."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import last_run
from coordinator.delivery.base import choice
from coordinator.delivery.base.catch_up import CatchUp
from coordinator.delivery.base.choice import Choice
from coordinator.delivery.base.merge_tasks import MergeTasks
from coordinator.delivery.base.outside import Outside
from coordinator.delivery.check import Check
from coordinator.delivery.hosting import branches
from coordinator.delivery.hosting.target import NOT_GITHUB, Target, unpushed
from coordinator.delivery.writing import signing
from coordinator.git import sources
from coordinator.git.mirror import Mirror
from coordinator.git.repository import Repository
from coordinator.github.errors import Unavailable
from coordinator.reports import work
from coordinator.secrets import project
from datalayer.engine.store import Store
from datalayer.model import validation


class Followed(NamedTuple):
    tasks: list[str]
    """Those that must land before all has come in."""
    notes: list[str]


class Update:
    def __init__(
        self, store: Store, repository: Repository, chosen: Choice, plan: str | None, is_halted: Callable[[], bool]
    ) -> None:
        self._store = store
        self._repository = repository
        self._chosen = chosen
        self._plan = plan
        self._outside = Outside(store, repository, chosen.ref, is_halted)
        self._outside.look(chosen.plans)
        self._target: Target | None = None
        open_ones = (it for it in self._outside.requests if it.state == "open")
        self._request = next((it for it in open_ones if validation.root_of(it.item_id) in chosen.plans), None)

    def check_pull_request(self) -> list[str]:
        """Raises `Invalid` if there could be none. Returns what the user should know beforehand."""
        try:
            target = self._target = self._outside.target(self._request)
        except Unavailable as error:
            return [f"The login and the base of the pull request could not be checked. {error}"]
        heads = list(self._outside.bases(self._request, target).values())
        notes = unpushed(self._repository, target, heads) + signing.warnings(self._repository)
        return notes if target.repo else [*notes, NOT_GITHUB.format(remote=target.remote)]

    def bring_in(self, check: Check | None, lane: str | None, say: Callable[[str], None]) -> Followed:
        repository = self._repository
        bases = self._outside.bases(self._request, self._target)
        self._leave_earlier_base(list(bases.values()))
        choice.save(self._store, repository, self._chosen)
        catch_up = CatchUp(repository, check, MergeTasks(self._store, repository.branch, self._plan, lane), say)
        catch_up.bring_base(bases)
        for request in self._outside.open_requests():
            is_wanted = bool(self._request and request.name == self._request.name)
            if is_wanted or not self._plan:
                branch = branches.of_request(repository, request)
                catch_up.bring_added(branch, list(bases.values()), is_wanted=is_wanted)
        if not catch_up.task:
            return Followed([], [])
        return Followed([catch_up.task], [f"{catch_up.why}. {catch_up.task} is to resolve that."])

    def _leave_earlier_base(self, heads: list[str]) -> None:
        """A branch with no work of its own starts again from a new base, or it would bring the old one's commits."""
        repository = self._repository
        last = choice.followed(repository)
        if not (last and heads) or choice.is_same(repository, last, self._chosen.ref):
            return
        if not choice.holds_work(repository, [last, self._chosen.ref]):
            head = sources.independent(repository, heads)[0]
            repository.start_again(repository.tip(), head, head)


def with_notes(repository: Repository, notes: list[str]) -> Repository:
    """The repository with what other machines have landed. It waits for no remote, and its warnings become notes."""

    def note(text: str) -> None:
        sentence = re.sub(r"\A(the|your) ", lambda word: word[0].title(), text.removesuffix(".")) + "."
        if sentence not in notes:
            notes.append(sentence)

    repository = last_run.up_to_date(repository, note)
    repository.warn = note
    if isinstance(repository, Mirror):
        repository.remote.is_impatient = lambda: True
    project.learn(repository.top)
    return repository


def follow_base(store: Store, plan: str | None, say: Callable[[str], None], is_halted: Callable[[], bool]) -> Followed:
    records = store.read(lambda tx: work.read(tx, plan))
    landed = records.work().landed
    if not landed:
        return Followed([], [])
    notes: list[str] = []
    repository = with_notes(Repository.for_reading(Path.cwd(), landed[-1].branch), notes)
    plans = [validation.root_of(landed[-1].task)]
    chosen = Choice(choice.for_delivery(store, repository, plans), repository.branch, plans)
    if choice.rival(repository, chosen.ref):
        return Followed([], notes)
    check = Check.of_last_run(repository, None, None, is_halted)
    followed = Update(store, repository, chosen, plan, is_halted).bring_in(check, None, say)
    return followed._replace(notes=[*notes, *followed.notes])
