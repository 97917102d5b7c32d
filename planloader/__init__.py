"""Read a markdown plan into a tree of items and their dependencies. No database, no graph library."""

from .plan import Dependency, Note, Plan, PlanError, PlanItem
from .reader import parse_plan

__all__ = ["Dependency", "Note", "Plan", "PlanError", "PlanItem", "parse_plan"]
