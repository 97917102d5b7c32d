"""Imports claude-queue's state folder: queues/PROJECT/[sessions/SESSION/]{pending,active}/ID.msg."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from coordinator.compat.claude_queue.scope import IMPORTED, Scope, current_queue, identify, key
from coordinator.compat.importers.result import Imported
from coordinator.service.operations import Service
from datalayer import Invalid
from datalayer.compat.claude_queue import ID, Incoming
from datalayer.engine import location
from datalayer.model import validation

MESSAGE_FOLDERS = ("pending", "active", "sessions/*/pending", "sessions/*/active")


def state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")


def default_root() -> Path:
    return Path(os.environ.get("CLAUDE_QUEUE_STATE_DIR") or state_home() / "claude-message-queue")


def has_messages(root: Path) -> bool:
    return bool(_files(root / "queues" / _own_key()))


def import_folder(jetpack: Service, folder: str | os.PathLike[str], *, dry_run: bool) -> Imported:
    """Import the current project's queue from a state folder, or one queue from its own folder. Files are only read."""
    try:
        queue, warnings = _choose(Path(folder))
        files = _files(queue)
        warnings += [f"{file.name} is not named as a message, and was skipped" for file in files if not _time(file)]
        files = [file for file in files if _time(file)]
        incoming = list({file.stem: _read(queue, file) for file in files}.values())
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}. Check its permissions") from None
    backlog = current_queue(jetpack)
    added = backlog.messages.take_in(incoming, dry_run=dry_run)

    active = {file.stem for file in files if file.parent.name == "active"}
    warnings += [f"{message.id} was active, and is pending again" for message in added if message.id in active]
    if owned := sum(bool(message.task.owner) for message in added):
        warnings.append(f"{owned} message(s) belong to sessions. Resume those, or run: jetpack queue adopt")
    if Scope().store not in (None, location.absolute(backlog.store), os.environ.get("JETPACK_DB")):
        warnings.append(f"jetpack queue looks in {Scope().store}. Unset CLAUDE_QUEUE_STATE_DIR, or import with --db")
    tasks = [message.task for message in added]
    return Imported("claude-queue", len(added), len(incoming) - len(added), tasks, [(0, text) for text in warnings])


def _own_key() -> str:
    return key(identify(Path.cwd())[0])


def _files(queue: Path) -> list[Path]:
    return sorted(
        (file for place in MESSAGE_FOLDERS for file in queue.glob(f"{place}/*.msg")), key=lambda file: file.name
    )


def _is_queue(folder: Path) -> bool:
    return any(next(folder.glob(place), None) for place in MESSAGE_FOLDERS)


def _choose(folder: Path) -> tuple[Path, list[str]]:
    if _is_queue(folder):
        return folder, []
    parent = folder / "queues" if (folder / "queues").is_dir() else folder
    queues = sorted(filter(_is_queue, parent.iterdir()))
    if not queues:
        raise Invalid("it holds no queue of claude-queue. Name its state folder, or a file to import")
    own = parent / _own_key()
    others = []
    for queue in queues:
        files = [] if queue == own else _files(queue)
        if files:
            remedy = f"Import there, or here with: jetpack import {queue}"
            others.append(f"{len(files)} message(s) of {_project(queue)} were left. {remedy}")
    if others and own not in queues:
        raise Invalid(f"it has no queue for this project. {'; '.join(others)}")
    return own, others


def _project(queue: Path) -> str:
    label = queue / "project"
    return os.fsdecode(label.read_bytes()).strip() if label.is_file() else "another project"


def _time(file: Path) -> datetime | None:
    try:
        return datetime.fromisoformat(file.stem[-16:]).astimezone(UTC) if re.fullmatch(ID, file.stem) else None
    except ValueError:
        return None


def _read(queue: Path, file: Path) -> Incoming:
    if file.stat().st_size > validation.MAX_TEXT_BYTES:
        raise Invalid(f"{file} is over the limit of 1 MB. Shorten or remove it")
    text = validation.text(file.read_bytes().decode(errors="surrogateescape"), f"message in {file}")
    session = file.parent.parent
    created = _time(file)
    assert created
    return Incoming(file.stem, text, None if session == queue else IMPORTED + session.name, created)
