"""Reads the TOML that describes a mixed fleet."""

import shlex
import tomllib
from typing import Any

from coordinator.runner.settings import Crew, crew, model_names
from datalayer import Invalid

KEYS: dict[str, tuple[type, ...]] = {
    "command": (list, str),
    "preset": (str,),
    "models": (list, str),
    "count": (int,),
    "skills": (list, str),
    "lane": (str,),
}


def read_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise Invalid(f"it is not TOML: {error}") from None


def read_fleet(document: dict[str, Any], lane: str) -> list[Crew]:
    workers = document.get("workers")
    if set(document) != {"workers"} or not workers or not isinstance(workers, dict):
        raise Invalid("it must hold only tables such as [workers.backend], each with a command or a preset")
    return [_crew_from(name, table, lane) for name, table in workers.items()]


def _crew_from(name: str, table: Any, lane: str) -> Crew:
    if not isinstance(table, dict):
        raise Invalid(f"workers.{name} is not a table. Put its settings under [workers.{name}]")
    for key, value in table.items():
        if key not in KEYS:
            raise Invalid(f"workers.{name}.{key} is not a setting. Use: {', '.join(KEYS)}")
        if type(value) not in KEYS[key] or (isinstance(value, list) and not all(isinstance(v, str) for v in value)):
            raise Invalid(f"workers.{name}.{key} must be {'a whole number' if key == 'count' else 'text'}")
    command = table.get("command", [])
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise Invalid(f"workers.{name}.command: {error}. Write it as a list of words") from None
    models = table.get("models", [])
    if models and not table.get("preset"):
        raise Invalid(f"workers.{name}.models needs a preset. A command names its model among its own arguments")
    made = crew(
        name, words, table.get("preset"), table.get("count", 1), table.get("skills", []), table.get("lane", lane)
    )
    return made._replace(models=model_names([models] if isinstance(models, str) else models))
