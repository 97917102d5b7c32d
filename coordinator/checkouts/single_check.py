"""Checks a commit outside a run, in the way that a run would, but with nothing that a run has built."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import BinaryIO

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.checks import Checker
from coordinator.checkouts.workspace import Workspace
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import CommandResult, Shell
from coordinator.sandbox.temporary import temporary_folder
from datalayer.engine import location


@contextmanager
def checking(
    source: CheckoutSource, verify: str, timeout: float | None, halted: Callable[[], bool]
) -> Iterator[Callable[[str, Mapping[str, str]], CommandResult]]:
    """Gives a function that checks a commit, with more variables. It raises `Stopped` once `halted`."""
    with _opened(source, verify) as (checker, watchdog, log):

        def check(commit: str, variables: Mapping[str, str]) -> CommandResult:
            return checker.check(commit, Launcher(watchdog, timeout, halted), variables, log).result

        yield check


@contextmanager
def set_up(
    source: CheckoutSource, timeout: float | None, halted: Callable[[], bool]
) -> Iterator[tuple[CommandResult, Shell]]:
    """Gives the result of setting up the user's commit, and a shell for running several commands in that checkout."""
    shells = []

    def kept(shell: Shell) -> Shell:
        shells.append(shell)
        return shell

    with _opened(source, "true") as (checker, watchdog, log):
        checked = checker.check(source.head, Launcher(watchdog, timeout, halted), {}, log, adapted=kept)
        yield checked.result, shells[-1]


@contextmanager
def _opened(source: CheckoutSource, verify: str) -> Iterator[tuple[Checker, Watchdog, BinaryIO]]:
    with ExitStack() as stack:
        scratch = stack.enter_context(temporary_folder())
        # Where there are runs, their slots are shared. Elsewhere the user's checkout gets no folder of ours.
        own = location.own_folder()
        home = own if own.is_dir() else scratch
        workspace = stack.enter_context(closing(Workspace("", "", home=home)))
        watchdog = stack.enter_context(closing(Watchdog(workspace.lock)))
        checker = stack.enter_context(closing(Checker(source, verify, workspace, watchdog, from_cold=True)))
        log = stack.enter_context((scratch / "log").open("a+b", buffering=0))
        yield checker, watchdog, log
