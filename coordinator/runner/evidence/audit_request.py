"""What an auditor is told of a finished plan, and how its findings become tasks."""

import re
from collections.abc import Iterator, Sequence

from coordinator.delivery.diffs import Part
from coordinator.git.bounded import FILE_IS_CUT
from coordinator.render.words import verdict_words
from coordinator.runner.evidence import session
from datalayer import Task
from datalayer.model.audits import Finding
from datalayer.model.changes import last_landed
from datalayer.model.whole_plan import WholePlan

# Limits in characters.
MOST_DIFF = 200_000
MOST_PLAN = 150_000
MOST_TASKS = 80_000
MOST_FILES = 20_000
MOST_OF_TASK = 2000
MOST_TITLE = 100
MOST_FINDINGS = 10

REQUEST = """# Audit a finished plan

Other agents have done the tasks of the plan below, one at a time, and none of them saw the whole. The current directory
has the result. Read what you need, and change nothing. Believe the code over what its authors say.

**Does the code now do all that the plan and its goal ask for?**

Look for a requirement that no task took up, a rule of the plan that is not kept, a task that is only partly done or is
a stub, and parts that do not fit together. These are not gaps: a task that was dropped, is optional or is still open,
what the plan puts off or leaves out, and matters of taste. If a task's text below differs from the plan's, it wins.

{material}"""
HOW_TO_ANSWER = f"""\
Answer the question in a few sentences, which a person will read. Before a rejection, give each gap a line that begins
with "GAP: " and has a short title, and below it what is missing, where, and which words of the plan ask for it. Each
gap becomes a task for an agent that has not seen your other words.

{session.VERDICTS}"""
GAP = re.compile(r"(?m)^[ #*_>-]*+(?:\d+[.)] *)?[*_]*GAP(?: #?\d+)?[*_]*:(.*)$")
ANY_GAP = "Do what the audit found missing"
FOUND = "The plan's tasks were done, and an audit of the whole then found this missing. Check that, and put it right."


def request(plan: WholePlan, landed: Sequence[Part]) -> str:
    """`landed` is the plan's change."""
    files = (file for part in landed for file in part.files)
    material = {
        "the plan's goal": plan.text.goal or "",
        "the plan": _cut(plan.text.content or "", MOST_PLAN),
        "the document that the plan was made from": _cut(plan.text.original or "", MOST_PLAN),
        "its tasks as they stand": _cut("\n".join(_items(plan)), MOST_TASKS),
        "what people and agents noted on the way": _cut("\n\n".join(plan.notes), MOST_FILES),
        "the files that it changed": _cut("\n".join(dict.fromkeys(file.path for file in files)), MOST_FILES),
        "the diff": _shared_out("".join(part.patch for part in landed), MOST_DIFF) or "It is empty.",
    }
    return REQUEST.format(material=session.fenced(material))


def _items(plan: WholePlan) -> Iterator[str]:
    in_file = " ".join((plan.text.content or "").split())
    for item in plan.items:
        indent = "  " * item.depth
        yield f"{indent}- {item.id}: {item.title} ({_state(plan, item)})"
        if not _is_quoted(item.description, in_file):
            # Where the file is not kept, the descriptions are all that there is of its text.
            yield _indented(_cut(item.description, MOST_OF_TASK if item.line and in_file else MOST_PLAN), indent)
        if item.status == "completed" and item.claimable and item.result:
            yield _indented(f"Its result: {_cut(item.result, MOST_OF_TASK // 4)}", indent)


def _is_quoted(description: str, in_file: str) -> bool:
    """A description may be put together from several places in the file."""
    return all(" ".join(line.split()) in in_file for line in description.splitlines())


def _state(plan: WholePlan, item: Task) -> str:
    if item.status == "dropped":
        return "dropped on purpose, so not a gap"
    if not item.closed:
        return "put off, so not a gap"
    change = last_landed(plan.changes.get(item.id, []))
    return f"done, {verdict_words(change.verdict, change.shown or '')}" if change and change.verdict else "done"


def _indented(text: str, indent: str) -> str:
    return "\n".join(f"{indent}  {line}" for line in text.splitlines())


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[… cut; `jetpack show ID` has a task's whole text …]"


def _shared_out(patch: str, room: int) -> str:
    """Small files stay whole, and large ones split what is left equally, so that a lock file hides no code."""
    files = re.split(r"(?m)^(?=diff --git )", patch)
    shortest_first = sorted(range(len(files)), key=lambda index: len(files[index]))
    for done, index in enumerate(shortest_first):
        share = max(room, 0) // (len(files) - done)
        if len(files[index]) > share:
            whole_lines = files[index][:share].rpartition("\n")[0]
            files[index] = f"{whole_lines}\n{FILE_IS_CUT}\n" if whole_lines else ""
        room -= len(files[index])
    return "".join(files)


def findings(said: str) -> list[Finding]:
    """One for each gap that it names. A reply that names none, or too many, is one finding."""
    opening, *rest = GAP.split(said)
    gaps = list(zip(rest[::2], rest[1::2], strict=True))
    if not gaps or len(gaps) > MOST_FINDINGS:
        return [as_one(said)]
    context = f"\n\nOf the plan as a whole, the auditor said: {opening.strip()}" if opening.strip() else ""
    return [_finding(heading.strip(" *_"), below.strip(), context) for heading, below in gaps]


def as_one(said: str) -> Finding:
    return Finding(ANY_GAP, f"{FOUND}\n\n{said}")


def _finding(heading: str, below: str, context: str) -> Finding:
    # In a plan that is exported and loaded again, square brackets in a title could be read as a marker.
    title = " ".join(heading.replace("[", "(").replace("]", ")").split())
    if title and len(title) <= MOST_TITLE:
        return Finding(title, f"{FOUND}\n\n{below}".strip() + context)
    short = f"{title[: MOST_TITLE - 1]}…" if title else ANY_GAP
    return Finding(short, f"{FOUND}\n\n{heading}\n{below}".strip() + context)
