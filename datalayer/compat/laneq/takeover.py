"""Converts laneq's SQLite file into a jetpack store, in place."""

import re
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from datalayer.compat.laneq.file import holds_queue, read_queue
from datalayer.compat.laneq.importer import WHY, QueueImport
from datalayer.engine import migrations
from datalayer.engine.drivers import connect
from datalayer.engine.drivers.backups import copy_database
from datalayer.engine.transaction import Transaction, TransactionContext
from datalayer.tasks import tree

# These triggers make a running laneq fail, instead of keeping a separate queue in the same file.
FREEZE = [
    f"""CREATE TRIGGER taken_over_{change.lower()} BEFORE {change} ON directives
    BEGIN SELECT RAISE(ABORT, 'jetpack has taken this queue over. Use: jetpack laneq'); END"""
    for change in ("INSERT", "UPDATE", "DELETE")
]


class TakenOver(NamedTuple):
    backup: Path
    pruned: list[Path]
    warnings: list[str]


def take_over(path: str, actor: str, keep_backups: int) -> TakenOver | None:
    """Returns None if another process has already converted the file. The backup is finished first and the conversion
    is one transaction, so a killed process leaves either laneq's file or a complete store."""
    with closing(connect(path)) as driver:
        tx = Transaction(TransactionContext(driver, "default", actor, None, {}), "write", settled=False)
        if not holds_queue(driver):
            return None
        queue = read_queue(driver)
        file = Path(path).expanduser()
        backup = _unused_backup_name(file)
        copy_database(file, backup)
        driver.send([(sql, {}) for sql in FREEZE])
        migrations.apply(driver, 0, migrations.FORMAT)
        incoming = QueueImport(tx, queue, "")
        if incoming.tasks:
            tree.insert(tx, incoming.tasks, WHY, incoming.columns)
        incoming.finish(tx)
        tx.log(None, "taken over", "; ".join([f"laneq's file is kept as {backup.name}", *incoming.warnings]))
        tx.commit()
    pruned = _prune(backup, keep_backups)
    return TakenOver(backup, pruned, incoming.warnings)


def _unused_backup_name(file: Path) -> Path:
    backup = file.with_name(f"{file.name}.backup-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
    while backup.exists():
        backup = backup.with_name(f"{backup.name}-2")
    return backup


def _prune(backup: Path, keep: int) -> list[Path]:
    pattern = re.escape(backup.name.rpartition(".backup-")[0]) + r"\.backup-[0-9]{8}T[0-9]{6}Z[-0-9]*"
    older = [path for path in backup.parent.iterdir() if path != backup and re.fullmatch(pattern, path.name)]
    pruned = sorted(older, reverse=True)[keep - 1 :]
    for path in pruned:
        path.unlink(missing_ok=True)
    return pruned
