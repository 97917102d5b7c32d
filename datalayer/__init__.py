"""The store: records, the lifecycle, readiness, leases and events. All SQL lives in this package."""

from datalayer.errors import (
    Blocked,
    Cycle,
    HasDependents,
    Held,
    IllegalTransition,
    Invalid,
    JetpackError,
    LeaseLost,
    NotALeaf,
    NotFound,
    Refused,
    StoreError,
)
from datalayer.layer import DataLayer, open_datalayer
from datalayer.model.records import Claim, Proof, Task
from datalayer.queries.events import Event
from datalayer.registries.agents import Agent
from datalayer.registries.organisations import Organisation
from datalayer.registries.projects import Project

__all__ = [
    "Agent",
    "Blocked",
    "Claim",
    "Cycle",
    "DataLayer",
    "Event",
    "HasDependents",
    "Held",
    "IllegalTransition",
    "Invalid",
    "JetpackError",
    "LeaseLost",
    "NotALeaf",
    "NotFound",
    "Organisation",
    "Project",
    "Proof",
    "Refused",
    "StoreError",
    "Task",
    "open_datalayer",
]
