"""What a heading's name says about its content: that it is not work, is done, or has a priority."""

import re
from functools import lru_cache

from .markers import PRIORITIES
from .outline import Node, Outline

# A name is made of topics and qualifiers alone: "Implementation notes" is not work, but "Release notes" is.
_TOPICS = frozenset(
    """note notes context background overview summary introduction file files risk risks non-goal non-goals scope
    verification criteria acceptance dependencies dependency legend reference references assumptions constraints
    questions decisions learnings lessons conventions glossary appendix instructions rationale motivation format
    self-review contents strategy opportunities
    contexte contexto kontext notas notizen hinweise vérification verificación verificação verifikation riesgos
    risques risiken riscos fichiers archivos arquivos dateien контекст проверка заметки риски файлы
    背景 概要 概述 验证 驗證 検証 验收 驗收 验收标准 备注 注意事项 风险 備考 배경 개요 검증 참고""".split()  # noqa: SIM905
)
_QUALIFIERS = frozenset(
    """a and of to the for in out at be additional affected architecture assessment automated change changed changes
    checklist completion create created critical current delete design development documents done end-to-end execution
    executive exit external final general graph implementation important involved key learned manual map matrix
    mitigation mitigations modified modify new open order other parallel path phase plan project related relevant
    reuse status steps story structure success table task technical touched user visual modifier modificar à""".split()  # noqa: SIM905
)
_PHRASES = re.compile(
    r"(?:\w+ ){0,2}criteria\b.*|definition of done|success metrics|how to .*|parallel (?:execution )?examples?\b.*"
    r"|(?:validation|review|quality|completeness) checklist|test plan|tech(?:nology)? stack|spec coverage|execution order"
)
# Under these, boxes are work, and so are bullets in our own syntax. Among prose, bullets are only remarks.
_BACKDROP = re.compile(
    r"(?:(?:the|current|proposed|expected|key|technical|design) )?(?:goals?|objectives?|problems?|purpose|approach|"
    r"architecture|design|principles|state|status|behaviou?r|prerequisites|requirements|root cause|edge cases|"
    r"benefits|considerations|contributing|vision|resources|outcomes?|testing strategy)(?: statement)?"
)
_DONE = re.compile(
    r"(?:recently |already )?(?:done|completed?|finished|shipped)(?: (?:tasks|items|work|features))?"
)
_COLUMN = re.compile(r"to-?do|to do|in progress|doing|blocked|backlog|next|later")
_LEVEL = r"(critical|urgent|high|medium|low|p[0-4])(?:e(?:r|st))?"
_PRIORITY = re.compile(
    rf"{_LEVEL}|(?:.* )?{_LEVEL}[ -]priority\b.*|priority (?:\d )?{_LEVEL}\b.*|(p[0-4]) .*"
)
_ASIDE = re.compile(r"\([^()]*+\)|（[^（）]*+）")
_WORDS = re.compile(r"\w++(?:-\w++)*+")
_LONGEST_NAME = 100

FOREIGN_PRIORITIES = PRIORITIES | {"urgent": "critical", "normal": "medium", "p3": "low", "p4": "low"}


def name_of(title: str) -> str:
    """A title's words in lower case, without emoji, punctuation or asides."""
    return " ".join(_WORDS.findall(_ASIDE.sub(" ", title[:_LONGEST_NAME]).replace("_", " ").casefold()))


@lru_cache(maxsize=1024)
def is_not_work(title: str) -> bool:
    name = name_of(title.partition(":")[0])
    words = set(name.split())
    return bool(words & _TOPICS and words - _TOPICS <= _QUALIFIERS) or bool(_PHRASES.fullmatch(name))


def is_backdrop(title: str) -> bool:
    return bool(_BACKDROP.fullmatch(name_of(title)))


def is_done(title: str) -> bool:
    return bool(_DONE.fullmatch(name_of(title)))


def priority_of(title: str) -> str | None:
    found = _PRIORITY.fullmatch(name_of(title))
    return FOREIGN_PRIORITIES[found[found.lastindex or 0]] if found else None


def is_bucket(title: str) -> bool:
    """Whether a heading sorts tasks by priority or state, and so says nothing of their order."""
    return bool(priority_of(title) or is_done(title) or _COLUMN.fullmatch(name_of(title)))


def hidden_nodes(outline: Outline) -> dict[Node, str]:
    """Everything in a section or list that is not work, with the name that hides it.

    Our markers make work of their line and of the section around it.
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
        elif (name := _own_name(outline, node)) and is_not_work(name):
            hidden[node] = name
    return hidden


def _own_name(outline: Outline, node: Node) -> str | None:
    label = node.label
    if node.kind == "heading":
        is_plan_title = node is outline.nodes[0] and node.level == 1
        return None if label.is_labelled or is_plan_title else label.title
    if node.lead is not None and (lead := outline.lines[node.lead].strip()).endswith((":", "：", "**", "__")):
        name, _, remark = lead[:_LONGEST_NAME].replace("：", ":").partition(":")
        if not remark.strip("*_ "):
            return name.strip("*_ ")
    if node.children and label.ticked is None and node.text.rstrip().endswith((":", "**")):
        return label.title.rstrip(":")
    return None
