"""The `jetpack` command. Only the subcommand that was called is imported and built."""

import gc
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import takewhile
from typing import Annotated, Any

import typer

from coordinator.cli.session import Session, exit_quietly_on_closed_pipe, report_error

# The module that holds each command, in the order of the help. A trailing underscore only avoids a builtin.
COMMANDS = {
    "planning": ("load",),
    "running": ("run",),
    "editing": ("add", "edit", "retry", "drop", "reap"),
    "working": ("next_", "peek", "claim", "start", "touch", "release", "done", "fail", "ask", "split"),
    "looking": ("list_", "show", "search", "log"),
    "understanding": ("tree", "status", "why", "graph", "forecast"),
    "serving": ("serve", "mcp"),
    "installing": ("setup",),
    "keeping": ("sync", "import_", "export", "doctor"),
}
# Each has its subcommands in `registries`.
GROUPS = {
    "agent": "Register agents and their skills.",
    "project": "Keep the context that opens each brief.",
    "org": "Keep organisations, whose work never mixes.",
    "token": "Keep the bearer tokens of the server.",
}
# Other tools' command lines. Each module has a `main` that reads the arguments as that tool does.
OWN_PARSERS = {
    "laneq": "laneq's commands, on this store.",
    "queue": "claude-queue's commands: a backlog for Claude Code.",
    "hook": "Answer a Claude Code hook.",
}
HELP = """Turn a markdown plan into a task graph, and let a fleet of agents drain it.

\b
  jetpack load plan.md --dry-run     preview a plan
  jetpack load plan.md               load it
  jetpack run -n 4 --preset claude   put a fleet on it
  jetpack next --agent ada           or claim the best ready task yourself
  jetpack status                     see how far it is

Every command takes --json and --db. Exit codes: 0 success, 1 error, 2 wrong usage, 3 nothing to claim, 4 refused,
5 (run) a person is needed.
"""

Db = Annotated[
    str | None,
    typer.Option("--db", metavar="PATH|URL", help="The store. Default: JETPACK_DB, else the repository's own."),
]
Org = Annotated[str | None, typer.Option("--org", metavar="NAME", envvar="JETPACK_ORG", help="The organisation.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
COMMON = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
    for name, annotation, default in (("as_json", Json, False), ("db", Db, None), ("org", Org, None))
]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    gc.freeze()  # Collecting garbage on the way out would take longer than a claim does.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    arguments = _command_first(arguments)
    try:
        with exit_quietly_on_closed_pipe():
            if arguments and arguments[0] in OWN_PARSERS:
                return int(import_module(f"coordinator.compat.{arguments[0]}").main(arguments[1:]))
            app = build(arguments[0] if arguments else None)
            command = typer.main.get_command(app)
            return command.main(arguments, prog_name="jetpack", standalone_mode=False) or 0
    except Exception as error:
        return report_error(error, as_json="--json" in takewhile("--".__ne__, arguments))


def _command_first(arguments: list[str]) -> list[str]:
    """The options that every command takes may also come before it."""
    count = 0
    while count < len(arguments) and arguments[count].partition("=")[0] in ("--json", "--db", "--org"):
        count += 2 if arguments[count] in ("--db", "--org") else 1
    words = 2 if arguments[count:] and arguments[count] in GROUPS else 1
    return arguments[count : count + words] + arguments[:count] + arguments[count + words :]


def build(called: str | None = None) -> typer.Typer:
    modules = {name: module for module, names in COMMANDS.items() for name in names}
    wanted = [name for name in modules if name.rstrip("_") == called]
    app = typer.Typer(
        help=HELP,
        add_completion=not wanted,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_nothing if wanted else _root)
    for name in wanted or modules:
        _register(app, name.rstrip("_"), getattr(import_module(f"{__name__}.{modules[name]}"), name))
    for group, summary in () if wanted else GROUPS.items():
        subcommands = typer.Typer(help=summary, no_args_is_help=True)
        for name, function in import_module(f"{__name__}.registries").SUBCOMMANDS[group].items():
            _register(subcommands, name, function)
        app.add_typer(subcommands, name=group)
    for name, summary in () if wanted else OWN_PARSERS.items():
        app.command(name, help=summary)(_nothing)  # Only for the help: `run` has sent these elsewhere.
    return app


def _nothing() -> None:
    """A callback makes Typer keep a lone command as a subcommand."""


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"jetpack {version('jetpack-coordinator')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None: ...


def _register(app: typer.Typer, name: str, function: Callable[..., None]) -> None:
    """Commands take a `Session` first. Typer sees the common options in its place."""

    def command(as_json: bool, db: str | None, org: str | None, **arguments: Any) -> None:
        with Session(db, org, as_json) as session:
            function(session, **arguments)

    own = list(inspect.signature(function).parameters.values())[1:]
    command.__signature__ = inspect.Signature(own + COMMON)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + COMMON}
    app.command(name, help=function.__doc__)(command)
