"""What a run reads of a finished plan, and records of its audit."""

import builtins
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from coordinator.secrets.masking import mask
from coordinator.service.coordinator import Coordinator
from datalayer.model import validation
from datalayer.model.records import Usage

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from datalayer.model.audits import Audit, Finding
    from datalayer.model.whole_plan import WholePlan


class AuditOperations(Coordinator):
    def audits(self, plan_id: str | None = None) -> "builtins.list[Audit]":
        """Oldest first."""
        from datalayer.tasks import audits

        return self._store.read(lambda tx: audits.of(tx, plan_id))

    def finished_plans(self) -> dict[str, int]:
        from datalayer.tasks import audits

        return self._store.read(audits.finished_plans)

    def whole_plan(self, plan_id: str) -> "WholePlan":
        from datalayer.queries.whole_plan import read

        return self._store.read(lambda tx: read(tx, plan_id))

    def begin_audit(self, draft: "Audit") -> "Audit | None":
        from datalayer.tasks import audits

        return self._store.write(lambda tx: audits.begin(tx, draft))

    def renew_audit(self, audit: "Audit", usage: Usage) -> bool:
        from datalayer.tasks import audits

        return self._store.write(lambda tx: audits.renew(tx, audit, usage))

    def conclude_audit(self, audit: "Audit", findings: "Sequence[Finding]", lane: str) -> "Audit":
        from datalayer.model.audits import Finding
        from datalayer.tasks import audits

        audit = audit._replace(said=_as_text(audit.said))
        safe = [Finding(_as_text(title), _as_text(text), asks and _as_text(asks)) for title, text, asks in findings]
        return self._store.write(lambda tx: audits.conclude(tx, audit, safe, lane))


def _as_text(text: str) -> str:
    return re.sub(validation.NOT_TEXT, "\ufffd", mask(text))
