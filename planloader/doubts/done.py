"""Accounts for every sign that work is done or dropped. Beside open tasks, each is a doubt."""

import re
from collections.abc import Iterator

from planloader.doubts.places import Places
from planloader.plan import Doubt
from planloader.strategies.reading import about
from planloader.strategies.sections import is_named
from planloader.syntax.inline import undecorate
from planloader.syntax.labels import TICKS, WORD

_DONE = (
    "done", "complete", "completed", "finished", "implemented", "executed", "shipped", "merged", "landed", "released",
    "deployed", "delivered", "resolved", "fixed", "closed", "applied", "erledigt", "fertig", "terminé", "hecho",
    "completado", "concluído", "feito", "готово", "выполнено", "已完成", "完了", "완료",
)  # fmt: skip
_DROPPED = (
    "skip", "skipped", "deferred", "postponed", "cancelled", "canceled", "dropped", "obsolete", "superseded",
    "abandoned", "archived", "won't do", "wontfix", "not needed", "no longer needed", "on hold", "n/a",
)  # fmt: skip
_SIGNS = (*TICKS, "🟢", "❌", "⏭", "~~", "<s>", "<del>", ":white_check_mark:", ":heavy_check_mark:", "100%")
_WORD = "|".join((*_DONE, *_DROPPED))
_HOW = r"(?:(?:all|already|now|fully|mostly|partly|partially)\s)*+"
_ENDS = r"(?=[_*]*+\s*+(?:$|[^\w\s`'\"/-]|[-\d]\W|\d|(?:in|on|by|via|for|to|until|as|at|since|earlier|last)\b))"
_SIGN = re.compile(
    "|".join(re.escape(sign) for sign in _SIGNS if sign != "100%")
    + rf"|(?<![\w/-])(?:{_WORD.upper()})(?![\w/-])|(?:^|[:(|]\s?)100%(?:\s?(?:$|[)|])| (?i:complete|done))"
)
# As in "(already done)", "— Implemented in May" or a cell of a table.
_REMARK = re.compile(rf"(?:[(\[|→]|\s[-–—]++\s|[:.;,]\s|—|\s_)[\s_*]*+{_HOW}(?:{_WORD}){_ENDS}", re.I)
_OPENING = re.compile(rf"[\W_]*+{_HOW}(?:{_WORD})(?!\s(?:when|if)){_ENDS}", re.I)
_CLOSING = re.compile(rf"\b(?:{_WORD})\W*+$", re.I)
_SENTENCE = re.compile(
    rf"(?:^\W*+|[.:;,]\s)(?:(?:all|the|these|this|both|of)\s)*+(?:\w++\s)?"
    rf"(?:(?:{WORD}|plan|work|roadmap|everything|this|these|all)s?(?:\s(?:below|above|here))?|[A-Z]{{0,4}}-?\d[\d.]*+)"
    rf"(?:[\s,–-]++(?:and\s|to\s)?[A-Z]{{0,4}}\d[\d.]*+)*+"
    rf"\s(?:(?:is|are|was|were|has|have|been|already|now|all|fully)\s)*+(?:{_WORD})\b(?!\s(?:when|if|once|only|before))"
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
    rf"(?:^\W*+(?:\w++ )?|[|·]\s)(?P<name>{'|'.join(_STATUS_NAMES)})[*_]*+\s?(?P<sign>[:：|])(?P<value>.*)", re.I
)
_STILL_OPEN = re.compile(
    r"[\W_]*+(?:$|0\b|(?:draft|pending|plan(?:ned|ning)?|propos\w++|to[ -]?do|open|new|ready|approved|accepted|active"
    r"|backlog|blocked|next|wip|doing|queued|awaiting|waiting|unstarted|in[ _-](?:progress|review)|not[ _-]\w++|no)\b)",
    re.I,
)
_TAG = re.compile(r"</?done>")
_REASON = "may say that work is done or dropped, but it is read as open"


def unexplained(places: Places) -> Iterator[Doubt]:
    if None not in places.unfinished:
        return
    draft = places.draft
    # Todos in the front matter have their status as a field.
    first = places.outline.root.body if draft.nodes[0].start < places.outline.root.body else 0
    for line in places.lines_with((*_DONE, *_DROPPED, *_SIGNS, *_STATUS_NAMES)):
        holder = places.holder(line)
        if line >= first and holder in places.unfinished and _says_closed(places, line, holder):
            yield places.doubt(line, _REASON)
    if draft.reading.rows or draft.reading.fields:
        for index, node in draft.tasks.items():
            row = draft.reading.rows.get(node)
            fields = row.fields if row else draft.reading.fields.get(node, ())
            values = (undecorate(field.value) for field in fields if field.name == "status")
            if index in places.unfinished and not all(map(_STILL_OPEN.match, values)):
                yield about(node, "is read as open, but has a status that may mean something else")


def _says_closed(places: Places, line: int, holder: int | None) -> bool:
    draft = places.draft
    text = _TAG.sub("", places.words(line))
    source = places.outline.lines[line]
    if places.is_title(line, holder):
        is_heading = source.lstrip().startswith("#")
        has_remark = _REMARK.search(text) or (_CLOSING.search(text) if is_heading else _opens_with_a_mark(text))
        return bool("~~" in source or _SIGN.search(text) or has_remark)
    node = places.node_at(line)
    if node.start == line and node.has_box:
        return False  # The box says how this stands.
    is_in_task = holder in draft.tasks
    if status := _STATUS.search(text):
        is_field = status["name"].lower() == "status" or not is_in_task
        # In a task, "status: 404" describes a record, and a table's header only names a column.
        is_about_work = status["name"][0].isupper() or not is_in_task
        if is_field and is_about_work and not _is_header(places, line) and not _STILL_OPEN.match(status["value"]):
            return True
    if _is_header(places, line) or text.startswith("Prerequisites:") or _explains_marks(places, line):
        return False
    said = _SENTENCE.search(text)
    is_claimed = said is not None and not _CONDITION.search(text[: said.end()])
    if not (is_claimed or _SIGN.search(text) or _OPENING.match(text) or "~~" in source):
        has_remark = _REMARK.search(text) and not _CONDITION.search(text)
        is_closing_heading = node.start == line and node.kind == "heading" and _CLOSING.search(text)
        if is_in_task or not (has_remark or is_closing_heading):
            return False
    named = places.references.mentioned(text, holder or 0)
    return not named or any(index in places.unfinished for index in named)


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
