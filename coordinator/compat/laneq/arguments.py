"""laneq's arguments. They are parsed with argparse, as in laneq, so that help and usage errors match."""

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from typing import Any

from coordinator.compat.laneq import values

PRIORITIES = ("P0", "P1", "P2")
TERMINAL_EPILOG = """laneq's commands, on LANEQ_DB or else the project's store. Each also takes
--db and --json, and done, touch and requeue take --consumer.

Example:
  jetpack laneq push -p P0 -b "Roll back the deploy"
  jetpack laneq next --id --consumer ada
  jetpack laneq done 1 --consumer ada"""


def _item(text: str) -> str:
    try:
        return values.item_number(text)
    except ValueError:
        raise ArgumentTypeError(f"invalid int value: {text!r}") from None


def _commands() -> dict[str, dict[str, dict[str, Any]]]:
    """Each command's arguments, in the order of laneq's help. Options that jetpack adds are hidden from the help."""
    item = {"type": _item}
    flag = {"action": "store_true"}
    lane = {"default": "default"}
    lease = {"default": ""}
    stale = values.setting("REAP_STALE_SECONDS")
    fenced = {"--consumer": {"help": SUPPRESS}}
    return {
        "push": {
            "-p --priority": {"choices": PRIORITIES, "default": "P1"},
            "-b --body": {},
            "-f --file": {},
            "--parent": item,
            "--lane": lane,
        },
        "next": {
            "--id": flag,
            "--reap-stale-seconds": {"type": int, "nargs": "?", "const": stale},
            "--consumer": {},
            "--lease": lease,
            "--lane": lane,
        },
        "peek": {"--lane": lane},
        "show": {"id": item},
        "list": {"--all": flag, "--lane": {}, "--thread": item},
        "reprioritize": {"id": item, "priority": {"choices": PRIORITIES}},
        "done": {"id": item, **fenced},
        "requeue": {"id": item, **fenced},
        "defer": {
            "id": item,
            "--until": {},
            "--for": {"dest": "delay"},
            "--blocked-by": {"action": "append", "default": []},
        },
        "drop": {"id": item},
        "reap": {"--stale-seconds": {"type": int, "default": stale}, "--expired-leases": flag},
        "touch": {"id": item, "--lease": lease, **fenced},
        "thread-status": {"id": item},
        "migrate": {"--dry-run": flag, "--keep-backups": {"type": int, "default": SUPPRESS}},
        "stats": {},
    }


def _add_common(parser: ArgumentParser) -> None:
    for name, action in (("--db", "store"), ("--org", "store"), ("--json", "store_true")):
        parser.add_argument(name, action=action, default=SUPPRESS, help=SUPPRESS)


def parse(arguments: list[str]) -> Namespace:
    """Raises `SystemExit` once it has printed the help or a usage error."""
    commands = _commands()
    epilog = TERMINAL_EPILOG if sys.stdout.isatty() else None
    parser = ArgumentParser(prog="laneq", epilog=epilog, formatter_class=RawDescriptionHelpFormatter)
    _add_common(parser)
    # Build only the subparser that is needed: building all of them takes longer than a claim.
    called = [name for name in commands if [name] == arguments[:1]]
    listing = "{" + ",".join(commands) + "}" if called else None
    subparsers = parser.add_subparsers(dest="cmd", required=True, metavar=listing, prog="laneq")
    for name in called or commands:
        subparser = subparsers.add_parser(name)
        for flags, options in commands[name].items():
            subparser.add_argument(*flags.split(), **options)
        _add_common(subparser)
    defaults = Namespace(
        db=values.variable("DB"), org=None, json=False, keep_backups=values.setting("BACKUP_RETENTION")
    )
    return parser.parse_args(arguments, defaults)
