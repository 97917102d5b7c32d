"""Read a markdown plan into a tree of items and their dependencies. No database, no graph library."""

from planloader.plan import Dependency, Note, Plan, PlanError, PlanItem
from planloader.reader import parse_plan

__all__ = ["Dependency", "Note", "Plan", "PlanError", "PlanItem", "parse_plan"]
