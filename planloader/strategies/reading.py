"""What a strategy returns: the nodes of an outline that it takes for tasks."""

from dataclasses import dataclass, field

from planloader.plan import Leaves
from planloader.syntax.outline import Node
from planloader.syntax.tables import TaskRow


@dataclass(slots=True)
class Reading:
    kind: Leaves
    name: str
    """Shown to the user as `Plan.carrier`, such as "checkboxes"."""
    nodes: list[Node]
    """The innermost of these are the tasks. Empty if the strategy does not fit the outline."""
    rows: dict[Node, TaskRow] = field(default_factory=dict)
    """The content of each node that is a table row."""
    summaries: dict[Node, TaskRow] = field(default_factory=dict)
    """Each Task heading's row in a summary table."""
