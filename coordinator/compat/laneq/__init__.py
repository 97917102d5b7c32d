"""`jetpack laneq`: laneq's command line on jetpack's store, with the same output and exit codes."""

from contextlib import ExitStack

from coordinator.cli.session import REFUSED
from coordinator.compat.laneq.arguments import parse
from coordinator.compat.laneq.commands import Commands
from coordinator.compat.streams import print_error
from datalayer import JetpackError, Refused


def main(arguments: list[str]) -> int:
    given = None
    try:
        given = parse(arguments)
        with ExitStack() as opened:
            command = getattr(Commands(given, opened), given.cmd.replace("-", "_"))
            exit_code = command()
            return exit_code or 0
    except SystemExit as usage:
        return int(usage.code or 0)
    except JetpackError as error:
        print_error("laneq", error, as_json=bool(given and given.json))
        return REFUSED if isinstance(error, Refused) else 1
