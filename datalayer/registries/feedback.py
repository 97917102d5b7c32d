"""The tasks that were added for what happened on a pull request. By these, a second look knows what is new."""

from enum import StrEnum
from typing import NamedTuple

from datalayer.engine.transaction import Transaction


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


def settle(tx: Transaction, item_id: str) -> None:
    tx.run("UPDATE feedback SET is_settled = 1 WHERE item_id = :id", id=item_id)


def forget(tx: Transaction, item_id: str) -> None:
    """If its cause comes back, that is new."""
    tx.run("DELETE FROM feedback WHERE item_id = :id", id=item_id)
