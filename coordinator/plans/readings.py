"""A cached summary of a parsed plan file, so that loading the same bytes again need not parse them."""

import json
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from coordinator.plans.load_report import Edge
from datalayer.model import keyed_json
from planloader import Note, Plan

MOST_CHARACTERS = 8_000_000  # A libSQL server caps its replies at 10 MB.


class PlanReading(NamedTuple):
    carrier: str
    leaves: int
    warnings: list[Note]
    edges: list[Edge]


def reading_of(plan: Plan, ids: list[str]) -> PlanReading:
    edges = [
        Edge(item_id, ids[target] if isinstance(target, int) else target, line, stated)
        for item_id, item in zip(ids, plan.items, strict=True)
        for target, line, stated in item.after
    ]
    return PlanReading(plan.carrier, len(plan.leaves), plan.warnings, edges)


def digest(content: bytes, options: dict[str, Any]) -> str:
    return sha256(json.dumps(options, sort_keys=True).encode() + content).hexdigest()


def dump(reading: PlanReading, of: str) -> str | None:
    """`of` is the file's `digest`. None if the reading is too large to keep."""
    edges = [
        {"item": item, "line": line, "stated": stated, "needs": [edge.needs for edge in alike]}
        for (item, line, stated), alike in groupby(reading.edges, itemgetter(0, 2, 3))
    ]
    warnings = [warning._asdict() for warning in reading.warnings]
    text = keyed_json.encode({"digest": of, **reading._asdict(), "warnings": warnings, "edges": edges})
    return text if len(text) <= MOST_CHARACTERS else None


def load(text: str | None, of: str) -> PlanReading | None:
    """None unless it is the reading of the file with this digest."""
    if not text or (stored := json.loads(text))["digest"] != of:
        return None
    edges = [Edge(it["item"], needs, it["line"], it["stated"]) for it in stored["edges"] for needs in it["needs"]]
    return PlanReading(stored["carrier"], stored["leaves"], [Note(**note) for note in stored["warnings"]], edges)
