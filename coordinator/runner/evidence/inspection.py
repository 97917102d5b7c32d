"""One run's look at one finished plan. The store lets one run at a time hold the audit or the check that it begins."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from coordinator.agents.jobs import Job
from coordinator.checkouts.checkout import Checkout
from coordinator.processes.launcher import Launcher
from coordinator.runner.budget import Account
from coordinator.runner.context import Run
from coordinator.runner.evidence import session
from coordinator.runner.model import Outcome, Result
from coordinator.runner.settings import Crew
from datalayer.model.audits import Audit, AuditState, Finding
from datalayer.model.records import Usage
from datalayer.model.whole_plan import WholePlan

LEASE = timedelta(minutes=5)
SETTLED = Result(Outcome.COMPLETED)
REOPENED = Result(Outcome.REJECTED)
HELD_ELSEWHERE = Result(Outcome.ELSEWHERE, "another run is at it")


@dataclass
class Inspection:
    """Its thread sets `record` and `agent`, and the loop reads them."""

    run: Run
    plan_id: str
    launcher: Launcher
    auditor: Crew | None
    account: Account
    obstacle: Result | None
    """Why no agent may be started now."""
    finished_at: int
    is_fresh: bool
    """The plan was finished while this run went on."""
    lane: str = ""
    """That of the tasks which it adds."""
    record: Audit | None = None
    """While it holds one."""
    agent: Job | None = None
    renewed: float = field(default_factory=time.time)

    @property
    def usage(self) -> Usage:
        return self.agent.usage if self.agent else Usage()

    @contextmanager
    def holding(self, plan: WholePlan, group: str | None, tree: str, covers: str) -> Iterator[Checkout | None]:
        """Begins a record, and gives a checkout whose lock shows that this run is alive. None if another was first."""
        run = self.run
        name = f"audit-{time.time_ns() // 1000}"
        with session.locked(run, name) as checkout:
            draft = Audit(
                plan=self.plan_id,
                number=max((it.number for it in plan.audits), default=0) + 1,
                group=group,
                branch=run.repository.branch,
                tree=tree,
                covers=covers,
                holder=_holder(checkout),
                preset=self.auditor.preset if self.auditor and not group else None,
                log=_as_text(run.workspace.logs / f"{name}.log"),
            )
            self.record = run.jetpack.begin_audit(draft)
            yield checkout if self.record else None

    @property
    def log(self) -> Path:
        assert self.record
        return log_of(self.run, self.record)

    def conclude(self, state: AuditState, said: str, findings: Sequence[Finding] = ()) -> Audit:
        """Raises `Refused` if another run has taken it for dead."""
        record = self.record
        assert record
        self.record = None
        usage = self.usage if self.agent else record.usage
        ended = record._replace(state=state, said=said, usage=usage)
        return self.run.jetpack.conclude_audit(ended, findings, self.lane)


def log_of(run: Run, audit: Audit) -> Path:
    """Only its name is taken from the store, where others could write any path."""
    return run.workspace.logs / Path(audit.log).name


@contextmanager
def if_abandoned(run: Run, audit: Audit) -> Iterator[bool]:
    """Whether the run that holds it has died. On another machine, only its silence shows that."""
    checkout = Checkout(run.landing.source, Path(audit.holder).name)
    is_free = _holder(checkout) == audit.holder and checkout.acquire(0)
    try:
        yield is_free or bool(audit.seen_at and audit.seen_at + LEASE < run.jetpack.data.now())
    finally:
        checkout.release()


def _holder(checkout: Checkout) -> str:
    return f"{socket.gethostname()}:{_as_text(checkout.folder)}"


def _as_text(path: Path) -> str:
    return bytes(path).decode(errors="replace")
