"""What a heading's name says about its content: that it is not work, is done, or has a priority."""

import re
from collections.abc import Callable
from functools import lru_cache

from planloader.syntax.markers import PRIORITIES
from planloader.syntax.outline import Node, Outline

FOREIGN_PRIORITIES = PRIORITIES | {"urgent": "critical", "normal": "medium", "p3": "low", "p4": "low"}

# A section is not work if its name has a topic word, and all its other words are topics or qualifiers.
# So "Implementation notes" is not work, but "Release notes" is.
_TOPICS = """
    acceptance appendix assumptions background constraints contents context conventions criteria decisions
    dependencies dependency file files format glossary instructions introduction learnings legend lessons
    motivation non-goal non-goals note notes opportunities overview questions rationale reference references
    risk risks scope self-review strategy summary verification
    contexte contexto kontext notas notizen hinweise vérification verificación verificação verifikation
    catatan notlar uwagi
    riesgos risques risiken riscos fichiers archivos arquivos dateien контекст проверка заметки риски файлы
    背景 概要 概述 验证 驗證 検証 验收 驗收 验收标准 备注 注意事项 风险 備考 배경 개요 검증 참고
"""
_QUALIFIERS = """
    a à and at be for in of out the to additional affected architecture assessment automated change changed
    changes checklist clarifying completion create created critical current design development documents done
    end-to-end execution executive exit external final general graph implementation important involved key
    learned manual map matrix mitigation mitigations modified modifier modificar modify new open order other
    parallel path phase plan project quality related relevant reuse status steps structure success table
    task technical touched update visual
"""
_TOPIC_WORDS = frozenset(_TOPICS.split())
_KNOWN_WORDS = _TOPIC_WORDS | frozenset(_QUALIFIERS.split())
_RULED_OUT = (
    r"(?:what|things|files)\b.* (?:not|t) (?:be |to )?"
    r"(?:do|doing|chang|includ|touch|cover|build|modif|need|in scope)\w*"
    r"|(?:explicitly )?(?:not (?:in scope|doing|planned|changing|changed|included)"
    r"|no changes(?: needed)?|won t (?:do|fix))"
    r"|(?:\w+ly )?(?:out[ -]of[ -]scope|non-goals)\b.*"
)
_PHRASES = re.compile(
    r"(?:\w+ ){0,2}criteria\b.*|definition of done|success metrics|how to .*|execution order|spec coverage"
    r"|parallel (?:execution )?examples?\b.*|(?:validation|review|quality|completeness) checklist"
    r"|test plan|tech(?:nology)? stack|(?:notes|context|risks|dependencies) (?:about|and|for|from|on) .*"
    r"|(?:dependencies|risks) blockers|(?:验证|驗證|検証|验收|검증) ?\w{1,4}"
    rf"|verification (?:completed|performed|plan|results)|questions (?:for|to) .*|{_RULED_OUT}"
)
# In our own syntax, "Files" or "Verification" may name a part of the product. These names almost never do.
_NEVER_WORK = re.compile(rf"non-goal|out of scope|legend|criteria|^(?:{_RULED_OUT})$")
_NOTES = r"(?:notes?|notas|notizen|notlar|hinweise|catatan|uwagi|заметки|备注|注意事项|備考|참고)\b"
_REMARKS = re.compile(
    rf"{_NEVER_WORK.pattern}|{_NOTES}|context|background|assumptions|risk|definition of|how to contribute"
)
_PATH_OR_ORDER = re.compile(r"`|\S+\.[a-z]{1,4}\b|.{0,120}\b(?:depends? on|no dependencies)\b", re.I)
_BACKGROUND = re.compile(
    r"(?:(?:the|current|proposed|expected|key|technical|design) )?(?:goals?|objectives?|problems?|purpose"
    r"|approach|architecture|design|principles|state|status|behaviou?r|prerequisites|requirements|root cause"
    r"|edge cases|benefits|considerations|contributing|vision|resources|outcomes?|results?|testing strategy)"
    r"(?: statement)?"
)
_WORK = re.compile(
    r"(?!.*\b(?:test|verif|valid|reproduc|rollback|manual|future|next|follow))(?:[\w-]+ ){0,2}"
    r"(?:plan|steps|tasks|changes|fixes|phases|implementation|work|to-?dos?|build order|pasos|passos"
    r"|étapes|schritte|cambios|modifications|план|шаги)(?: list| required| needed)?|\w{0,4}(?:步骤|手順|计划)"
)
_METHOD = re.compile(r"(?:the |proposed |recommended )?(?:approach|solution|fix|process|procedure)|\w{0,4}方案")
_COMMENTARY = re.compile(
    r"(?:(?:project|build|repo|codebase|current|known|key|general|technical) )+"
    r"(?:state|status|info|information|summary|facts|goals?|limitations|constraints|findings|commands)"
    r"|(?:key )?(?:learnings|lessons|discoveries|findings|notes|guidelines|rules|reminders)\b.*"
)
_INTRODUCTION = re.compile(
    r"(?:\w+ )?(?:overview|summary|introduction|background|context|goals?|objectives?|purpose)|\w{0,4}(?:概述|概要)"
)
_MANUAL = r"(?:user |perform |final )?manual(?:(?:ly)?:? (?:verif|test|qa\b|check|smoke|validat)|ly (?:review|confirm))"
_MANUAL_TASK = re.compile(rf"(?:\w++ [-–—] |\w++: )?{_MANUAL}|[(\[]manual[)\]] |.*\s[(\[]manual[)\]]$", re.I)
_MANUAL_SECTION = re.compile(rf"{_MANUAL}\w*(?: steps| checklist)?")
_CHECKS = re.compile(r"\b(?:test|verif|validat|qa\b|checklist)")
_DONE = re.compile(
    r"(?:recently |just |previously |already )?(?:done|completed?|finished|shipped)(?: tasks| items| features| work)?"
    r"|(?:done|completed|finished|shipped) (?:in |so far|v\d).*"
    r"|已完成\w{0,3}|完了|완료|erledigt|terminé|completado|concluído|готово|сделано"
)
_BOARD_COLUMN = re.compile(r"to-?do|to do|in progress|doing|blocked|backlog|next|later")
_LEVEL = r"(critical|urgent|high|medium|low|p[0-4])(?:e(?:r|st))?"
_PRIORITY = re.compile(rf"^{_LEVEL}$|\b{_LEVEL}[ -]priority\b|^priority (?:\d )?{_LEVEL}\b|^(p[0-4]) ")
_ASIDE = re.compile(r"\([^()]*+\)|（[^（）]*+）")
_WORD = re.compile(r"[^\W_]++(?:-[^\W_]++)*+")
_LONGEST_NAME = 100


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text[:_LONGEST_NAME].casefold()))


