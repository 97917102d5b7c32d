"""Prints the options, routes, tools and methods of whichever jetpack is installed, as nested JSON objects."""

import inspect
import json

import typer

import coordinator
import datalayer
import planloader
from coordinator.cli.app import build
from coordinator.server.http import openapi
from coordinator.server.mcp.tools import TOOLS
from coordinator.server.schemas import schema_of

PARTS = "tasks", "events", "projects", "organisations", "select_lists", "agents", "tokens"


def options(command):
    names = [name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)]
    found = dict.fromkeys(name for name in names if name.startswith("-"))
    return found | {word: options(inner) for word, inner in getattr(command, "commands", {}).items()}


def members(thing):
    found = {}
    for name, member in inspect.getmembers(thing):
        if not name.startswith("_"):
            found[name] = dict.fromkeys(inspect.signature(member).parameters if inspect.isroutine(member) else ())
    return found


def rest():
    document = openapi.document()
    found = {name: dict.fromkeys(it.get("properties", ())) for name, it in document["components"]["schemas"].items()}
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            found[f"{method} {path}"] = dict.fromkeys(parameter["name"] for parameter in route.get("parameters", ()))
    return found


def python():
    found = {package.__name__: dict.fromkeys(package.__all__) for package in (coordinator, datalayer, planloader)}
    found |= {kind.__name__: members(kind) for kind in (coordinator.Coordinator, coordinator.TaskGraph)}
    with datalayer.open_datalayer(":memory:") as data:
        return found | {"data": members(data)} | {part: members(getattr(data, part)) for part in PARTS}


if __name__ == "__main__":
    commands = options(typer.main.get_command(build()))
    tools = {name: dict.fromkeys(schema_of(tool.takes)["properties"]) for name, tool in TOOLS.items()}
    print(json.dumps({"commands": commands, "rest": rest(), "tools": tools, "python": python()}))
