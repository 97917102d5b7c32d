"""Read a markdown plan into a tree of items and their dependencies. No database, no graph library."""

from typing import TYPE_CHECKING, Any

from planloader.plan import Dependency, Note, Plan, PlanError, PlanItem

if TYPE_CHECKING:
    from planloader.reader import parse_plan

__all__ = ["Dependency", "Note", "Plan", "PlanError", "PlanItem", "parse_plan"]


def __getattr__(name: str) -> Any:
    # The reader takes a fifth of a second to import, and a caller with an unchanged plan does not need it.
    if name == "parse_plan":
        from planloader.reader import parse_plan

        return parse_plan
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
