"""Adds what is new in the public surface to added.txt, and never takes anything away:

    python -m tests.surface.record

Each file in released/ holds what one release added. Nothing writes there. At a release, run this command, move
added.txt to released/VERSION.txt, leave an empty added.txt, and append the file's SHA-256 to RELEASES.
"""

import sys
from pathlib import Path

import typer

import coordinator
import datalayer
import planloader
from coordinator.cli.app import build
from coordinator.render.json import task_json
from coordinator.server.errors import HTTP_STATUS
from coordinator.server.http import openapi
from coordinator.server.mcp.tools import TOOLS
from coordinator.server.operations import OPERATIONS
from coordinator.server.schemas import schema_of
from datalayer.model.validation import EDITABLE
from tests.surface import facts, fronts, python_api

FOLDER = Path(__file__).parent
COMMAND = "python -m tests.surface.record"
# Oldest first. An entry never changes.
RELEASES = {
    "0.1.0": "2b9419af41ea190ef235d7cd5d2ba44844f26b562a19f8a4c7ebf1e6299de7a2",
}


def surface():
    # These two are opened. Their constructors take an inner type.
    found = python_api.describe([coordinator, datalayer, planloader], [coordinator.Coordinator, datalayer.DataLayer])
    for method, names in (("create", EDITABLE.keys() - {"title"}), ("update", EDITABLE)):  # Their `**values`.
        found.update((f"Tasks.{method} {name}", claim) for name in names for claim in ("by name", "optional"))
    found.update(fronts.command("jetpack", typer.main.get_command(build())), fronts.routes(openapi.document()))
    for name, operation in (TOOLS | {"load_plan (stdio)": OPERATIONS["load_local_plan"]}).items():
        found.update(fronts.request(f"tool {name}", schema_of(operation.takes), {}))
    found.update((f"error {kind.code}", f"has the status {status}") for kind, status in HTTP_STATUS.items())
    with datalayer.open_datalayer(":memory:") as data:
        found.update((f"json task.{key}", "exists") for key in task_json(data.tasks.create("task")))
    return found


def check(now, folder=FOLDER, releases=RELEASES):
    """All that is recorded, and what breaks. Each release is checked in turn, so that no later line excuses a break."""
    recorded, broken = set(), set()
    for name in [*(f"released/{version}.txt" for version in releases), "added.txt"]:
        recorded |= facts.parse((folder / name).read_text())
        broken |= facts.breaks(recorded, now)
    return recorded, broken


def refusal(broken):
    return (
        f"This breaks programs that use jetpack:\n\n{facts.dump(broken)}\n"
        "Keep the old form working. Only what was never released may go: delete it from tests/surface/added.txt."
    )


def add(now, folder=FOLDER, releases=RELEASES):
    recorded, broken = check(now, folder, releases)
    if broken:
        sys.exit(refusal(broken))
    added = folder / "added.txt"
    added.write_text(facts.dump(facts.parse(added.read_text()) | (now - recorded)))


if __name__ == "__main__":
    add(surface())
