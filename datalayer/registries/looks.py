"""The last look at each pull request, so that a page can show it without asking GitHub."""

import json
from datetime import datetime
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.model.records import from_millis
from datalayer.registries.deliveries import OURS

SAVE = """
INSERT INTO looks (url, looked_at, found) VALUES (:url, :now, :found)
ON CONFLICT (url) DO UPDATE SET looked_at = :now, found = :found"""


def save(tx: Transaction, url: str, found: dict[str, Any]) -> None:
    tx.run(SAVE, url=url, found=json.dumps(found))


def get(tx: Transaction, url: str) -> tuple[datetime, dict[str, Any]] | None:
    for looked_at, found in tx.rows("SELECT looked_at, found FROM looks WHERE url = :url", url=url):
        return from_millis(looked_at), json.loads(found)
    return None


def latest_time(tx: Transaction) -> int | None:
    ours = f"SELECT url FROM pull_requests WHERE {OURS}"
    latest: int | None = tx.column(f"SELECT max(looked_at) FROM looks WHERE url IN ({ours})")[0]
    return latest