@lru_cache(maxsize=4096)
def name_of(title: str) -> str:
    """A title's words in lower case, without emoji, punctuation or asides."""
    return _words(_ASIDE.sub(" ", title[:_LONGEST_NAME]))


@lru_cache(maxsize=1024)
def is_not_work(name: str) -> bool:
    words = set(name.split())
    return bool((words & _TOPIC_WORDS and words <= _KNOWN_WORDS) or _PHRASES.fullmatch(name))


def is_background(title: str) -> bool:
    """Whether a heading such as "Goals" or "Architecture" explains the work and does not list it."""
    return bool(_BACKGROUND.fullmatch(name_of(title)))


def is_work(title: str) -> bool:
    """Whether a heading such as "Implementation steps" introduces the tasks."""
    return bool(_WORK.fullmatch(name_of(title.partition(":")[0])))


def is_method(title: str) -> bool:
    """Whether a heading such as "Approach" may introduce the tasks. Used only if none passes `is_work`."""
    return bool(_METHOD.fullmatch(name_of(title.partition(":")[0])))


def is_commentary(title: str) -> bool:
    """Whether a heading such as "Project state" or "Learnings" introduces notes on the project."""
    return bool(_COMMENTARY.fullmatch(name_of(title)))


def is_introduction(title: str) -> bool:
    return bool(_INTRODUCTION.fullmatch(name_of(title)))


