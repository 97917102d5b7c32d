"""Split a line into its title and the checkbox, number, tags and markers around it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from planloader.limits import MAX_TITLE_CHARACTERS
from planloader.syntax.boxes import LEADING_BOX, with_box_first
from planloader.syntax.inline import plain_title, undecorate, without_code, without_comments
from planloader.syntax.markers import hide_commands, reveal_commands, split_list, split_markers

# The words that can open a label, such as "Phase" in "Phase 2", by the role that they give the line.
_ROLES = {
    "task": "task|sub-?task|tarea|tâche|aufgabe|tarefa|задача|任务|任務|タスク",
    "step": "step|paso|étape|schritt|passo|шаг|步骤|步驟|步|ステップ",
    "story": "user story|story",
    "phase": "phase|milestone|stage|sprint|wave|week|day|iteration|fase|etapa|этап|фаза|阶段|階段|フェーズ|단계",
    "part": "epic|part|section|chunk|batch|slice|change|fix|pr|commit",
    # In a list, "Bug 12" names an entry in a tracker. So these words are labels only in headings.
    "topic": "feature|issue|bug|problem|item|improvement",
}
WORD = "|".join(_ROLES.values())
_ROLE = re.compile("|".join(f"(?P<{role}>{words})" for role, words in _ROLES.items()), re.I)
_DIGITS = r"\d{1,6}+[a-z]?(?:\.\d{1,6}+[a-z]?){0,31}+"
_CODE = rf"(?:[A-Z][A-Z0-9]{{0,11}}+-){{0,3}}[A-Z]{{0,8}}+{_DIGITS}(?:-[A-Z]?{_DIGITS})?"
_SEPARATOR = r"(?:\s*+(?:[:：)）、]|\\?\.(?!\d))|\s++[-–—]++(?=\s)|\s*+[–—])"
_WORDED = re.compile(
    rf"(?i:(?:final\s)?({WORD}))(?:\s?#?({_CODE}|[IVX]{{1,4}}|[A-Z](?:\.?\d{{1,3}})?)(?![A-Za-z0-9]))?"
    rf"({_SEPARATOR})?\s*+"
)
_NUMBERED = re.compile(
    rf"\[({_CODE})\]:?\s++|(?=[A-Z]|\d{{1,3}}(?![\d-]))({_CODE}|[A-Z](?=[.)]\s)|[A-Z]\.\d{{1,3}})"
    rf"(?P<star>\\?\*(?=\s))?(?:(?P<separator>{_SEPARATOR})\s*+|\s++)"
)
# Chinese and Korean put the number first, or spell it out.
_COUNT = r"\d{1,3}+|[一二三四五六七八九]?十[一二三四五六七八九]?|[一二三四五六七八九]"
_COUNTED = re.compile(rf"第?\s?({_COUNT})\s?(步|阶段|階段|단계)|(步骤|步驟|阶段|階段|任务|任務)({_COUNT})(?![.\d])")
# A fast path: most bullets are plain words, with nothing to strip.
_ONLY_WORDS = re.compile(r"[A-Z][a-z]++(?: (?!depends)[a-z0-9]++)*+")
_MAY_BE_MARKED = re.compile(r"\[[A-Za-z_ -]{2}")
_TASK_ID = re.compile(r"(?:[A-Z]+\d+[-.])?(?:T|TASK)-?\d")
_NOT_AN_ID = re.compile(r"[PQV]\d|V\d[\d.]*")
_FROM_FIRST_DIGIT = re.compile(r"\d.*")
_ORNAMENT = re.compile(r"[\u2190-\u2bff\U0001f000-\U0001faff\ufe0f\u200d\s]++")
# Headings may open with their state, as in "[IN PROGRESS] Phase 2" and "NEXT: Phase 3".
_STATE = re.compile(r"(?:\[[A-Za-z ]{3,15}\]|[A-Z][A-Z ]{2,14}:| ?(?i:current|next):)\s*+(?=(?i:phase|milestone))")
_PRIORITY = "critical|high|medium|low"
_LEADING_TAG = re.compile(rf"(?:[\[(](P)[\])]|\[US-?\d[\w,/+ -]{{0,20}}\]|\[(?i:({_PRIORITY}))\])(?!\()\s*+")
# "Foundation (blocks US2)" is not a story.
_STORY = re.compile(r"(?:^|[^\w\s] ?|\d |\bfor )(?:user story|US)[ -]?(\d{1,3})\b", re.I)

TICKS = ("✅", "✓", "✔", "☑")
_TICK = rf"[{''.join(TICKS)}]\ufe0f?"
_DONE = r"(?:done|completed?|finished)"
_STRUCK_WITH_REMARK = re.compile(rf"~~[^~]++~~\s*+(?:{_TICK}|[-–—]\s|\()")
_DONE_FIRST = re.compile(rf"(?:\[(?i:{_DONE}|fixed)\]:?|(?:DONE|COMPLETED?|FIXED|RESOLVED)(?::|\s[-–—]|$))(?:\s++|$)")
_DONE_AFTER_NUMBER = re.compile(rf"(?:{_TICK}|\((?i:{_DONE})\))\s?[:–—-]\s++")
_CLOSING_BOX = re.compile(r" `?\[([ xX~])\]`?$")
# A numbered heading may say more after its mark, as in "✅ Shipped in May" or "(DONE, see the log)".
_DONE_WITH_REMARK = re.compile(
    rf"\s(?:[-–—]\s)?(?:[(\[]?{_TICK}\s?(?i:{_DONE}|implemented|shipped|merged|fixed|resolved|\()"
    r"|[(\[](?:DONE|COMPLETED?|IMPLEMENTED|SHIPPED|100% (?i:complete|done))\b)"
    r"(?!.*(?i:\b(?:partial|most|except|but|not|pending|progress)|\d%)).*"
)
_HASH = r"(?=[a-f]*\d)[0-9a-f]{7,40}"
_TAIL = re.compile(
    rf"""(?:
      (?P<done> (?:[-–—]\s)? {_TICK} (?:\s?[(\[]?(?i:{_DONE})[)\]]?)? (?:\s\(\d{{4}}-[\d-]+\))?
              | \s[-–—]\s(?i:{_DONE}) | (?<=[^A-Z\s])(?<!\bas)(?<!\bto)\s(?:DONE|COMPLETED?)
              | [(\[] (?:{_TICK}\s?)? (?i:{_DONE}) (?:[\s:,]+[\d/-]+|\s?{_TICK})? [)\]] )
    | (?P<commit> \[(?i:checkpoint|commit)s?:[^\[\]]*+\] | \((?i:commit):?\s`?{_HASH}`?\)
                | \s[(\[]`?{_HASH}(?:,\s?{_HASH})*+`?[)\]] )
    | (?P<hash> \s(?:[-–—]\s)?`?{_HASH}`? )
    | \s(?P<parallel> \[P\] | \(P\) )
    | \s\[(?P<priority> (?i:{_PRIORITY}) )\] (?:\s?\[(?P<skills> [\w\s,./+\#-]++ )\])?
    )$""",
    re.X,
)
# After these words, a commit hash is part of the title, as in "Revert 1a2b3c4".
_TAKES_A_HASH = re.compile(r"\b(?:commit|revert|bug|issue|id|at|by|for|from|in|of|on|since|to|with)$", re.I)
_NO_TITLE = re.compile(r"(?:\([^()]*+\))?")
_TAIL_LENGTH = 160
_TAIL_END = re.compile(rf"(?:[)\]✅✓✔☑\ufe0f]|[0-9a-f]{{7}}`?|(?i:{_DONE}))$")
_REFERENCE = rf"(?:(?i:{WORD})s?\s)?\#?{_CODE}"
_REFERENCES = rf"\[?{_REFERENCE}(?:(?:\s?[,&+–-]\s?|,?\s(?:and|to)\s){_REFERENCE})*+\]?"
_WAITS = re.compile(
    rf"""[(\[] (?i:depends(?:\son)?|dependencies|deps?|blocked\sby)[:\s]\s*+ ([^()\[\]]++) [)\]] (?!\()
       | \( (?i:after|requires|needs):?\s ({_REFERENCES}) \)
       | (?:[-–—,;.]\s(?i:after|depends\son|deps?:|depends:)|(?i:depends\son)):?\s ({_REFERENCES}) \.?$""",
    re.X,
)


@dataclass(slots=True)
class Label:
    """The parts of one heading, list item or table row: its title, checkbox, number and markers."""

    title: str = ""
    text: str = ""
    """The line without its box and our markers."""
    ticked: bool | None = None
    """None without a box."""
    role: str | None = None
    """A key of `_ROLES`."""
    word: str | None = None
    number: str | None = None
    doubtful: bool = False
    """The number could be part of the title, as in "S3 bucket"."""
    story: str | None = None
    parallel: bool = False
    done: bool = False
    """Marked as done in another way than by its box."""
    has_status: bool = False
    markers: dict[str, Any] | None = None
    tags: dict[str, Any] | None = None
    """Values written in another tool's syntax, such as `[high]`, keyed by the name of our equivalent marker."""
    waits: tuple[str, ...] = ()
    """The references in clauses such as "(depends on T005)"."""
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def is_labelled(self) -> bool:
        return self.number is not None or self.role is not None

    def tag(self, name: str, value: Any) -> None:
        self.tags = {**(self.tags or {}), name: value}


def read_label(text: str, *, heading: bool = False, exact: bool = False, numbered: bool = True) -> Label:
    """With `exact`, strip only the box and our markers. Without `numbered`, a bare number stays in the title."""
    text = text.strip()
    if not heading and _ONLY_WORDS.fullmatch(text):
        return Label(text, text)
    label = Label()
    if text.startswith(("*", "_", "~")) and not exact:
        text = with_box_first(text)
    if box := LEADING_BOX.match(text):
        label.ticked = box["open"] is None
        text = text[box.end() :]
        if box["star"]:
            label.tag("optional", True)
    struck = False
    if "<!--" in text or "**" in text or "~~" in text:
        text = without_comments(hide_commands(text))
        struck = text.startswith("~~") and (text.endswith("~~") or bool(_STRUCK_WITH_REMARK.match(text)))
        text = reveal_commands(undecorate(text))
    if "[" in text and _MAY_BE_MARKED.search(text):
        text, label.markers, label.errors, label.warnings = split_markers(text)
    label.title = label.text = text
    if not (heading or box or struck) and _ONLY_WORDS.fullmatch(text):
        return label
    # Text of twice the limit will be refused as too long even after stripping, so skip the work.
    if not exact and len(text) < 2 * MAX_TITLE_CHARACTERS:
        label.done = struck and not box
        rest = _strip_head(label, text, heading, numbered)
        is_numbered_heading = heading and label.is_labelled
        rest = _strip_heading_tail(label, rest) if is_numbered_heading else _strip_tail(label, rest)
        if label.is_labelled and _NO_TITLE.fullmatch(rest):
            rest = _strip_endings(label, text)
        if rest or box:
            text = rest
    label.title = plain_title(text)
    return label


def _strip_head(label: Label, text: str, heading: bool, numbered: bool) -> str:
    """Strip what comes before the title, such as emoji, tags, a done mark and a number, and record it in `label`."""
    found = None if text.isascii() else _ORNAMENT.match(text)
    ornament = found[0] if found else ""
    rest = text[len(ornament) :]
    if rest and ornament.startswith(TICKS):
        label.done = True
        text = rest
        ornament = ""
    formal = heading or label.ticked is not None
    if formal:
        rest = _strip_tags(label, rest)
    if rest[:1] in "[CDFR" and label.ticked is None and _DONE_FIRST.match(rest):
        rest = _strip_done(label, rest)
        text = rest
        ornament = ""
    if heading:
        if state := _STATE.match(rest):
            rest = rest[state.end() :]
        rest = _with_word_before_digits(rest)
    rest = _strip_word(label, rest, heading)
    if numbered and label.number is None:
        rest = _strip_number(label, rest, formal)
        if label.number and not label.role:
            rest = _strip_tags(label, rest)
            rest = _strip_word(label, rest, heading)
    if label.is_labelled:
        rest = _strip_tags(label, rest)
        if label.ticked is None:
            rest = _strip_done(label, rest)
        if heading and (mark := _DONE_AFTER_NUMBER.match(rest)):
            label.done = True
            rest = rest[mark.end() :]
    if heading and (story := _STORY.search(text)):
        label.story = story[1]
    return (rest if label.is_labelled else ornament + rest) or text


def _strip_done(label: Label, text: str) -> str:
    if not (found := _DONE_FIRST.match(text)):
        return text
    label.done = True
    return text[found.end() :] or text


def _with_word_before_digits(text: str) -> str:
    """Rewrite a Chinese or Korean label such as "第二步" in the usual form of a word and digits: "步 2"."""
    found = None if text.isascii() else _COUNTED.match(text)
    if not found:
        return text
    word = found[2] or found[3]
    number = _in_digits(found[1] or found[4])
    return f"{word} {number}{text[found.end() :]}"


def _in_digits(count: str) -> str:
    if count.isdigit():
        return count
    tens, ten, ones = count.rpartition("十")
    values = {numeral: value for value, numeral in enumerate("一二三四五六七八九", 1)}
    return str((values.get(tens, 1) * 10 if ten else 0) + values.get(ones, 0))


def _strip_tags(label: Label, text: str) -> str:
    while text[:1] in "[(" and (tag := _LEADING_TAG.match(text)):
        label.parallel |= bool(tag[1])
        if tag[2]:
            label.tag("priority", tag[2].lower())
        text = text[tag.end() :]
    return text


def _strip_word(label: Label, text: str, heading: bool) -> str:
    """Strip "Task:" or "Phase 2 -", but not "Task queue", nor a list item's whole title, such as "Task 2"."""
    if not (found := _WORDED.match(text)):
        return text
    word, number, separator = found.groups()
    rest = text[found.end() :]
    role = role_of(word)
    if role == "topic":
        is_label = heading and bool(number and separator and rest)
    elif number is None:
        is_label = bool(separator and rest) and (role == "task" or (heading and role in ("phase", "story")))
    elif not rest:
        is_label = heading and role != "part"
    else:
        opens_title = not rest[0].islower() or (heading and word.lower() in ("phase", "milestone"))
        is_label = bool(separator) or ((heading or label.ticked is not None) and opens_title and not number.isalpha())
    if not is_label:
        return text
    label.role = role
    label.word = word
    label.number = label.number or number
    label.doubtful = False
    if word.lower() == "user story":
        label.story = number
    return rest


def _strip_number(label: Label, text: str, formal: bool) -> str:
    found = _NUMBERED.match(text)
    if not found or found.end() == len(text):
        return text
    rest = text[found.end() :]
    number = found[1] or found[2]
    punctuated = bool(found["separator"])
    if _NOT_AN_ID.fullmatch(number) or (number.isdigit() and not punctuated and not rest[0].isupper()):
        return text
    is_task_id = _TASK_ID.match(number)
    if is_task_id:
        sure = formal and (punctuated or len(number) > 2)
    else:
        sure = formal and number[0].isdigit() and (punctuated or ("." in number and _opens_sentence(rest)))
    if not (formal or punctuated or "." in number or is_task_id):
        return text
    label.number = number
    label.doubtful = not (sure or label.role)
    if is_task_id:
        label.role = "task"
    if found["star"]:
        label.tag("optional", True)
    return rest


def _opens_sentence(text: str) -> bool:
    """True of "Add a form", and false of "GB uploads" and "release notes"."""
    return not text[0].islower() and not text[:2].isupper()


def _strip_heading_tail(label: Label, text: str) -> str:
    """Like `_strip_tail`, for a numbered heading, which may also end in a box or in a done mark with a remark."""
    if box := _CLOSING_BOX.search(text):
        label.done |= box[1] in "xX"
        text = text[: box.start()]
    text = _strip_tail(label, text)
    if mark := _DONE_WITH_REMARK.search(text):
        label.done = True
        text = _strip_tail(label, text[: mark.start()])
    return text


def _strip_tail(label: Label, text: str) -> str:
    """Strip what follows the title, such as a done mark, a commit or "(depends on T005)", and record it in `label`."""
    text = _strip_endings(label, text)
    if "(" in text or "[" in text or "after" in text or "epends" in text or "eps:" in text:
        for found in reversed(list(_WAITS.finditer(without_code(text)))):
            clause = text[slice(*found.span(found.lastindex or 0))]
            label.waits = (clause, *label.waits)
            # "(deps: react)" probably names a library, so it stays in the title.
            if found.start() and (any(map(str.isdigit, clause)) or "depends on" in found[0].lower()):
                text = text[: found.start()].rstrip() + text[found.end() :]
        if label.waits:
            text = _strip_endings(label, text)
    return text


def _strip_endings(label: Label, text: str) -> str:
    while _TAIL_END.search(text, len(text) - 9):
        tail = _TAIL.search(text, len(text) - _TAIL_LENGTH)
        if not tail:
            break
        if (tail["hash"] or tail["commit"]) and not _records_a_commit(label, tail):
            break
        label.done |= bool(tail["done"])
        label.parallel |= bool(tail["parallel"])
        if tail["priority"]:
            label.tag("priority", tail["priority"].lower())
        if tail["skills"]:
            label.tag("skills", tuple(split_list(tail["skills"])))
        text = text[: tail.start()].rstrip()
    return text


def _records_a_commit(label: Label, tail: re.Match[str]) -> bool:
    """Whether a trailing hash records the commit that finished the task, and so is not part of the title."""
    if tail["commit"]:
        return label.ticked is not None or label.is_labelled or ":" in tail[0]
    if label.ticked is None:
        return False
    before = tail.string[max(tail.start() - 20, 0) : tail.start()]
    return bool(label.word) or not (tail[0].strip().isdigit() or _TAKES_A_HASH.search(before))


@lru_cache(maxsize=256)
def role_of(word: str) -> str | None:
    named = _ROLE.fullmatch(word)
    return named and named.lastgroup


def stem(number: str) -> str:
    """What the numbers of one series share: "T" for T001 and T002, "" for 1.1 and 2, "A" for B and C."""
    return "A" if number.isalpha() else _FROM_FIRST_DIGIT.sub("", number).rstrip("-.")
