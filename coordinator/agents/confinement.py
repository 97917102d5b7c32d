"""Fits a job's sandbox to its agent."""

from collections.abc import Sequence

from coordinator.agents.adapter import Adapter, Version
from coordinator.processes.shell import Shell
from coordinator.sandbox.policy import Access


def for_agent(
    shell: Shell, adapter: Adapter, arguments: Sequence[str], version: Version | None, *, read_only: bool
) -> Shell:
    if not shell.sandbox:
        return shell
    needs = adapter.needs.plus(adapter.further_needs(shell.sandbox.sandbox.users_home, shell.environment, arguments))
    enclosure = shell.sandbox.for_agent(adapter.program, needs)
    logins = [*enclosure.logins, *adapter.further_logins(enclosure, shell.environment, version)]
    enclosure = enclosure._replace(logins=logins)
    if read_only and adapter.relies_on_sandbox:
        policy = enclosure.policy
        folder = shell.folder.resolve()
        around = [
            path for path, access in policy.rules.items() if access is Access.WRITE and folder.is_relative_to(path)
        ]
        enclosure = enclosure._replace(policy=policy.limiting(Access.READ, around))
    return shell._replace(sandbox=enclosure)
