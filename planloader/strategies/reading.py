"""What a strategy returns: the nodes that it takes for tasks, and its evidence for them."""

from dataclasses import dataclass, field
from enum import IntEnum

from planloader.plan import Doubt
from planloader.strategies.survey import Survey
from planloader.syntax.fields import Field
from planloader.syntax.outline import Node
from planloader.syntax.tables import TaskRow


class Evidence(IntEnum):
    """What shows that the nodes are tasks, weakest first."""

    LISTED = 1
    """Only that they are in a list."""
    NUMBERED = 2
    """Numbers or boxes, in a place that may be about something else."""
    STEPS = 3
    """They are called steps or phases, or stand in a section about the work."""
    TRACKED = 4
    """The author tracks the work by them."""
    NAMED = 5
    """They have ids or are called tasks, or the file's format makes them tasks."""


@dataclass(slots=True)
class Reading:
    survey: Survey
    """Where the nodes are from. A strategy for text that is not markdown makes an outline of its own."""
    carrier: str
    """Shown to the user, such as "checkboxes"."""
    evidence: Evidence
    nodes: list[Node]
    """The innermost of these are the tasks. Empty if the strategy does not fit the file."""
    doubts: list[Doubt] = field(default_factory=list)
    is_explicit: bool = False
    """The file itself marks these as its tasks. Only such a reading can be sure."""
    own_syntax: bool = False
    backlog: bool = False
    """The format has no order but the one that it states."""
    rows: dict[Node, TaskRow] = field(default_factory=dict)
    """The content of each node that is a table row."""
    fields: dict[Node, list[Field]] = field(default_factory=dict)
    """Fields that are not in a node's own lines."""
    boxes: dict[Node, list[Node]] = field(default_factory=dict)
    """Boxes and done marks that stand for a node elsewhere, as in a summary."""


def about(node: Node, reason: str) -> Doubt:
    return Doubt(node.line, node.label.title, reason)
