"""Builds the Typer application, with only the command that was called."""

import inspect
import os
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from coordinator.cli.commands import COMMANDS, GROUPS, OWN_PARSERS, SECTIONS
from coordinator.cli.session import Session

HELP = """Run coding agents on a markdown plan, and get a pull request that you can merge.

\b
  jetpack init                              once: find your agent and check
  jetpack run --plan plan.md --pr --detach  in the evening: start the work
  jetpack report                            in the morning: see what needs you

Every command takes --json and --db. Exit codes: 0 success, 1 error, 2 wrong usage, 3 nothing to claim, 4 refused,
5 a run ended with work left.
"""
ASK_FOR_HELP = ["-h", "--help"]
FUNCTIONS = {name.rstrip("_"): (module, name) for module, names in COMMANDS.items() for name in names}

Db = Annotated[
    str | None,
    typer.Option("--db", metavar="PATH|URL", help="The store. Default: JETPACK_DB, else the repository's own."),
]
Org = Annotated[str | None, typer.Option("--org", metavar="NAME", envvar="JETPACK_ORG", help="The organisation.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
COMMON = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
    for name, annotation, default in (
        ("as_json", Json, False),
        ("db", Db, None),
        ("org", Org, None),
        ("called", typer.Context, None),
    )
]


class GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            commands = [(name, self.commands[name]) for name in names if name in self.commands]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), it.get_short_help_str(200)) for name, it in commands])


def invoke(arguments: list[str]) -> int:
    if arguments and arguments[0] in FUNCTIONS:  # Typer makes the only command of an application its root.
        name, *words = arguments
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        _register(app, name, _function(name))
        called = f"jetpack {name}"
    else:
        words = arguments
        app = build()
        called = "jetpack"
    command = typer.main.get_command(app)
    status = command.main(words, called, standalone_mode=False, obj=arguments, help_option_names=ASK_FOR_HELP)
    return status or 0


def build() -> typer.Typer:
    """The application with every command."""
    app = typer.Typer(
        cls=GroupedHelp,
        help=HELP,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ASK_FOR_HELP},
    )
    app.callback()(_root)
    for name in FUNCTIONS:
        _register(app, name, _function(name))
    for group, summary in GROUPS.items():
        subcommands = typer.Typer(help=summary, no_args_is_help=True)
        for name, function in import_module(f"{__package__}.commands.registries").SUBCOMMANDS[group].items():
            _register(subcommands, name, function)
        app.add_typer(subcommands, name=group)
    for name, (_, summary) in OWN_PARSERS.items():
        app.command(name, help=summary)(lambda: None)  # Listed only for the help: `cli.run` dispatches these itself.
    return app


def _function(command: str) -> Any:
    module, name = FUNCTIONS[command]
    return getattr(import_module(f"{__package__}.commands.{module}"), name)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"jetpack {version('jetpack-coordinator')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None: ...


def _register(app: typer.Typer, name: str, function: Callable[..., None]) -> None:
    """Register a command. Its first parameter, a `Session`, is replaced by the common options and built from them."""

    def command(called: typer.Context, as_json: bool, db: str | None, org: str | None, **options: Any) -> None:
        with Session(db, org, as_json) as session:
            if os.environ.get("JETPACK_JOB"):
                from coordinator.cli.in_job import in_job

                options = in_job(called, session, options)
            if wants_context:
                options = {**options, "context": called}
            function(session, **options)

    parameters = list(inspect.signature(function).parameters.values())[1:]
    own = [parameter for parameter in parameters if parameter.annotation is not typer.Context]
    wants_context = own != parameters
    command.__signature__ = inspect.Signature(own + COMMON)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + COMMON}
    app.command(name, help=function.__doc__)(command)
