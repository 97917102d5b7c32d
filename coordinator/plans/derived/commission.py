"""What an agent is to plan from, where its plan goes, and what an earlier plan has that the new one must keep."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.plans import sync
from coordinator.plans.derived import original
from coordinator.plans.derived.earlier import EarlierTask
from coordinator.plans.derived.original import Original
from datalayer import Invalid, NotFound
from datalayer.model import validation
from planloader.syntax.derived import own_value, source_of
from planloader.syntax.front_matter import read_front_matter

GOAL_TEXT = 8000
GOAL_TOLD_BY = 200
"""Two plans are for the same goal if so many characters of it agree."""
OUR_KEYS = re.compile(r"(?m)^(?:source|source-version|goal|planned-by) *:.*\n")
FROM_MARKER = re.compile(r"(?i) *\[from:[^\]\n]*\]")


@dataclass
class Commission:
    original: Original | None = None
    """The file to plan from. Its `name` is the value that the plan's `source` must have."""
    goal: str = ""
    """What is wanted. Beside an original, it says what that is for."""
    source: Path | None = None
    output: Path | None = None
    found_text: str = ""
    """What is at the output path now."""
    is_found_refused: bool = False
    earlier_text: str = ""
    earlier: list[EarlierTask] = field(default_factory=list)
    continues: str | None = None
    """The id of the earlier plan, if that is loaded."""
    earlier_path: Path | None = None
    replaces: str | None = None
    """The id of an open plan that was loaded from the original itself."""
    verify: str | None = None
    """The project's check, which each task will have to pass."""

    @property
    def front_matter(self) -> dict[str, str]:
        goal = {"goal": " ".join(self.goal.split())[:GOAL_TEXT].strip("\"' ")}
        if not self.original:
            return goal | {"planned-by": "jetpack"}
        return {"source": self.original.name, "source-version": self.original.version} | (goal if self.goal else {})

    def stamped(self, answer: str) -> str:
        """The answer with the right front matter. jetpack writes that itself, to save asking the agent again."""
        block = read_front_matter(answer)
        ours = "".join(f"{key}: {value}\n" for key, value in self.front_matter.items())
        body = answer.split("\n", block.end)[block.end :]
        text = f"---\n{ours}{OUR_KEYS.sub('', block.text)}---\n{''.join(body)}"
        return text if self.original else FROM_MARKER.sub("", text)

    def is_ours(self, text: str, path: Path) -> bool:
        """Whether the plan at `path` was derived from this original or goal."""
        if not self.source:
            goals = own_value(text, "goal") or "", self.front_matter["goal"]
            theirs, ours = (goal[:GOAL_TOLD_BY].strip("\"' ") for goal in goals)
            return theirs == ours and not source_of(text)
        named = own_value(text, "source")
        return bool(named) and (path.resolve().parent / str(named)).resolve() == self.source.resolve()

    def require_free(self) -> None:
        """Refuse an output path unless it is a new file, or an earlier plan from the same source or goal."""
        assert self.output
        if self.source and self.output.exists() and self.output.samefile(self.source):
            raise Invalid(f"{self.output} is the source, which is never rewritten. Name another file with -o")
        if os.path.lexists(self.output) and not self.is_ours(text_if_any(self.output), self.output):
            what = self.source or "this goal"
            raise Invalid(f"{self.output} exists, and was not derived from {what}. Name another file with -o")
        folder = next(filter(os.path.exists, self.output.resolve().parents))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise Invalid(f"cannot write in {folder}. Name another file with -o")

    def save(self, text: str) -> Path | None:
        """Write the plan to the output path. Refuses if somebody has edited the earlier plan there meanwhile.

        A refused answer that is there may have a person's edits, so it is kept as a draft. Returns where.
        """
        assert self.output
        self.require_free()
        path = self.output.resolve()
        if not path.exists():
            _create(path, text)
            return None
        content = original.read(path, str(self.output))
        is_same = original.version_of(text_if_any(path)) == original.version_of(self.found_text)
        edited = f"{self.output} was edited while the agent worked, and is left as it is"
        if not is_same:
            raise Invalid(edited)
        draft = self.save_draft(self.found_text) if self.is_found_refused else None
        is_written = sync.replace(path, content, text.encode())
        if not is_written:
            raise Invalid(edited)
        return draft

    def save_draft(self, text: str) -> Path:
        assert self.output
        path = self.output.with_name(f"{self.output.stem}.draft.md")
        number = 1
        while os.path.lexists(path):
            number += 1
            path = self.output.with_name(f"{self.output.stem}.draft-{number}.md")
        _create(path, text)
        return path


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}") from None


def text_if_any(path: Path) -> str:
    with suppress(Invalid, NotFound):
        return original.text_of(original.read(path, ""), "")
    return ""


def from_text(source: str | None, name: str, goal: str | None) -> Commission:
    """A commission that reads no file, for a remote caller who may have no right to this machine's files."""
    if source is None and goal is None:
        raise Invalid("say what to plan from. Give a source, a goal, or both")
    wanted = "" if goal is None else validation.required(original.text_of(goal, "the goal"), "goal")
    if source is None:
        return Commission(goal=wanted)
    read = Original(source, validation.line(name, "source's name", 4000))
    if not read.text.strip():
        raise Invalid(f"{name} is empty. Write what is to be done in it")
    return Commission(read, wanted)
