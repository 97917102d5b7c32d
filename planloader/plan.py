"""The result of reading a plan: its items in file order, and how they were found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Leaves = Literal["fields", "table", "boxes", "headings", "bullets", "marked", "steps", "paragraphs", "todos", "xml"]
Order = Literal["implied", "stated", "numbered", "listed"]
Confidence = Literal["sure", "guess"]
OWN_SYNTAX: tuple[Leaves, ...] = ("bullets", "marked")
Resolver = Callable[[str], str | None]


class Note(NamedTuple):
    """Something to tell the author about one line. Line 0 means the whole file."""

    line: int
    message: str


class Doubt(NamedTuple):
    """One reason why the tasks, or which of them are done, may be misread."""

    line: int
    subject: str
    """The words of that line, if the reason is about them."""
    reason: str

    @property
    def key(self) -> str:
        """What stays the same when lines move or boxes are ticked."""
        return f"{self.subject}\n{self.reason}"


class PlanError(ValueError):
    """The text cannot be loaded. `problems` holds every reason, in line order."""

    code = "invalid_plan"

    def __init__(self, problems: list[Note]) -> None:
        super().__init__(problems)
        self.problems = sorted(problems)

    def __str__(self) -> str:
        return "\n".join(f"line {line}: {message}" if line else message for line, message in self.problems)


class Dependency(NamedTuple):
    target: int | str
    """An index into `Plan.items`, or the id of an item that is already stored."""
    line: int
    """The line that gave rise to it."""
    stated: bool
    """False when it is only implied, by numbering."""


@dataclass(slots=True, kw_only=True)
class PlanItem:
    """One epic, group or task. Markers on the headings above it have already been applied."""

    title: str
    line: int
    kind: Literal["epic", "group", "task"] = "task"
    parent: int | None = None
    """An index into `Plan.items`; None directly under the plan."""
    description: str = ""
    key: str | None = None
    """The author's `[id: ...]`, casefolded and unique in the file."""
    number: str | None = None
    """Another tool's label, such as `T003` or `1.2`. It need not be unique."""
    priority: str = "medium"
    skills: tuple[str, ...] = ()
    estimate: int | None = None
    """Minutes."""
    files: tuple[str, ...] = ()
    assignee: str = "any"
    lane: str = "default"
    optional: bool = False
    check: str | None = None
    """A shell command. It is the item's own: a group's is not passed on to its tasks."""
    tests: Literal["change", "first"] | None = None
    model: str | None = None
    done: bool = False
    """Only ever true of a task."""
    by_outsider: bool = False
    """Its text is by someone who may not give agents work, so it waits in the inbox. No file can set this."""
    after: list[Dependency] = field(default_factory=list)
    boxes: tuple[int, ...] = ()
    """The lines of the unticked boxes to tick once this item is finished."""
    source_lines: tuple[tuple[int, int], ...] = ()
    """Its `[from: ...]` in a derived plan: the first and last line of each range."""
    last_line: int = field(default=0, compare=False, repr=False)
    ticked: bool = field(default=False, compare=False, repr=False)
    """Its own box is ticked, or all its steps are. `done` may also come from a status word or a mark elsewhere."""
    stated: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The names of the fields that the file sets on this item or an ancestor. The others hold their defaults."""


@dataclass(slots=True, kw_only=True)
class Plan:
    name: str | None
    """The first heading, if there is one."""
    items: list[PlanItem]
    """In file order, so a parent comes before its children."""
    description: str = ""
    carrier: str = ""
    """What the tasks were read from, in words, such as "checkboxes"."""
    strategy: Leaves = "bullets"
    """The value of `leaves` that reads the file this way."""
    exact: bool = False
    """The front matter says `jetpack: exact`."""
    source: str | None = None
    """The file that it was derived from, relative to its own. The reader never opens it."""
    why_done: str | None = None
    """The result of the tasks that are done, if that is not a tick in a file."""
    has_boxes: bool = False
    """Whether any task has a box, ticked or not."""
    warnings: list[Note] = field(default_factory=list)
    """What the author should put right, such as a misspelt marker or an unknown reference."""
    task_doubts: list[Note] = field(default_factory=list)
    """Where it is a guess what the tasks are, or which are done."""
    order_doubts: list[Note] = field(default_factory=list)
    """Where it is a guess what waits for what."""
    doubted: set[str] = field(default_factory=set, repr=False)
    """The key of each `Doubt` that `task_doubts` sums up."""

    @property
    def doubts(self) -> list[Note]:
        return [*self.task_doubts, *self.order_doubts]

    def doubt_tasks(self, note: Note) -> None:
        self.task_doubts.insert(0, note)
        self.doubted.add(note.message)

    @property
    def confidence(self) -> Confidence:
        return "guess" if self.doubts else "sure"

    @property
    def leaves(self) -> list[PlanItem]:
        return [item for item in self.items if item.kind == "task"]
