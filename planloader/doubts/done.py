"""Accounts for every sign that work is done or dropped. Beside open tasks, each is a doubt."""

import re
from collections.abc import Iterator

from planloader.doubts.places import Places
from planloader.plan import Doubt
from planloader.strategies.reading import about
from planloader.strategies.sections import is_named
from planloader.syntax.fields import Field
from planloader.syntax.inline import undecorate
from planloader.syntax.labels import TICKS, WORD
from planloader.syntax.tables import summary_rows

_DONE = (
    "done", "complete", "completed", "finished", "implemented", "executed", "shipped", "merged", "landed", "released",
    "deployed", "delivered", "resolved", "fixed", "closed", "applied", "built", "in place", "rolled out",
    "erledigt", "fertig", "terminé", "hecho",
    "completado", "concluído", "feito", "готово", "выполнено", "已完成", "完了", "완료",
)  # fmt: skip
_DROPPED = (
    "skip", "skipped", "deferred", "postponed", "cancelled", "canceled", "dropped", "obsolete", "superseded",
    "abandoned", "archived", "won't do", "wontfix", "not needed", "no longer needed", "on hold", "n/a",
    "not doing",
)  # fmt: skip
_SIGNS = (*TICKS, "🟢", "❌", "⏭", "~~", "<s>", "<del>", ":white_check_mark:", ":heavy_check_mark:", "100%")
_OTHER_PARTS = ("already", "nothing ", " was ", " were ", " been ", " did ", "what works", "live")
_WORD = "|".join((*_DONE, *_DROPPED))
_HOW = r"(?:(?:all|already|now|fully|mostly|partly|partially)\s)*+"
_ENDS = r"(?=[_*]*+\s*+(?:$|[^\w\s`'\"/-]|[-\d]\W|\d|(?:in|on|by|via|for|to|until|as|at|since|earlier|last|this)\b))"
_SIGN = re.compile(
    rf"(?:{'|'.join(re.escape(sign) for sign in _SIGNS if sign != '100%')})(?!/)"
    rf"|(?<![\w/-])(?<!MUST )(?:{_WORD.upper()})(?![\w/-])|(?:^|[:(|]\s?)100%(?:\s?(?:$|[)|])| (?i:complete|done))"
)
# As in "(already done)", "— Implemented in May" or a cell of a table.
_REMARK = re.compile(rf"(?:[(\[|→]|\s[-–—]++\s|[:.;,]\s|—|\s_)[\s_*]*+{_HOW}(?:{_WORD}){_ENDS}", re.I)
_OPENING = re.compile(rf"(?:[^\w`]|_)*+{_HOW}(?:{_WORD})(?!\s(?:when|if)){_ENDS}", re.I)
_CLOSING = re.compile(rf"\b(?:{_WORD}|(?<!go )live)\W*+$", re.I)
_SENTENCE = re.compile(
    rf"(?:^\W*+|[.:;,]\s)(?:(?:all|the|these|this|both|of)\s){{0,3}}(?:\w++\s)?"
    rf"(?:(?:{WORD}|plan|work|roadmap|everything|this|these|all)s?(?:\s(?:below|above|here))?|[A-Z]{{0,4}}-?\d[\d.]*+)"
    rf"(?:[\s,–-]++(?:and\s|to\s)?[A-Z]{{0,4}}\d[\d.]*+)*+"
    rf"\s(?:(?:is|are|was|were|has|have|been|already|now|all|fully)\s)*+(?:{_WORD})\b(?!\s(?:when|if|once|only|before))"
    r"|\b(?:task |(?-i:[A-Z]{1,4}-?))\d[\d.]*+ (?:was|were|ha(?:s|ve) been) "
    r"|\bnothing (?:is )?(?:left|remains|more to do)"
    rf"|\b(?:we|I)(?:'ve)?\s(?:have\s)?(?:already\s)?(?:did|{_WORD})\b",
    re.I,
)
_CONDITION = re.compile(
    r"\b(?:when|once|after|until|before|if|unless|must|should|will|depends?|requires?|checkpoint|mark)\b", re.I
)
_STATUS_NAMES = (
    "status",
    "state",
    "progress",
    "outcome",
    "statut",
    "stato",
    "estado",
    "статус",
    "状态",
    "状態",
    "상태",
)
_STATUS = re.compile(
    rf"(?:^\W*+(?:\w++ )?|[|·]\s)(?P<name>{'|'.join(_STATUS_NAMES)})[*_]*+\s?(?:[:：|]|[-–—]\s)(?P<value>.*)", re.I
)
_STILL_OPEN = re.compile(
    r"[\W_]*+(?:$|0\b|(?:draft|pending|plan(?:ned|ning)?|propos\w++|to[ -]?do|open|new|ready|approved|accepted|active"
    r"|backlog|blocked|next|wip|doing|queued|awaiting|waiting|unstarted|in[ _-](?:progress|review)|not[ _-]\w++|no)\b)",
    re.I,
)
_ANY_WORD = re.compile(rf"\b(?:{_WORD})\b", re.I)
# As in "Implemented features", "Already supported" and "Finished plan: tides".
_SECTION = re.compile(rf"\W*+(?:already|what works|(?!complete |skip |fixed |closed )(?:{_WORD})\b)", re.I)
_TAG = re.compile(r"</?done>|<files>.*")
_REASON = "may say that work is done or dropped, but it is read as open"


