"""Lets a setup or a check in a sandbox use the commands of `jetpack` that only read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from coordinator.agents.relay import READING, Assignment, Relay
from coordinator.processes.shell import Shell
from coordinator.runner.context import Run


@contextmanager
def reading_store(run: Run) -> Iterator[Callable[[Shell], Shell]]:
    """Gives a function that connects a shell to the store, until the block ends."""
    if not run.settings.sandboxed:
        yield lambda shell: shell
        return
    assignment = Assignment("", None, None, run.environment["JETPACK_DB"], run.jetpack.org, READING)
    with run.workspace.scratch() as folder:
        relay = Relay(folder, assignment, run.workspace.jetpack, run.environment)
        with relay.serving():
            yield relay.connected
