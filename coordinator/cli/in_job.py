"""A command that a job has started: first in the job's own process, and then in the one that its run starts for it."""

import os
import sys
from typing import Any

from typer import Context, Exit

from coordinator.agents import relay
from coordinator.agents.relay import RELAYABLE, RELAYED, TOOL_CALL, Assignment
from coordinator.cli.session import Session, read_text
from datalayer import Refused
from datalayer.engine import location


def in_job(called: Context, session: Session, options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options to run the command with. Raises `Exit` if the run has run it."""
    command = called.obj[0]
    assignment = Assignment.current(session.address(), session.org)
    if not assignment:
        if RELAYED in os.environ:
            raise Refused("a job may use only the store and the organisation of its run")
        return options
    options = assignment.narrow(command, options)
    files = [name for name in _file_options(called) if options[name]]
    if assignment.token:
        session.job_task = assignment.task
    if RELAYED in os.environ:
        # This process has the user's rights, so it opens nothing that the job names. A file's text comes on stdin.
        session.use_default_store()
        return options | dict.fromkeys(files, "-")
    if assignment.is_relayed(command):
        reply = relay.send(called.obj, read_text(options[files[0]]) if files else "")
        sys.stdout.write(reply.output)
        sys.stderr.write(reply.errors)
        raise Exit(reply.status)
    if location.is_sandboxed() and command != TOOL_CALL:
        remedy = f'A person can permit it with: --allow "jetpack {command}"'
        if command not in RELAYABLE:
            remedy = "It needs more than the run's tasks, so it is for a person"
        raise Refused(f"jetpack {command} is not for a job in a sandbox. {remedy}")
    return options


def _file_options(called: Context) -> list[str]:
    return [str(parameter.name) for parameter in called.command.params if parameter.metavar == "FILE"]
