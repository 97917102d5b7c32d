"""What an agent asks for when it claims."""

import json
from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from datalayer.model import keyed_json, validation
from datalayer.model.records import DEFAULT_LEASE


class Terms(NamedTuple):
    """The arguments of a claim. They are stored with it, so that the next task can be claimed with the same ones."""

    agent: str
    skills: tuple[str, ...] = ()
    lane: str = "default"
    plan: str | None = None
    lease_seconds: float = DEFAULT_LEASE.total_seconds()
    owner: str | None = None
    gated: bool = False
    bearer: str | None = None
    confirmed_only: bool = False
    """Take nothing from a plan whose reading the user has yet to confirm."""
    unconfirmed: tuple[str, ...] = ()
    """Those plans. Each transaction looks them up anew, so they are never stored."""

    def dump(self) -> str:
        return _dump_terms(self)

    @staticmethod
    @lru_cache(maxsize=256)
    def load(text: str) -> "Terms":
        terms = Terms(**json.loads(text))
        return terms._replace(skills=tuple(terms.skills))


_dump_terms = lru_cache(maxsize=256)(keyed_json.dump)  # A worker asks on the same terms every time.


def make_terms(
    agent: str,
    skills: Iterable[str] = (),
    lane: str = "default",
    plan: str | None = None,
    lease: timedelta = DEFAULT_LEASE,
    owner: str | None = None,
    gated: bool = False,
    bearer: str | None = None,
) -> Terms:
    return Terms(
        validation.line(agent, "agent's name"),
        tuple(validation.skills(skills)),
        validation.line(lane, "lane"),
        plan and validation.item_id(plan),
        validation.lease(lease).total_seconds(),
        owner and validation.line(owner, "owner"),
        gated,
        bearer,
    )
