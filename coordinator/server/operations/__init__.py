"""Every operation of the server, once. REST and MCP only carry them."""

from coordinator.server.operations import editing, looking, plans, registries, working
from coordinator.server.operations.base import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation", "editing", "looking", "plans", "registries", "working"]
