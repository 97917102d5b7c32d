"""Ranks the task graph, and hands its leaves to agents."""

from typing import TYPE_CHECKING, Any

from coordinator.service.coordinator import Coordinator

if TYPE_CHECKING:
    from coordinator.scheduling.graph import TaskGraph

__all__ = ["Coordinator", "TaskGraph"]


def __getattr__(name: str) -> Any:
    if name == "TaskGraph":  # A worker's loop does not need it, and agents start a process for every step.
        from coordinator.scheduling.graph import TaskGraph

        return TaskGraph
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
