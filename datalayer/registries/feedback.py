"""The tasks that were added for what happened on a pull request. By these, a second look knows what is new."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import to_millis


class Cause(StrEnum):
    CHECK = "check"
    BASE = "base"
    """A check that fails on the base too."""
    UNMENDED = "unmended"
    """A check that agents have not mended."""
    THREAD = "thread"
    REVIEW = "review"


class Feedback(NamedTuple):
    item_id: str
    cause: Cause
    subject: str
    """The check's name, or GitHub's id of the thread or the review."""
    covers: tuple[str, ...]
    """The commit that the check failed on, or the ids of the comments."""
    is_settled: bool = False
    """A comment has had its reply, or the pull request has been green since the check failed."""


def of(tx: Transaction, url: str) -> list[Feedback]:
    """Oldest first."""
    sql = """SELECT item_id, cause, subject, covers, is_settled FROM feedback JOIN items ON id = item_id
        WHERE url = :url AND org = :org ORDER BY seq"""
    return [
        Feedback(item_id, Cause(cause), subject, tuple(covers.split()), bool(is_settled))
        for item_id, cause, subject, covers, is_settled in tx.rows(sql, url=url)
    ]


def add(tx: Transaction, url: str, item_id: str, cause: Cause, subject: str, covers: tuple[str, ...]) -> None:
    sql = """INSERT INTO feedback (item_id, url, cause, subject, covers, is_settled)
        VALUES (:id, :url, :cause, :subject, :covers, 0)"""
    tx.run(sql, id=item_id, url=url, cause=str(cause), subject=subject, covers=" ".join(covers))


def is_settled(tx: Transaction, item_id: str) -> bool:
    return bool(tx.rows("SELECT 1 FROM feedback WHERE item_id = :id AND is_settled = 1", id=item_id))


def claim_reply(tx: Transaction, item_id: str, sender: str, since: datetime) -> bool:
    """False if another sender has claimed it since that time."""
    taken = "SELECT 1 FROM feedback WHERE item_id = :id AND sender <> :sender AND sending_at >= :since"
    if tx.rows(taken, id=item_id, sender=sender, since=to_millis(since)):
        return False
    tx.run("UPDATE feedback SET sender = :sender, sending_at = :now WHERE item_id = :id", id=item_id, sender=sender)
    return True


def settle(tx: Transaction, item_id: str) -> None:
    tx.run("UPDATE feedback SET is_settled = 1 WHERE item_id = :id", id=item_id)


def forget(tx: Transaction, item_id: str) -> None:
    """If its cause comes back, that is new."""
    tx.run("DELETE FROM feedback WHERE item_id = :id", id=item_id)
