"""Tasks as lines such as "Task 2: Loan page" that are not headings, as in text copied from a terminal."""

import re

from planloader.strategies import headings
from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.survey import Survey
from planloader.syntax.labels import WORD, role_of
from planloader.syntax.outline import read_outline

_TITLE = re.compile(
    rf"( *+)[^\w\s>|#`+-]{{0,3}}+ ?(?:(?i:main|major) )?((?i:({WORD})) \d[\d.]*+(?:\*\*)?(?::| [-–—]) ?\S.{{0,200}})$"
)
_BORDER = re.compile(r"^ *+│|│$")
_LEVELS = {"part": 4, "phase": 5}


def read(survey: Survey) -> Reading | None:
    """Such lines are made headings. Beside real headings, only those that are called tasks or stories count."""
    outline = survey.outline
    if not outline.prose:
        return None
    if not survey.asked and (survey.has_markers or survey.labelled_boxes or survey.task_headings or outline.tables):
        return None
    lines = [_BORDER.sub("", text.rstrip()).rstrip() for text in outline.lines]
    titles = {}
    for line in (line for span in outline.prose for line in span if line not in outline.quoted):
        if found := _TITLE.match(lines[line]):
            role = role_of(found[3])
            if role in ("task", "story") or (role != "topic" and len(survey.headings) < 2):
                titles[line] = found
    if len(titles) < 2:
        return None
    indent = ""
    for line, text in enumerate(lines):
        if found := titles.get(line):
            indent = found[1]
            level = _LEVELS.get(role_of(found[3]) or "", 6)
            text = f"{'#' * level} {found[2].replace('**', '')}"
        lines[line] = text.removeprefix(indent)
    reading = headings.read(Survey(read_outline("\n".join(lines))))
    reading.carrier = "numbered paragraphs"
    # Indented text is code to markdown, so no other strategy can find these tasks, and this one must win.
    if all(line in outline.literal for line in titles):
        reading.evidence = Evidence.NAMED
    return reading
