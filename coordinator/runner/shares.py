"""How a budget is shared out. Amounts are whole numbers in one measure: millionths of a dollar, or tokens.

No share is more than what is free, so what is spent plus what is promised stays within the budget.
"""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

# Less than this part of a job's cost buys too little to be worth starting an agent again.
CRUMBS_IN_A_JOB = 20


class Pool(NamedTuple):
    budget: int
    spent: int
    promised: int
    """What jobs may still spend without asking."""
    seats: int
    """How many more jobs could be at work at once. Each is left a part, so that a large budget slows nothing."""

    @property
    def free(self) -> int:
        return max(self.budget - self.spent - self.promised, 0)


class Price(NamedTuple):
    """What a job is expected to cost."""

    usual: int
    ample: int
    """Enough for three jobs in four."""


def price(costs: Sequence[int], guess: int) -> Price:
    """`guess` serves until a job has ended."""
    known = sorted(cost for cost in costs if cost > 0) or [max(guess, 1)]
    return Price(median_low(known), known[len(known) * 3 // 4])


def for_new_job(pool: Pool, price: Price, for_reviews: int) -> int:
    """0 if it is not to start now. A few jobs that finish are worth more than many that are cut short."""
    free = max(pool.free - for_reviews, 0)
    if free >= price.ample:
        return _even_part(free, pool.seats, price.ample)
    # What running jobs leave may yet make a whole share.
    if pool.promised or 2 * free < price.usual:
        return 0
    return free


def for_begun_work(pool: Pool, price: Price, spent_so_far: int) -> int:
    """For a job that has spent its share, a reminder or a review. They protect what is paid for, so they take less."""
    if CRUMBS_IN_A_JOB * pool.free < price.usual:
        return 0
    # Each pause costs a start, so a job that turns out large is given more each time.
    return _even_part(pool.free, pool.seats, max(price.ample, 2 * spent_so_far))


def _even_part(free: int, seats: int, wanted: int) -> int:
    return free // max(min(seats, free // wanted), 1)
