"""A cached summary of a parsed plan file, so that loading the same bytes again need not parse them."""

import json
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from coordinator.plans.load_report import Edge
from datalayer.engine.transaction import Transaction
from datalayer.model import keyed_json
from datalayer.registries import sources
from datalayer.registries.sources import Source
from datalayer.tasks import rows
from planloader import Note, Plan

MOST_CHARACTERS = 8_000_000  # A libSQL server caps its replies at 10 MB.


class PlanReading(NamedTuple):
    carrier: str
    leaves: int
    warnings: list[Note]
    edges: list[Edge]
    task_doubts: list[Note]
    order_doubts: list[Note]
    own_ids: dict[str, str]


def reading_of(plan: Plan, ids: list[str]) -> PlanReading:
    edges = [
        Edge(item_id, ids[target] if isinstance(target, int) else target, line, stated)
        for item_id, item in zip(ids, plan.items, strict=True)
        for target, line, stated in item.after
    ]
    labels = (item.key or item.number for item in plan.items)
    own_ids = {id: label for id, label in zip(ids, labels, strict=True) if label}
    return PlanReading(
        plan.carrier, len(plan.leaves), plan.warnings, edges, plan.task_doubts, plan.order_doubts, own_ids
    )


def digest(content: bytes, options: dict[str, Any]) -> str:
    return sha256(json.dumps(options, sort_keys=True).encode() + content).hexdigest()


def dump(reading: PlanReading, of: str) -> str | None:
    """`of` is the file's `digest`. None if the reading is too large to keep."""
    edges = [
        {"item": item, "line": line, "stated": stated, "needs": [edge.needs for edge in alike]}
        for (item, line, stated), alike in groupby(reading.edges, itemgetter(0, 2, 3))
    ]
    warnings = [warning._asdict() for warning in reading.warnings]
    summary = {"carrier": reading.carrier, "leaves": reading.leaves, "warnings": warnings, "edges": edges}
    text = keyed_json.encode({"digest": of, "ids": reading.own_ids, **summary})
    return text if len(text) <= MOST_CHARACTERS else None


def load(text: str | None, of: str, source: Source) -> PlanReading | None:
    """The cached reading in `text`, or None unless it was made from the file whose digest is `of`."""
    if not text:
        return None
    stored = json.loads(text)
    if stored["digest"] != of:
        return None
    edges = [Edge(it["item"], needs, it["line"], it["stated"]) for it in stored["edges"] for needs in it["needs"]]
    warnings = [Note(**note) for note in stored["warnings"]]
    doubts = doubts_of(source, "tasks"), doubts_of(source, "order")
    return PlanReading(stored["carrier"], stored["leaves"], warnings, edges, *doubts, stored["ids"])


def doubts_json(about_tasks: list[Note], about_order: list[Note]) -> list[dict[str, Any]]:
    kinds = {"tasks": about_tasks, "order": about_order}
    return [note._asdict() | {"about": about} for about, notes in kinds.items() for note in notes]


def doubts_of(source: Source, about: Literal["tasks", "order"] | None = None) -> list[Note]:
    """Where the last load had to guess. Doubts are stored with the source, since the cached reading may be cleared."""
    stored = source.settings.get("doubts", ())
    return [Note(doubt["line"], doubt["message"]) for doubt in stored if about in (None, doubt["about"])]


def open_doubts(tx: Transaction, root: str | None, lanes: list[str]) -> list[tuple[Source, list[Note]]]:
    """The doubts of each plan that has open tasks in these lanes, at or under `root`."""
    plan_id = root and rows.get(tx, root).plan_id
    doubted = [it for it in sources.select(tx) if doubts_of(it) and (root is None or it.plan_id == plan_id)]
    return [(it, doubts_of(it)) for it in doubted if sources.has_open_tasks(tx, it.plan_id, lanes)]
