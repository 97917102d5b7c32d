"""Checks a commit outside the merge queue: a merge of the base, or a delivery."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from coordinator.checkouts import last_run
from coordinator.checkouts.check_scope import scope_of
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.single_check import checking
from coordinator.git.repository import Repository, environment
from coordinator.github.gh import without_login
from coordinator.sandbox import choice
from datalayer.model.changes import Scope, digest


class Check(NamedTuple):
    source: CheckoutSource
    verify: str
    timeout: float | None
    passed: set[str]
    """The trees that need not be checked again."""
    is_halted: Callable[[], bool]

    @classmethod
    def of_last_run(
        cls, repository: Repository, setup: str | None, verify: str | None, is_halted: Callable[[], bool]
    ) -> Self | None:
        """`setup` and `verify` take the place of that run's, if they are given. None if there is no check."""
        last = last_run.read(repository)
        command = verify or last.verify
        if not command:
            return None
        if not verify:
            repository.prefix = last.folder
        given = without_login(environment(), last.grants.variables if last.grants else ())
        given["JETPACK_CHECKOUT"] = str(repository.top)
        setup = last.setup if setup is None else setup
        source = CheckoutSource(repository, setup, given, [command], choice.unless_off(last.grants))
        return cls(source, command, last.timeout, set(), is_halted)

    def receipt(self, commit: str) -> str:
        """Kept with a delivery that has passed, so that the same one is not checked again."""
        return f"passed-{digest(commit, self.source.setup or '', self.verify)}"

    def failure(self, commit: str, tasks: Sequence[str] = ()) -> str | None:
        """A check that is about one task runs for each of `tasks`."""
        repository = self.source.repository
        tree = repository.tree_of(commit)
        if tree in self.passed:
            return None
        scope = scope_of(repository, commit, self.verify, self.source.environment.get("PATH", os.defpath))
        runs = [{"JETPACK_TASK_ID": task} for task in tasks] if scope is Scope.TASK else [{}]
        with checking(self.source, self.verify, self.timeout, self.is_halted) as check:
            for variables in runs:
                failure = check(commit, variables).failure
                if failure:  # As in the merge queue, only a second failure counts.
                    failure = check(commit, variables).failure
                if failure:
                    return failure
        if scope is Scope.PROJECT:
            self.passed.add(tree)
        return None
