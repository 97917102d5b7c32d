"""Ranks the task graph, and hands its leaves to agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coordinator.scheduling.graph import TaskGraph
    from coordinator.service.coordinator import Coordinator

__all__ = ["Coordinator", "TaskGraph"]
# Imported on first use, since agents start a process for every step.
_HOMES = {"Coordinator": "coordinator.service.coordinator", "TaskGraph": "coordinator.scheduling.graph"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