def unexplained(places: Places) -> Iterator[Doubt]:
    if None not in places.unfinished:
        return
    for line in places.lines_with((*_DONE, *_DROPPED, *_SIGNS, *_STATUS_NAMES, *_OTHER_PARTS)):
        holder = places.holder(line)
        if not _is_nested_data(places, line) and holder in places.unfinished and _says_closed(places, line, holder):
            yield places.doubt(line, _REASON)
    yield from _unknown_statuses(places)


def _is_nested_data(places: Places, line: int) -> bool:
    """Only the top of the front matter is about the plan. A todo's status is read as a field."""
    return line < places.outline.root.body and places.outline.lines[line].startswith((" ", "-"))


def _unknown_statuses(places: Places) -> Iterator[Doubt]:
    """Turned round, this needs no list of ways to say "done": a status is explained only if it says "open"."""
    draft = places.draft
    reading = draft.reading
    reason = "is read as open, but has a status that may mean something else"
    if reading.rows or reading.fields:
        for index, node in draft.tasks.items():
            fields = reading.rows[node].fields if node in reading.rows else reading.fields.get(node, [])
            if index in places.unfinished and not _are_open(fields):
                yield about(node, reason)
    for table in places.outline.tables:
        for row in summary_rows(table):
            if row.node not in reading.rows and not _are_open(row.fields):
                named = places.references.mentioned(f"{row.label.word or ''} {row.label.number or ''}", 0)
                yield from (about(draft.nodes[index], reason) for index in named if index in places.unfinished)
    for heading in reading.survey.headings:
        if heading.label.title.casefold() == "status" and places.holder(heading.start) in places.unfinished:
            line = next((line for line in range(heading.body, heading.end) if places.plain(line)), None)
            if line is not None and not _is_open(places.plain(line)):
                yield places.doubt(line, _REASON)


def _are_open(fields: list[Field]) -> bool:
    return all(_is_open(undecorate(field.value)) for field in fields if field.name == "status")


def _is_open(status: str) -> bool:
    found = _STILL_OPEN.match(status)
    return found is not None and not _ANY_WORD.search(status, found.end())


def _says_closed(places: Places, line: int, holder: int | None) -> bool:
    text = _TAG.sub("", places.words(line))
    node = places.node_at(line)
    is_heading = node.start == line and node.kind == "heading"
    is_marked = "~~" in places.outline.lines[line] or bool(_SIGN.search(text))
    is_in_task = holder in places.draft.tasks
    if is_heading and (_CLOSING.search(text) or (not is_in_task and _SECTION.match(text))):
        is_marked = True
    if places.is_title(line, holder):
        return is_marked or bool(_REMARK.search(text)) or _opens_with_a_mark(text)
    if (node.start == line and node.has_box) or _is_header(places, line):
        return False  # A box says how its own line stands.
    if _has_closing_status(text, is_in_task=is_in_task):
        return True
    if text.startswith("Prerequisites:") or line in places.criteria or _explains_marks(places, line):
        return False
    # Further into a task's text, such words are about the code that it will find.
    said = _SENTENCE.match(text) if is_in_task else _SENTENCE.search(text)
    is_claimed = said is not None and not _CONDITION.search(text[: said.end()])
    has_remark = not is_in_task and _REMARK.search(text) and not _CONDITION.search(text)
    if not (is_marked or is_claimed or has_remark or _OPENING.match(text)):
        return False
    named = places.references.mentioned(text, holder or 0)
    return not named or any(index in places.unfinished for index in named)


def _has_closing_status(text: str, *, is_in_task: bool) -> bool:
    status = _STATUS.search(text)
    # In a task, "status: 404" and "State: a cart" describe the product.
    if not status or (is_in_task and status["name"] != "Status" and status["name"].isascii()):
        return False
    return not _is_open(status["value"])


def _opens_with_a_mark(title: str) -> bool:
    """True of "Skipped: the form", and false of "Skip to the content"."""
    found = _OPENING.match(title)
    return found is not None and title[found.end() :].lstrip()[:1] in ("", ":", "-", "–", "—", ")", "]")


def _is_header(places: Places, line: int) -> bool:
    following = "".join(places.outline.lines[line + 1 : line + 2])
    return "|" in following and not following.strip("|-: ")


def _explains_marks(places: Places, line: int) -> bool:
    node = places.node_at(line)
    section = node if node.kind == "heading" else node.parent
    return is_named(section, "never_work", "ruled_out") or section.label.title.casefold() == "definition of done"
