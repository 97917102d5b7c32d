"""The bounds on a run's money, tokens and time. Once one is reached, the run starts nothing more.

`budget.py` keeps the jobs that are running within the first two.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from coordinator.agents.registry import ADAPTERS
from coordinator.render.durations import format_clock
from coordinator.render.words import dollars
from datalayer import Invalid
from datalayer.model.records import Usage


class Bounds(NamedTuple):
    budget: float | None = None
    tokens: int | None = None
    until: datetime | None = None

    def require_enforceable(self, presets: Sequence[str | None]) -> None:
        for preset in presets:
            reports = ADAPTERS[preset].reports if preset else frozenset()
            who = preset or "a plain command"
            remedy = "--max-tokens or --until" if "output_tokens" in reports else "--until"
            if self.budget is not None and "cost_usd" not in reports:
                raise Invalid(f"{who} does not report its cost, so --budget cannot bound it. Use {remedy}")
            if self.tokens is not None and "output_tokens" not in reports:
                raise Invalid(f"{who} does not report its tokens, so --max-tokens cannot bound it. Use {remedy}")

    def reached(self, spent: Usage, now: datetime) -> str | None:
        if self.budget is not None and (spent.cost_usd or 0) >= self.budget:
            return f"the budget of {dollars(self.budget)} is reached"
        if self.tokens is not None and (spent.tokens or 0) >= self.tokens:
            return f"the limit of {self.tokens:,} tokens is reached"
        if self.until and now >= self.until:
            return f"it is past {format_clock(self.until)}"
        return None

    def unenforceable(self, finished: Usage) -> str | None:
        """Takes the usage of a job that has finished, which a newer version of its agent may have left out."""
        if self.budget is not None and finished.cost_usd is None:
            return "an agent finished without reporting its cost, so --budget cannot be kept"
        if self.tokens is not None and finished.tokens is None:
            return "an agent finished without reporting its tokens, so --max-tokens cannot be kept"
        return None
