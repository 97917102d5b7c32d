"""Every operation of the server, once. REST and MCP only carry them."""

from coordinator.server.operations import claims, plans, query, registries, tasks
from coordinator.server.operations.base import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation", "claims", "plans", "query", "registries", "tasks"]
