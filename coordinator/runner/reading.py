"""Lets a setup or a check in a sandbox use the commands of `jetpack` that only read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from coordinator.agents.relay import READING
from coordinator.processes.shell import Shell
from coordinator.runner.context import Run


@contextmanager
def reading_store(run: Run) -> Iterator[Callable[[Shell], Shell]]:
    """Gives a function that connects a shell to the store, until the block ends."""
    if not run.settings.sandboxed:
        yield lambda shell: shell
        return
    with run.workspace.scratch() as folder:
        relay = run.relay(folder, READING, {})
        with relay.serving():
            yield relay.connected
