"""`jetpack.toml`, which gives the options of `run` their defaults. The command's own options say what it may hold."""

import os
import re
import shlex
from datetime import date, time
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from typer import BadParameter, Context

from coordinator.cli.session import read_text
from coordinator.runner.settings import PROJECT_FILE, read_toml
from datalayer import Invalid
from datalayer.engine import location

NAME = PROJECT_FILE
PATHS = ("fleet", "db")
NO_BREAK_SPACE = re.compile("(?m)^[^#\n]*\xa0")


class ProjectFile(NamedTuple):
    path: Path
    workers: dict[str, Any] | None


def apply(context: Context, named: str | None) -> None:
    """For a callback that runs before the other options are read. Leaves a `ProjectFile` in the context's `meta`."""
    path = Path(named or _usual_path()).absolute()
    if not (named or path.exists()):
        return
    text = read_text(str(path))
    try:
        document = _parse(text)
        if unknown := set(document) - {"run", "workers"}:
            raise Invalid(f"{min(unknown)} is not a table that it may have. Put options under [run]")
        if not isinstance(table := document.get("run", {}), dict):
            raise Invalid("run is not a table. Put options under [run]")
        context.default_map = dict(_default(context, path.parent, key, value) for key, value in table.items())
    except Invalid as error:
        raise Invalid(f"{os.path.relpath(path)}: {error}") from None
    context.meta[NAME] = ProjectFile(path, document.get("workers"))


def preset() -> tuple[str | None, list[str]]:
    """The first preset that the project's file names, and its further arguments."""
    if not (path := _usual_path()).exists():
        return None, []
    try:
        document = _parse(read_text(str(path)))
        workers = document.get("workers")
        for table in (*(workers.values() if isinstance(workers, dict) else ()), document.get("run")):
            if isinstance(table, dict) and table.get("preset"):
                words = table.get("command", [])
                return _word(table["preset"]), list(
                    map(_word, words if isinstance(words, list) else shlex.split(_word(words)))
                )
    except (Invalid, ValueError) as error:
        raise Invalid(f"{os.path.relpath(path)}: {error}") from None
    return None, []


def _parse(text: str) -> dict[str, Any]:
    # Text from a web page has them, and a shell takes "npm ci" with one for a single word.
    if found := NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, found.end()) + 1
        raise Invalid(f"line {line} has a no-break space. Type a plain one, or \\u00a0 if it is meant")
    return read_toml(text)


def _usual_path() -> Path:
    return location.place(Path.cwd(), str(location.own_folder() / "jetpack.db")).top / NAME


def _default(context: Context, folder: Path, key: str, value: Any) -> tuple[str, Any]:
    """The name of the parameter that a key sets, and its value as the command line would give it."""
    spellings = {
        spelling.lstrip("-"): (option, spelling in option.secondary_opts)
        for option in context.command.params
        for spelling in (*option.opts, *option.secondary_opts)
        if not option.is_eager
    }
    if key not in spellings:
        close = get_close_matches(key, spellings, 1)
        raise Invalid(
            f"run.{key} is not an option. " + (f"Did you mean {close[0]}?" if close else "See: jetpack run --help")
        )
    option, negated = spellings[key]
    if getattr(option, "is_flag", False):
        if not isinstance(value, bool):
            raise Invalid(f"run.{key} must be true or false, with no quotes")
        return str(option.name), value != negated
    try:
        if option.multiple or option.nargs == -1:
            listed = value if isinstance(value, list) else shlex.split(_word(value)) if option.nargs == -1 else [value]
            value = list(map(_word, listed))
        else:
            value = _word(value)
            if key in PATHS and "://" not in value:
                value = str(folder / os.path.expanduser(location.plain(value)))
        option.type_cast_value(context, value)
    except (BadParameter, ValueError) as error:
        raise Invalid(f"run.{key}: {error}") from None
    return str(option.name), value


def _word(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | date | time) or "\0" in str(value):
        raise ValueError("it must be text in quotes, or a number")
    return str(value)
