"""The one order in which tasks are claimed and listed."""

from operator import mul
from typing import NamedTuple


class Rank(NamedTuple):
    """A task's place in the order, with whatever it inherits from tasks that wait on it."""

    priority: int
    """An index into critical, high, medium, low."""
    placement: int
    chain_minutes: int
    fan_out: int
    depth: int
    age: int

    def key(self) -> tuple[int, ...]:
        """The smallest is claimed first."""
        return tuple(map(mul, self, _SIGNS))


class Criterion(NamedTuple):
    column: str
    sign: int
    """1 if the smaller value goes first, and -1 if the greater does."""
    advantage: str
    """The phrase that explains why a task is ahead on this criterion."""

    @property
    def order_term(self) -> str:
        return f"{self.column} DESC" if self.sign < 0 else self.column

    @property
    def key_term(self) -> str:
        return f"-{self.column}" if self.sign < 0 else self.column


# One for each field of `Rank`. The first that differs decides.
CRITERIA = {
    "priority": Criterion("rank_priority", 1, "has a higher priority"),
    "placement": Criterion("rank_placement", 1, "was placed ahead"),
    "chain_minutes": Criterion("rank_minutes", -1, "has a longer chain of work behind it"),
    "fan_out": Criterion("rank_fan_out", -1, "has more tasks waiting on it"),
    "depth": Criterion("rank_depth", -1, "is deeper in its chain"),
    "age": Criterion("seq", 1, "is older"),
}
_SIGNS = [criterion.sign for criterion in CRITERIA.values()]


def order_by(*fields: str) -> str:
    """The terms of an ORDER BY that an index can serve."""
    return ", ".join(CRITERIA[field].order_term for field in fields)


ORDER = order_by(*CRITERIA)
RANK_COLUMNS = tuple(criterion.column for criterion in CRITERIA.values())
KEY_SQL = tuple(criterion.key_term for criterion in CRITERIA.values())
"""`Rank.key`, for comparing rows."""


def advantage(ahead: Rank, behind: Rank) -> str:
    return next(
        it.advantage for it, ours, theirs in zip(CRITERIA.values(), ahead, behind, strict=True) if ours != theirs
    )
