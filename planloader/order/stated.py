"""The order that a plan states: our markers, other tools' clauses, fields and sentences, and waves."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product

from planloader.items.draft import Draft
from planloader.limits import MAX_ITEMS_FOR_PROSE
from planloader.order import prose
from planloader.order.cycles import Strength
from planloader.order.edges import Edges
from planloader.order.references import References, says_none
from planloader.plan import Dependency, Note, Resolver
from planloader.syntax.blocks import BULLET
from planloader.syntax.fields import Field
from planloader.syntax.inline import excerpt, plain_title, undecorate
from planloader.syntax.tables import summary_rows

ABOUT_ORDER = re.compile(r"dependenc|\border\b|sequenc", re.I)
_BOLD_SUBJECT = re.compile(r"(?:\*\*:|:\*\*) depends on", re.I)
_PLAIN_ORDER = re.compile(r"\d\b.{0,80}\b(?:depends? on|must\b.{0,40}\bbefore) ")
_SENTENCE = re.compile(
    rf"""\s*+ (?:{BULLET}\s++)? (?P<subject> [^:;]{{1,120}}? )
    (?: :\s | \s[-–—→]\s | \s(?=depend|require|wait|need) ) \s*+
    (?: (?P<free> no\sdependencies\b(?!\son) )
      | (?:(?:all|both|each|only|can|must|starts?|begin|runs?)\s){{0,3}}
        (?:depends?\son|after|requires?|needs?|waits?\s(?:on|for)|builds?\son|blocked\sby):?\s
        (?:only\s)? (?P<clause>.+) )""",
    re.I | re.X,
)
_ID = re.compile(r"\[id: *+([^\[\]]++)\]", re.I)
_PARENTHESIS = re.compile(r"\(((?:phase|T\d)[^()]*+)\)", re.I)
_OPENS_WITH_ID = re.compile(r"\W*+(?:blocks:|(?i:(?:task|story|step|phase)s? )|[A-Z]*+-?\d|[a-z]++-\d)")
_LONGEST_SENTENCE = 1_000


class StatedOrder:
    def __init__(self, draft: Draft, edges: Edges, cautious: bool) -> None:
        self.draft = draft
        self.edges = edges
        self.references = References(draft, self._keys())
        self.cautious = cautious
        """Items whose order the file does not state run one after another."""
        self.is_complete = draft.outline.exact or (bool(draft.reading.rows) and not cautious)
        """The file states all of its order, so none is implied."""
        self.placed: set[int] = set()
        """The items whose dependencies are stated, so that numbering adds none to them."""
        self.together: dict[int, set[int]] = {}
        """For each item that is said to run in parallel with others, the lines that say so."""
        self.any_order: set[int | None] = set()
        """The groups whose items are said to be independent."""

    def read(self, resolve: Resolver | None) -> None:
        for index, node in enumerate(self.draft.nodes):
            if node.label.markers and "after" in node.label.markers:
                self._read_markers(index, node.label.markers["after"], resolve)
            if node.label.waits:
                self._read_waits(index)
        if not self.draft.outline.exact:
            self._read_fields()
            self._read_sentences()
            self._read_waves()
            self.any_order = prose.independent_groups(self.draft)
        if self.cautious:
            self.together = prose.parallel_items(self.draft, self.references)

    def read_loose_wording(self) -> None:
        """Call this last. It adds only what is still missing, since such lines mostly restate the order in ranges."""
        if not self.cautious or len(self.draft.items) > MAX_ITEMS_FOR_PROSE:
            return
        wanted: dict[int, dict[int, int]] = defaultdict(dict)
        for line, text in self._lines_about_order(loose=True):
            text = undecorate(text[:_LONGEST_SENTENCE])
            found = list(prose.sequences(text, self.references))
            if sentence := _SENTENCE.match(text):
                subjects = self._subjects(sentence["subject"])
                if len(subjects) == 1:
                    predicate = text[sentence.end("subject") :]
                    found.append((subjects[0], prose.built_on(predicate, subjects[0], self.references)))
            for waiter, targets in found:
                wanted[waiter] |= dict.fromkeys(targets, line)
        self.edges.add_missing(wanted)

    def _keys(self) -> dict[str, int]:
        keys: dict[str, int] = {}
        for index, item in enumerate(self.draft.items):
            if item.key is None:
                continue
            if item.key not in keys:
                keys[item.key] = index
            else:
                first = self.draft.items[keys[item.key]].line
                message = f'the id "{excerpt(item.key)}" is already used on line {first}; rename one of them'
                self.draft.errors.append(Note(item.line, message))
        return keys

    def _read_markers(self, index: int, values: list[str], resolve: Resolver | None) -> None:
        item = self.draft.items[index]
        stored: dict[str, Dependency] = {}
        for value in values:
            for name, found in self.references.marked(value):
                full_id = resolve(name) if resolve and not found else None
                if len(found) == 1:
                    self.edges.add(index, found, item.line, Strength.MARKED)
                elif full_id:
                    stored[full_id] = Dependency(full_id, item.line, stated=True)
                else:
                    self.draft.errors.append(Note(item.line, self._why_unresolved(excerpt(name), found)))
        item.after += stored.values()
        if self.cautious and not self.draft.nodes[index].label.is_labelled and not self.draft.nodes[index].ordinal:
            self.placed.add(index)

    @cached_property
    def _misplaced_ids(self) -> dict[str, int]:
        return {key.casefold(): item.line for item in self.draft.items for key in _ID.findall(item.title)}

    def _why_unresolved(self, name: str, candidates: list[int]) -> str:
        if not candidates:
            if line := self._misplaced_ids.get(name.casefold()):
                return f'unknown reference "{name}"; the id on line {line} counts only at the end of that line'
            return f'unknown reference "{name}"; use an id, an exact title or the id of a stored item'
        lines = excerpt(", ".join(str(self.draft.items[index].line) for index in candidates[:20]))
        return f'"{name}" could mean any of lines {lines}; give one an [id: ...] and use that'

    def _read_waits(self, index: int) -> None:
        """Read clauses such as "(depends on T005)". If they name no item, a plain bullet keeps them in its title."""
        node = self.draft.nodes[index]
        gave_edges = False
        for clause in node.label.waits:
            gave_edges |= self._read_clause([index], clause, node.line)
        if not gave_edges and not node.label.is_labelled and not node.has_box and node.kind == "item":
            self.draft.items[index].title = plain_title(node.label.text)

    def _read_clause(
        self, waiters: list[int], clause: str, line: int, *, loose: bool = False, quiet: bool = False
    ) -> bool:
        """Add a clause's edges and return whether it had any. In loose prose, only unknown names with a digit warn."""
        found, missing = self.references.worded(clause, waiters[0], asides=not loose)
        if loose:
            missing = [name for name in missing if any(map(str.isdigit, name))]
        if missing and not quiet:
            message = f'"{excerpt(", ".join(missing))}" is not in this file, so nothing waits for it; check the name'
            self.draft.warn_and_doubt(Note(line, message))
        if not found:
            return False
        gave_edges = False
        for waiter in waiters:
            # A phase's clause may mention its own tasks, which it cannot wait for.
            targets = [target for target in found if waiter not in self.draft.lineage(target)]
            self.edges.add(waiter, targets, line, Strength.WORDED)
            gave_edges |= bool(targets)
        return gave_edges

    def _fields_in_tables(self) -> Iterator[tuple[int, Field]]:
        """The Depends cells of tables that sum up tasks written elsewhere. They say nothing of unlisted tasks."""
        if not self.cautious:
            return
        reading = self.draft.reading
        for row in (row for table in self.draft.outline.tables for row in summary_rows(table)):
            if row.node not in reading.rows and row.node not in reading.survey.repeats.of:
                needs = [field._replace(prerequisite=True) for field in row.fields if field.name == "after"]
                name = f"{row.label.word or ''} {row.label.number or ''}"
                yield from product(self.references.mentioned(name, 0), needs)

    def _read_fields(self) -> None:
        tasks_with_field = set()
        some_say_none = False
        for index, field in (*self.draft.depends, *self._fields_in_tables()):
            # A Dependencies field that names no task may be listing libraries, which says nothing of order.
            quiet = field.prerequisite and not _OPENS_WITH_ID.match(field.value)
            gave_edges = self._read_clause([index], field.value, field.line, quiet=quiet)
            states_order = gave_edges or says_none(field.value)
            if field.aside or (field.prerequisite and not (self.cautious and states_order)):
                continue
            if states_order or _OPENS_WITH_ID.match(field.value):
                self.placed.add(index)
                some_say_none |= says_none(field.value)
                if not field.prerequisite and self.draft.items[index].kind == "task":
                    tasks_with_field.add(index)
        if tasks_with_field:
            # A task without the field waits for nothing only if most tasks have it, and none of them writes "none".
            # The first task is not counted, as it has nothing to wait for.
            _, *rest = self.draft.tasks
            silent = sum(index not in tasks_with_field for index in rest)
            is_the_rule = not silent or (not some_say_none and 2 * silent <= len(rest))
            self.is_complete |= is_the_rule or not self.cautious or self.draft.reading.backlog

    def _read_sentences(self) -> None:
        """Lines such as "**Polish (Phase 5)**: Depends on Phase 3"."""
        for line, text in self._lines_about_order():
            sentence = _SENTENCE.match(undecorate(text[:_LONGEST_SENTENCE]))
            if not sentence:
                continue
            subjects = self._subjects(sentence["subject"])
            if not subjects:
                continue
            if sentence["free"]:
                # For a user story, "no dependencies" means only that it does not wait for other stories.
                if len(subjects) == 1 and not self.draft.nodes[subjects[0]].label.story:
                    self._place(subjects)
            else:
                gave_edges = self._read_clause(subjects, sentence["clause"], line, loose=True)
                if gave_edges:
                    self._place(subjects)

    def _place(self, subjects: list[int]) -> None:
        self.placed.update(index for index in subjects if index not in self.draft.tasks)

    def _subjects(self, text: str) -> list[int]:
        names = [text.partition(" - ")[0], *_PARENTHESIS.findall(text)]
        if len(names) > 1 and names[-1].lower().startswith("phase") and "+" not in names[-1]:
            names.reverse()
        for name in names:
            found, _ = self.references.worded(name, 0)
            if found:
                return found
        return []

    def _lines_about_order(self, loose: bool = False) -> Iterator[tuple[int, str]]:
        """From sections without tasks: every line if the section is about order, else "**X**: Depends on" lines.

        With `loose`, also the diagrams in those sections, and plain statements of order anywhere.
        """
        outline = self.draft.outline
        chosen = set(self.draft.nodes)
        about_order = set()
        for section in outline.nodes:
            if section.kind != "heading" or (section in chosen and not loose):
                continue
            is_about_order = section not in chosen and (
                section.parent in about_order or bool(ABOUT_ORDER.search(section.text))
            )
            if is_about_order:
                about_order.add(section)
            subheadings = (child.start for child in section.children if child.kind == "heading")
            for line in range(section.body, next(subheadings, section.end)):
                text = outline.lines[line]
                if line in outline.literal:
                    is_read = loose and is_about_order
                else:
                    is_read = is_about_order or bool(
                        _BOLD_SUBJECT.search(text) or (loose and _PLAIN_ORDER.search(text))
                    )
                if is_read:
                    yield line + 1, text

    def _read_waves(self) -> None:
        outline = self.draft.outline
        for fence in outline.fences:
            text = "\n".join(outline.lines[fence.start + 1 : fence.stop - 1])
            if '"waves"' not in text or not text.lstrip().startswith("{"):
                continue
            applied = self._apply_waves(text, fence.start + 1)
            if applied:
                self.is_complete = True
                return

    def _apply_waves(self, text: str, line: int) -> bool:
        try:
            waves = [wave["tasks"] if isinstance(wave, dict) else wave for wave in json.loads(text)["waves"]]
            numbers = [[str(task["id"] if isinstance(task, dict) else task) for task in wave] for wave in waves]
        except (ValueError, KeyError, TypeError, RecursionError):
            self.draft.warn_and_doubt(Note(line, 'cannot read these waves; each needs a "tasks" list in valid JSON'))
            return False
        steps: list[dict[int, int]] = []
        listed: set[int] = set()
        missing = []
        for wave in numbers:
            found = {number: self.references.numbered(number, 0) for number in wave}
            missing += [number for number, index in found.items() if index is None]
            if step := {index: line for index in found.values() if index is not None and index not in listed}:
                steps.append(step)
                listed.update(step)
        if missing:
            message = f'the waves name "{excerpt(", ".join(missing))}", which is not in this file; correct or remove it'
            self.draft.warn_and_doubt(Note(line, message))
        if steps:
            self.edges.chain(steps, Strength.WORDED, exempt=set())
            self._place_unlisted(listed, line)
            self.placed |= listed
        return bool(steps)

    def _place_unlisted(self, listed: set[int], line: int) -> None:
        """A task that the waves leave out, such as a checkpoint, waits for everything above it."""
        above: list[int] = []
        for index, item in enumerate(self.draft.items):
            if item.parent in listed:
                listed.add(index)
            if item.kind != "task":
                continue
            if index not in listed:
                self.edges.add(index, above, line, Strength.WORDED)
                # Waiting for this task covers those above it, unless it is optional and so does not block.
                above = [other for other in above if item.optional and self.edges.required[other]]
            above.append(index)
