"""The `jetpack` command. Only the subcommand that was called is imported and built."""

import atexit
import gc
import os
import sys
from importlib import import_module
from itertools import takewhile

from coordinator.cli.commands import GROUPS, OWN_PARSERS


def main() -> None:
    gc.set_threshold(100_000)  # Importing makes no garbage, so a short command ends before its first collection.
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115 - it stands in for one that was closed
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    status = None

    def exit_quickly() -> None:
        """Skip Python's own shutdown, which takes longer than a claim. That is safe after a success, because the
        output has been flushed and every other exit handler has run."""
        if status == 0:
            os._exit(0)
        gc.freeze()

    atexit.register(exit_quickly)
    status = run(sys.argv[1:])
    sys.exit(status)


def run(arguments: list[str]) -> int:
    from coordinator.cli.session import exit_quietly_on_closed_pipe, report_error

    arguments = _command_first(arguments)
    try:
        with exit_quietly_on_closed_pipe():
            if arguments and arguments[0] in OWN_PARSERS:
                module, _ = OWN_PARSERS[arguments[0]]
                return int(import_module(module).main(arguments[1:]))
            from coordinator.cli.app import invoke  # Typer takes a third of a command's time to import.

            return invoke(arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        options = takewhile(lambda word: word != "--", arguments)
        with exit_quietly_on_closed_pipe():
            return report_error(error, as_json="--json" in options)


def _command_first(arguments: list[str]) -> list[str]:
    """Move the common options (--json, --db, --org) from before the command to after it."""
    count = 0
    while count < len(arguments) and arguments[count].partition("=")[0] in ("--json", "--db", "--org"):
        count += 2 if arguments[count] in ("--db", "--org") else 1
    words = 2 if count < len(arguments) and arguments[count] in GROUPS else 1
    return arguments[count : count + words] + arguments[:count] + arguments[count + words :]
