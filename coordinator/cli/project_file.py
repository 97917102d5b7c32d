"""`jetpack.toml`, which gives the options of `run` their defaults. The command's own options say what it may hold."""

import os
import re
import shlex
from datetime import date, time
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from typer import BadParameter, Context

from coordinator.cli.running import plan_file
from coordinator.cli.running.fleet_file import read_toml
from coordinator.cli.session import read_text
from coordinator.runner.settings import PROJECT_FILE
from coordinator.sandbox.grants import Grants, checked
from datalayer import Invalid
from datalayer.engine import location

NAME = PROJECT_FILE
PATHS = ("fleet", "db")
GRANTED_PATHS = ("writable", "readable")
NO_BREAK_SPACE = re.compile("(?m)^[^#\n]*\xa0")


class ProjectFile(NamedTuple):
    path: Path
    workers: dict[str, Any] | None
    preset: str | None


def apply(context: Context, named: str | None) -> None:
    """Set the command's defaults from the file, and leave a `ProjectFile` in the context's `meta`.

    Call it from an eager callback, so that it runs before the other options are read.
    """
    path = Path(named or _usual_path()).absolute()
    if not (named or path.exists()):
        return
    text = read_text(str(path))
    try:
        document = _parse(text)
        if unknown := set(document) - {"run", "workers"}:
            raise Invalid(f"{min(unknown)} is not a table that it may have. Put options under [run]")
        table = document.get("run", {})
        if not isinstance(table, dict):
            raise Invalid("run is not a table. Put options under [run]")
        context.default_map = dict(_default(context, path.parent, key, value) for key, value in table.items())
    except Invalid as error:
        raise Invalid(f"{os.path.relpath(path)}: {error}") from None
    context.meta[NAME] = ProjectFile(path, document.get("workers"), table.get("preset"))


def preset() -> tuple[str | None, list[str]]:
    """The first preset that the project's file names, and its further arguments."""
    path = _usual_path()
    if not path.exists():
        return None, []
    try:
        document = _parse(read_text(str(path)))
        workers = document.get("workers")
        worker_tables = list(workers.values()) if isinstance(workers, dict) else []
        for table in (*worker_tables, document.get("run")):
            if isinstance(table, dict) and table.get("preset"):
                return _word(table["preset"]), _command_words(table.get("command", []))
    except (Invalid, ValueError) as error:
        raise Invalid(f"{os.path.relpath(path)}: {error}") from None
    return None, []


def verify() -> str | None:
    """The check that the project's file names."""
    path = _usual_path()
    if not path.exists():
        return None
    try:
        table = _parse(read_text(str(path))).get("run")
        return _word(table["verify"]) if isinstance(table, dict) and table.get("verify") else None
    except (Invalid, ValueError) as error:
        raise Invalid(f"{os.path.relpath(path)}: {error}") from None


def grants() -> Grants | None:
    """What the project's file lets into the sandbox. None if it switches that off."""
    path = _usual_path()
    if not path.exists():
        return Grants()
    try:
        table = _parse(read_text(str(path))).get("run")
        if not isinstance(table, dict):
            return Grants()
        if table.get("sandbox") is False or table.get("no-sandbox") is True:
            return None
        return checked(*(_words(path.parent, key, table.get(key, [])) for key in ("writable", "readable", "env")))
    except (Invalid, ValueError) as error:
        raise Invalid(f"{os.path.relpath(path)}: {error}") from None


def _words(folder: Path, key: str, value: Any) -> list[str]:
    """The values of an option that may be repeated."""
    words = list(map(_word, value if isinstance(value, list) else [value]))
    if key in GRANTED_PATHS:
        return [str(folder / os.path.expanduser(word)) for word in words]
    return words


def _parse(text: str) -> dict[str, Any]:
    # Text pasted from a web page may have no-break spaces, and a shell does not split words at them.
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
        hint = f"Did you mean {close[0]}?" if close else "See: jetpack run --help"
        raise Invalid(f"run.{key} is not an option. {hint}")
    option, negated = spellings[key]
    if getattr(option, "is_flag", False):
        if not isinstance(value, bool):
            raise Invalid(f"run.{key} must be true or false, with no quotes")
        return str(option.name), not value if negated else value
    try:
        if option.nargs == -1:
            value = _command_words(value)
        elif option.multiple:
            value = _words(folder, key, value)
        else:
            value = _word(value)
            is_path = plan_file.is_file(value) if key == "plan" else key in PATHS
            if is_path and "://" not in value:
                value = str(folder / os.path.expanduser(location.plain(value)))
        option.type_cast_value(context, value)
    except (BadParameter, ValueError) as error:
        raise Invalid(f"run.{key}: {error}") from None
    return str(option.name), value


def _command_words(value: Any) -> list[str]:
    """A command may be given as a list of words, or as one text to split as a shell would."""
    words = value if isinstance(value, list) else shlex.split(_word(value))
    return list(map(_word, words))


def _word(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | date | time) or "\0" in str(value):
        raise ValueError("it must be text in quotes, or a number")
    return str(value)
