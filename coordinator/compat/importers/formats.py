"""Detects which of the formats of `jetpack import` an input has, and imports it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from coordinator.compat.importers import beads, taskmaster
from coordinator.compat.importers.result import Imported
from coordinator.service.operations import Service
from datalayer import Invalid

SQLITE_HEADER = b"SQLite format 3\0"


def is_text(path: str) -> bool:
    """True unless the path is a folder or a SQLite database. A pipe is not inspected: it can be read only once."""
    with suppress(OSError):
        if path != "-" and Path(path).is_file():
            with open(path, "rb") as file:
                return file.read(len(SQLITE_HEADER)) != SQLITE_HEADER
        return path == "-" or not Path(path).is_dir()
    return True


def import_queue(jetpack: Service, path: Path, *, dry_run: bool) -> Imported:
    """Import claude-queue's state folder or laneq's database."""
    if path.is_dir():
        from coordinator.compat.claude_queue.state_folder import import_folder

        return import_folder(jetpack, path, dry_run=dry_run)
    tasks, unchanged, warnings = jetpack.import_laneq(str(path.absolute()), dry_run=dry_run)
    return Imported("laneq", len(tasks), unchanged, tasks, [(0, warning) for warning in warnings])


def import_text(jetpack: Service, text: str, *, dry_run: bool) -> Imported:
    document = None
    with suppress(ValueError, RecursionError):
        document = json.loads(text)
    if taskmaster.tags(document):
        format = "taskmaster"
        backlogs = taskmaster.read(document)
    else:
        rows = _rows(text, document)
        if rows[0][1].get("type") == "jetpack":
            added = jetpack.data.restore((row for _, row in rows), dry_run=dry_run)
            return Imported("jetpack", added, sum(row.get("type") == "item" for _, row in rows) - added, [], [])
        format = "beads"
        backlogs = [beads.read(rows)]
    tasks, unchanged, warnings = jetpack.import_backlogs(backlogs, dry_run=dry_run)
    return Imported(format, sum(task.item_type != "plan" for task in tasks), unchanged, tasks, warnings)


def _rows(text: str, document: Any) -> list[tuple[int, dict[str, Any]]]:
    """An object for each line, or for each entry if the whole text is an array."""
    if isinstance(document, list):
        rows = list(enumerate(document, start=1))
    else:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
        is_one_document = bool(lines) and lines[0][1].strip() in ("{", "[")
        rows = [(1, _parse(1, text))] if is_one_document else [(number, _parse(number, line)) for number, line in lines]
    if not rows:
        raise Invalid("there is nothing in it to import")
    for number, row in rows:
        if not isinstance(row, dict):
            raise Invalid(f"line {number} is not a JSON object. Mend or remove it")
    return rows


def _parse(first_line: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        why = getattr(error, "msg", "too large")
        raise Invalid(f"line {line} is not JSON ({why}). Mend it, or for a markdown plan use: jetpack load") from None
