"""The public surface, a line for each thing. A released line never goes. After adding to it:

python -m tests.test_surface > tests/surface.txt
"""

import dataclasses
import inspect
from pathlib import Path

import typer

import coordinator
import datalayer
import planloader
from coordinator.cli.app import build
from coordinator.render.json import task_json
from coordinator.server.http import openapi
from coordinator.server.mcp.tools import TOOLS
from coordinator.server.operations import OPERATIONS
from coordinator.server.schemas import schema_of


def signature(function):
    plain = (each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values())
    shown = (
        each.replace(default=...) if callable(each.default) and each.default is not each.empty else each
        for each in plain
    )
    return str(inspect.Signature([each for each in shown if each.name not in ("self", "cls")]))


def members(name, kind):
    if issubclass(kind, Exception):
        yield f"{name}({', '.join(base.__name__ for base in kind.__bases__)}) code={kind.code}"
        return
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    if hasattr(kind, "_fields"):
        yield f"{name}({', '.join(kind._fields)})"
    for member, value in vars(kind).items():
        if not member.startswith("_") and member not in getattr(kind, "_fields", ()):
            is_method = inspect.isfunction(value) or isinstance(value, classmethod)
            yield f"{name}.{member}{signature(getattr(kind, member)) if is_method else ''}"
    yield from (f"{name}.{field}" for field in fields)


def python():
    for package in (coordinator, datalayer, planloader):
        for name in package.__all__:
            value, named = getattr(package, name), f"{package.__name__}.{name}"
            yield from [named, *members(named, value)] if inspect.isclass(value) else [named + signature(value)]
    with datalayer.open_datalayer(":memory:") as data:
        for name, part in vars(data).items():
            yield from () if name.startswith("_") else members(f"datalayer.DataLayer.{name}", type(part))
        yield from (f"json task.{key}" for key in task_json(data.tasks.create("task")))


def commands(command, name):
    flags = (flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts))
    yield name
    yield from (f"{name} {flag}" for flag in flags)
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def routes():
    document = openapi.document()
    for path, methods in document["paths"].items():
        for method, described in methods.items():
            body = described.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            taken = [*(each["name"] for each in described.get("parameters", ())), *body.get("properties", ())]
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} {name}" for name in taken)
    for shape, schema in document["components"]["schemas"].items():
        yield from (f"reply {shape}.{name}" for name in schema["properties"])


def tools():
    for name, operation in [*TOOLS.items(), ("load_plan", OPERATIONS["load_local_plan"])]:
        yield from (f"tool {name} {argument}" for argument in schema_of(operation.takes)["properties"])


def surface():
    return sorted({*python(), *commands(typer.main.get_command(build()), "jetpack"), *routes(), *tools()})


def test_the_surface_is_as_recorded():
    recorded, now = set(Path(__file__).with_name("surface.txt").read_text().splitlines()), set(surface())
    assert {"gone": recorded - now, "new": now - recorded} == {"gone": set(), "new": set()}


if __name__ == "__main__":
    print(*surface(), sep="\n")
