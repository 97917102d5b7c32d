"""One file can hold one plan after another. A plan that has given way keeps its tasks, and loses the file."""

from coordinator.plans.files import LEFT, PlanFile
from coordinator.plans.kinship import Kinship, Question
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.registries.sources import Source
from datalayer.tasks import rows
from planloader import Note, Plan

MOST_EARLIER = 5


def give_way(tx: Transaction, source: Source) -> None:
    sources.save(tx, source._replace(path=None, settings=source.settings | {LEFT: source.path}))


def come_back(tx: Transaction, file: PlanFile, plan: Plan, current: Source, kinship: Kinship) -> Source | None:
    """The earlier plan that the file holds again, as it does when an older branch is checked out."""
    if file.path is None or file.version in current.settings["versions"]:
        return None
    unnamed = sources.select(tx, "path IS NULL AND repository = :repository", repository=file.repository)
    earlier = [it for it in unnamed[::-1] if it.settings.get(LEFT) == file.path]
    earlier = [it for it in earlier if rows.get(tx, it.plan_id).status != "dropped"]
    for source in earlier:
        if file.version in source.settings["versions"]:
            return source
    if not earlier or kinship.shared:
        return None
    for source in earlier[:MOST_EARLIER]:
        theirs = Kinship(sources.loaded(tx, source.plan_id), plan)
        if len(theirs.shared) > len(theirs.gone) and not theirs.question:
            return source
    return None


def replaced(tx: Transaction, file: PlanFile, was: Source | None, plan_id: str) -> list[Note]:
    """What to tell the user if the file now holds the plan `plan_id`, and held another."""
    if was is None or was.plan_id == plan_id:
        return []
    root = rows.get(tx, was.plan_id)
    told = f"{file.path} held the plan {root.id} before"
    if root.closed:
        return [Note(0, f"{told}, which stays {root.status}. This is another plan")]
    return [Note(0, f"{told}, whose open tasks stay. If they are not wanted, run: jetpack drop {root.id}")]


def asking(question: Question, plan_id: str) -> str:
    """The question, with the way to give each answer."""
    if question.about == "heading":
        return f"{question.text}. If it is, load the rename apart from other edits. If not, load it with --yes"
    other = "If it is a new plan, load it with --new" if question.about == "plan" else "If not, load it with --yes"
    return f"{question.text}. If that is right, load it with --into {plan_id} --yes. {other}"
