"""The options that several commands share."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from coordinator.render.durations import parse_duration, parse_moment
from datalayer import Invalid


def checked(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap a parser so that an invalid value is reported as a usage error."""

    def parser(text: str) -> Any:
        try:
            return parse(text)
        except Invalid as error:
            raise BadParameter(str(error)) from None

    return parser


def duration(*names: str, help: str) -> Any:
    return Option(*names, parser=checked(parse_duration), metavar="D", help=help)


def moment(*, past: bool = False, help: str) -> Any:
    return Option(
        parser=checked(lambda text: parse_moment(text, datetime.now(UTC), past=past)), metavar="TIME", help=help
    )


def commas(values: list[str] | None) -> list[str]:
    """A list may be given with commas, by repeating its option, or both."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


Id = Annotated[str, Argument(metavar="ID", help="Such as bd-0001.2, or just 1.2.")]
Agent = Annotated[
    str | None,
    Option("--agent", metavar="NAME", help="Who is acting. Default: JETPACK_AGENT, else your login."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would happen, and write nothing.")]
Plan = Annotated[str | None, Option("--plan", metavar="ID", help="Only this plan.")]


Writable = Annotated[
    list[str] | None, Option("--writable", metavar="PATH", help="Let the sandbox write there too. Repeatable.")
]
Readable = Annotated[
    list[str] | None, Option("--readable", metavar="PATH", help="Let the sandbox read there too. Repeatable.")
]
Variables = Annotated[
    list[str] | None, Option("--env", metavar="NAME", help="Let this variable into the sandbox. Repeatable.")
]
