"""Who works in a run, as the command line and the project's file say between them."""

from contextlib import chdir
from pathlib import Path
from typing import Any

from typer import BadParameter

from coordinator.cli import project_file
from coordinator.cli.options import commas
from coordinator.cli.project_file import ProjectFile
from coordinator.cli.running.fleet_file import read_fleet, read_toml
from coordinator.cli.session import read_text
from coordinator.runner.settings import AUTO, Crew, crew, model_names
from datalayer import Invalid

# If the command line gives any of these, the file's are set aside.
WORKERS = ("command", "preset", "fleet")


def of_options(options: dict[str, Any], typed: set[str], file: ProjectFile | None) -> list[Crew]:
    crews = _crews(options, typed, file)
    models = model_names(options["models"] or ())
    if "models" not in typed:
        # The file's names mean nothing to another agent than the file's.
        is_other_agent = "preset" in typed and file and file.preset not in (None, options["preset"])
        models = () if is_other_agent else models
    elif models and not any(it.preset for it in crews):
        raise BadParameter("--models needs a preset. A command names its model among its own arguments")
    return [it._replace(models=models) if it.preset and not it.models else it for it in crews]


def _crews(options: dict[str, Any], typed: set[str], file: ProjectFile | None) -> list[Crew]:
    chosen = {name: options[name] for name in WORKERS if options[name] and name in typed}
    in_file = {name: options[name] for name in WORKERS if options[name] and name not in typed}
    tables = None
    if not chosen and "fleet" in in_file:
        chosen = {"fleet": in_file["fleet"]}
    elif not chosen and file and file.workers:
        tables = file.workers
    elif not chosen:
        chosen = in_file
    elif set(chosen) == {"command"} and chosen["command"][0].startswith("-"):
        chosen["preset"] = in_file.get("preset")  # No program's name begins so, but its arguments do.
    command, preset, fleet = map(chosen.get, WORKERS)
    if bool(fleet or tables) == bool(command or preset) or ((fleet or tables) and typed & {"size", "skills"}):
        raise BadParameter(
            "give a command after --, or --preset, or else a fleet with no -n or --skills. jetpack init sets one up"
        )
    folder = file.path.parent if file and not typed.intersection(WORKERS) else Path()
    with chdir(folder):  # Programs are found from the folder of the file that names them.
        if not (fleet or tables):
            size = options["size"] or 1
            skills = commas(options["skills"])
            return [crew(options["agent"], command or [], preset, size, skills, options["lane"])]
        text = read_text(fleet) if fleet else ""
        try:
            return read_fleet(read_toml(text) if fleet else {"workers": tables}, options["lane"])
        except Invalid as error:
            raise Invalid(f"{fleet or project_file.NAME}: {error}") from None


def reviewer(review: str | None, crews: list[Crew], lane: str) -> Crew | None:
    if review in (None, "human"):
        return None
    if review != AUTO:
        return crew("reviewer", [], review, 1, [], lane)
    return next((it._replace(name="reviewer", size=1) for it in crews if it.preset), None)
