"""The server's operations. Each is defined once, and exposed through REST, MCP or both."""

from coordinator.server.operations import claims, planning, plans, query, registries, review, tasks
from coordinator.server.operations.base import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation", "claims", "planning", "plans", "query", "registries", "review", "tasks"]
