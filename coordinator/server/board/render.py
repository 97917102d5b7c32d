"""Renders the board's templates. All values are escaped, except markup from `coordinator.render`."""

from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from coordinator.render import evidence, markdown, runs, words
from coordinator.render.durations import format_clock, format_minutes
from coordinator.render.svg import markup
from coordinator.server.board import forms
from datalayer import Task
from datalayer.model import states
from datalayer.model.hierarchy import without_twins
from datalayer.model.records import PRIORITIES, from_millis
from datalayer.model.validation import ASSIGNEES
from datalayer.registries.runs import StoredRun


def task_page(item_id: str) -> str:
    return f"/board/tasks/{item_id}"


def change_page(item_id: str) -> str:
    return f"{task_page(item_id)}/change"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def truncate(text: str, limit: int) -> str:
    text = markup.showable(text)  # First, or the cut could leave half of a colour code.
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quoted(task: Task) -> str:
    """Its title, for a message."""
    return f"“{truncate(task.title, 80)}”"


def _how_it_stands(run: StoredRun, with_detail: bool = True) -> str:
    return runs.how_it_stands(run if with_detail else run._replace(detail=None))


def _is_web_address(text: str) -> bool:
    return text.startswith("https://")


def _both_ends(text: str, limit: int) -> str:
    """A long text without its middle: a failure names its command first, and its cause last."""
    text = markup.showable(text).strip()
    return text if len(text) <= limit else f"{text[: limit // 4]}\n…\n{text[-limit * 3 // 4 :]}"


def _rounded_minutes(minutes: int) -> str:
    return format_minutes(minutes if minutes < 100 * 60 else minutes - minutes % 60)


def _elapsed(start: datetime, end: datetime) -> str:
    return _seconds(max((end - start).total_seconds(), 0))


def _seconds(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.0f}s"
    return format_minutes(int(seconds / 60)) if seconds < 2 * 86400 else f"{seconds // 86400:,.0f} days"


def _showable(value: object) -> object:
    return markup.showable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_showable,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    cut=truncate,
    ends=_both_ends,
    plain=markup.showable,
    version=forms.version,
    without_twins=without_twins,
    short=words.short,
    state=states.state_of,
    state_word=words.state_word,
    count=words.count,
    dollars=words.dollars,
    spending=words.spending,
    ending=words.ending,
    seconds=_seconds,
    markdown=markdown.to_html,
    minutes=_rounded_minutes,
    number="{:,}".format,
    page=task_page,
    change_page=change_page,
    digest=forms.digest,
    sentence=sentence,
    verdict=words.verdict_words,
    size=words.size_words,
    tally=evidence.tally,
    last_words=evidence.last_words,
    audit_words=evidence.audit_words,
    how_it_stands=_how_it_stands,
    went_wrong=runs.went_wrong,
    stopped_by=words.stopped_by,
    clock=lambda millis: format_clock(from_millis(millis)),
)
_templates.tests.update(web_address=_is_web_address)
_templates.globals.update(
    svg=markup, between=_elapsed, STATES=states.STATES, PRIORITIES=PRIORITIES, ASSIGNEES=ASSIGNEES
)


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
