"""What reviewers last said of many tasks, in one query."""

from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.changes import PERSON, NeedKind
from datalayer.tasks import rows

LATEST_LAST = f"""
SELECT changes.item_id, evidence.digest, evidence.passed, evidence.detail
FROM evidence JOIN changes ON changes.id = evidence.change_id
WHERE evidence.kind = '{NeedKind.REVIEW}' AND evidence.digest <> '{PERSON}'
    AND SCOPE
ORDER BY evidence.change_id, evidence.number"""


class Review(NamedTuple):
    reviewer: str
    approved: bool
    said: str

    @property
    def heading(self) -> str:
        return "The reviewer approved" if self.approved else "The reviewer asked for changes"


def latest(tx: Transaction, scope: str, **arguments: Any) -> dict[str, Review]:
    """Of the tasks in a scope that an agent has reviewed."""
    found = tx.rows(LATEST_LAST.replace("SCOPE", rows.about(scope)), **arguments)
    return {task_id: Review(reviewer, bool(passed), said) for task_id, reviewer, passed, said in found}