def is_manual(title: str, *, task: bool) -> bool:
    """Whether a title asks for a manual check. A group's must match in full, as all its tasks go to a person."""
    if "anual" not in title and "ANUAL" not in title:
        return False
    return bool(_MANUAL_TASK.match(title) if task else _MANUAL_SECTION.fullmatch(name_of(title)))


def is_about_checks(title: str) -> bool:
    return bool(_CHECKS.search(name_of(title.partition(":")[0])))


def is_done(title: str) -> bool:
    return bool(_DONE.fullmatch(name_of(title)))


def priority_of(title: str) -> str | None:
    found = _PRIORITY.search(name_of(title)) or _PRIORITY.search(_words(title))
    return FOREIGN_PRIORITIES[found[found.lastindex or 0]] if found else None


def is_bucket(title: str) -> bool:
    """Whether a heading sorts tasks by priority or state, and so says nothing of their order."""
    name = name_of(title)
    return bool(_PRIORITY.search(name) or _DONE.fullmatch(name) or _BOARD_COLUMN.fullmatch(name))


def is_never_work(section: Node, name: str) -> bool:
    return bool(_NEVER_WORK.search(name))


def is_remark(section: Node, name: str) -> bool:
    """Whether its name, or a first line that is a path or a dependency, shows that a section holds no work."""
    if section.kind == "heading" and section.level == 1:
        return is_never_work(section, name)
    first = section.children[0] if section.children and section.lead is None else section
    return bool(_REMARKS.search(name) or _PATH_OR_ORDER.match(first.label.text))


def hidden_nodes(outline: Outline, only: Callable[[Node, str], bool] | None = None) -> dict[Node, str]:
    """The nodes in sections and lists that are not work, each with the title of that section or list.

    If `only` is given, a section is hidden only if it returns true. A node with our markers is never hidden,
    nor is its parent.
    """
    hidden: dict[Node, str] = {}
    if outline.exact:
        return hidden
    marked = {owner for node in outline.nodes if node.label.markers for owner in (node, node.parent)}
    for node in outline.nodes:
        if node in marked:
            continue
        if node.parent in hidden:
            hidden[node] = hidden[node.parent]
        elif title := _section_title(outline, node):
            name = name_of(title.partition(":")[0])
            if is_not_work(name) and (only is None or only(node, name)) and not _is_an_area(node, name):
                hidden[node] = title
    return hidden


def _is_an_area(section: Node, name: str) -> bool:
    """Whether a heading such as "Dependencies" only names the topic of its boxes, under "High priority" or "Done"."""
    has_boxes = section.kind == "heading" and any(child.has_box for child in section.children)
    return has_boxes and is_bucket(section.parent.label.title) and not _REMARKS.search(name)


def _section_title(outline: Outline, node: Node) -> str | None:
    """A heading's title, or a caption such as "Notes:" on the line before a list or on a parent bullet."""
    label = node.label
    if node.kind == "heading":
        is_plan_title = node is outline.nodes[0] and node.level == 1
        return None if label.is_labelled or is_plan_title else label.title
    if node.lead is not None and (title := _leading_title(outline.lines[node.lead][:_LONGEST_NAME])):
        return title
    return _leading_title(node.text[:_LONGEST_NAME]) if node.children and not node.has_box else None


def _leading_title(line: str) -> str | None:
    title, colon, remark = line.replace("：", ":").partition(":")
    is_lead = (colon or title.rstrip().lower().endswith(("**", "__", "criteria", "legend"))) and not remark.strip("*_ ")
    return title.strip("*_ ") if is_lead else None
