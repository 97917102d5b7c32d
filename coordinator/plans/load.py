"""Puts a plan file into the store, for the first time or again."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

from coordinator.plans import chains, confirmation, drafts, pasted, readings, rereading, succession
from coordinator.plans.derived.link import Link, doubled, link
from coordinator.plans.files import LEFT, PlanFile, parse, source_of
from coordinator.plans.kinship import Kinship, Question
from coordinator.plans.load_report import Edge, LoadReport, count_changes
from coordinator.plans.origins import Origin, checksum, origin_of
from coordinator.plans.readings import PlanReading
from coordinator.plans.reload import WHY, Difference, Reload
from coordinator.render.words import count
from coordinator.scheduling.forecast import Forecast
from coordinator.scheduling.graph import LazyTaskGraph, TaskGraph
from datalayer import Held, Invalid, Refused, Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.memory import without_collection
from datalayer.model import hierarchy, validation
from datalayer.queries import listing
from datalayer.registries import organisations, projects, sources
from datalayer.registries.sources import Source
from datalayer.tasks import attempts, edits, groups, readiness, rows, tree
from planloader import Note, Plan, PlanItem
from planloader.plan import Leaves, Order
from planloader.syntax.derived import is_planned, own_value
from planloader.syntax.text import decode

VERSIONS_KEPT = 200
READING_OPTIONS = {"order": Order, "leaves": Leaves}


class NeedsConfirmation(Refused):
    """The reload looks like a mistake. Nothing was changed."""

    code = "needs_confirmation"


class Options(NamedTuple):
    name: str | None
    into: str | None
    project: str | None
    reading: dict[str, Any]
    """Arguments for `parse_plan`, which are remembered for reloads."""
    dry_run: bool
    yes: bool
    progress: Callable[[str], None]
    is_recognised: bool = False
    """Whether `into` is what the text was taken for, and not what the user said."""


def load(store: Store, file: PlanFile, options: Options) -> LoadReport:
    if file.is_new and options.into:
        raise Invalid("it is either a new plan or an edit. Give only one of --new and --into")
    before = store.read(lambda tx: sources.at(tx, file.repository, file.path))
    report = _load(store, file, options)
    report.warnings.extend(store.read(lambda tx: succession.replaced(tx, file, before, report.plan.id)))
    duplicates = store.read(lambda tx: doubled(tx, file.repository, file.path, report.plan.id, itself=False))
    report.warnings.extend(duplicates)
    chain = chains.length(report.tasks, report.graph)
    if chain and not is_planned(decode(file.content)):
        report = report._replace(chain=chain)
    if options.yes and report.unconfirmed and not options.dry_run:
        store.write(lambda tx: confirmation.confirm(tx, report.plan.id, report.unconfirmed))
        return report._replace(unconfirmed=())
    return report


def load_made(
    store: Store, file: PlanFile, options: Options, plan: Plan, source: Source | None, settings: dict[str, Any]
) -> LoadReport:
    """Load a plan that was not read from its file, and store more `settings` with it. Raises `WriteConflict`."""
    digest = readings.digest(file.content, {})
    loading = _Loading(store, file, options, plan, source, source, digest, Link(settings, None))
    if source is None:
        return loading.first()
    # It may well be as it once was, and is then no stale copy.
    unversioned = source._replace(settings=source.settings | {"versions": []})
    return loading.again(unversioned, _kinship(store, source, plan), None)


def _load(store: Store, file: PlanFile, options: Options) -> LoadReport:
    for option, value in options.reading.items():
        options.reading[option] = validation.choice(value, f"value for {option}", get_args(READING_OPTIONS[option]))
    while True:  # Start again if another writer changes the plan between the comparison and the write.
        source = store.read(lambda tx: source_of(tx, file, options.into, options.name))
        with without_collection(), suppress(tree.WriteConflict):
            return _load_once(store, file, options, source)


def _load_once(store: Store, file: PlanFile, options: Options, source: Source | None) -> LoadReport:
    options.progress("Reading")
    if source is None or file.is_new:
        return _load_unknown(store, file, options, source)
    return _load_known(store, file, options, source)


def _load_unknown(store: Store, file: PlanFile, options: Options, found: Source | None) -> LoadReport:
    """Load a new plan, unless this is pasted text that is surely an edit. `found` is the plan that had the file."""
    plan = parse(store, file.content, options.reading)
    like = None if file.path else store.read(lambda tx: pasted.most_like(tx, plan, options.name))
    if like and not file.is_new:
        is_edit = store.read(lambda tx: pasted.is_surely_edited(tx, like, plan, file.repository, options.project))
        if is_edit:
            return _load_into(store, file, options, like.plan.id)._replace(similar=like)
    digest = readings.digest(file.content, options.reading)
    report = _Loading(store, file, options, plan, None, found, digest, link(store, file, plan, None)).first()
    if not (file.is_new or any("--into" in note.message for note in report.warnings)):
        report.warnings.extend(pasted.warnings(like))
    return report._replace(similar=like)


def _load_into(store: Store, file: PlanFile, options: Options, plan_id: str) -> LoadReport:
    """Apply the text to a plan that it was recognised as, and that the user did not name."""
    options = options._replace(into=plan_id, is_recognised=True)
    source = store.read(lambda tx: source_of(tx, file, plan_id, None))
    assert source
    return _load_known(store, file, options, source)


def _load_known(store: Store, file: PlanFile, given: Options, source: Source) -> LoadReport:
    options = given._replace(reading=source.settings["reading"] | given.reading)
    digest = readings.digest(file.content, options.reading)
    if report := store.read(partial(_if_unchanged, source, file, options, digest)):
        return report
    plan = rereading.parse_again(store, file.content, options.reading, source)
    options.progress("Comparing")
    kinship = _kinship(store, source, plan)
    # The same text may be read in another way, but it is the same plan.
    question = None if file.version == source.settings["versions"][-1] else kinship.question
    if not options.into and file.version != source.settings["versions"][-1]:
        if earlier := store.read(lambda tx: succession.come_back(tx, file, plan, source, kinship)):
            return _load_into(store, file, given, earlier.plan_id)
        # A run is given --yes for other reasons too, so it takes the answer that leaves no work undone.
        is_taken_as_new = options.yes and kinship.is_closed and question is not None and question.about == "plan"
        if kinship.is_another_plan or is_taken_as_new:
            return _load_unknown(store, file, given, source)
    loading = _Loading(store, file, options, plan, source, source, digest, link(store, file, plan, source))
    return loading.again(source, kinship, question)


def _kinship(store: Store, source: Source, plan: Plan) -> Kinship:
    return Kinship(store.read(lambda tx: sources.loaded(tx, source.plan_id)), plan)


def _is_plain_reload(tx: Transaction, source: Source, file: PlanFile, options: Options) -> bool:
    """Whether the load leaves the plan's project, name and path as they are."""
    if options.project or file.path not in (None, source.path) or file.repository != source.repository:
        return False
    return options.name is None or options.name == rows.get(tx, source.plan_id).title


def _if_unchanged(source: Source, file: PlanFile, options: Options, digest: str, tx: Transaction) -> LoadReport | None:
    """The report of a load that would change nothing, made without parsing the file."""
    if not _is_plain_reload(tx, source, file, options):
        return None
    reading = readings.load(sources.last_reading(tx, source.plan_id), digest, source)
    if reading is None:
        return None
    items = hierarchy.in_file_order(_tree(tx, source.plan_id))
    warnings = _dropped_plan_warnings(items[0], items)
    report = _report(items, reading, [], warnings, LazyTaskGraph(items), tx, reloaded=True)
    return report._replace(unconfirmed=source.settings.get(sources.UNCONFIRMED, ()))


def _dropped_plan_warnings(root: Task, items: list[Task]) -> list[Note]:
    if root.status == "dropped" and all(task.closed for task in items):
        return [Note(0, f"the plan was dropped. Bring it back with: jetpack retry {root.id}")]
    return []


def _report(
    items: list[Task],
    reading: PlanReading,
    differences: list[Difference],
    warnings: list[Note],
    graph: TaskGraph,
    tx: Transaction,
    *,
    reloaded: bool,
) -> LoadReport:
    return LoadReport(
        plan=items[0],
        tasks=items[1:],
        reloaded=reloaded,
        differences=differences,
        warnings=sorted([*reading.warnings, *warnings]),
        changes=count_changes(reading.leaves, differences),
        carrier=reading.carrier,
        edges=reading.edges,
        graph=graph,
        forecast=Forecast(graph, tx.now, attempts.pace(tx)),
        task_doubts=reading.task_doubts,
        order_doubts=reading.order_doubts,
        own_ids=reading.own_ids,
    )


class _Loading(NamedTuple):
    store: Store
    file: PlanFile
    options: Options
    plan: Plan
    source: Source | None
    found: Source | None
    """What the file led to, and still must at the write. It is not `source` if a new plan takes the file over."""
    digest: str
    link: Link

    def first(self) -> LoadReport:
        root = self.store.read(self._root)
        tasks = drafts.draft(self.plan, root, drafts.fresh_ids(self.plan, root.id), root.created_at)
        origins = [
            self._root_origin(root).dump(),
            *(origin.dump() for origin in map(origin_of, tasks, self.plan.items)),
        ]
        items = [root, *tasks]
        self.options.progress("Ranking")
        readiness.derive(items)
        graph = LazyTaskGraph(items)
        ranks = graph.ranks()
        for task in tasks:
            task.rank = ranks.get(task.id, task.rank)
        added = [Difference("added", task) for task in tasks]
        self_contained = all(isinstance(after.target, int) for item in self.plan.items for after in item.after)
        warnings = self.store.read(self._duplicate_warnings)
        reading = readings.reading_of(self.plan, [task.id for task in tasks])
        if self.options.dry_run and self_contained:
            return self._report(items, reading, added, warnings, graph)

        self.options.progress("Writing")
        ranked_as = root.id
        insert = self._insertion(items, origins)

        def work(tx: Transaction) -> tuple[list[Task], PlanReading]:
            self._require_same_source(tx)
            insert(tx)
            self._save_source(tx, root.id)
            # Another writer may have taken the plan's id meanwhile, and then all its items have new ones.
            final = reading if root.id == ranked_as else readings.reading_of(self.plan, [task.id for task in tasks])
            sources.save_reading(tx, root.id, self._cached(final))
            stored = items if self_contained else _tree(tx, root.id)
            return stored, final

        stored, reading = self.store.write(work, keep=not self.options.dry_run)
        reusable_graph = graph if self_contained and root.id == ranked_as else None
        return self._report(stored, reading, added, warnings, reusable_graph)

    def _cached(self, reading: PlanReading) -> str | None:
        """The reading to cache. A derived plan gets none, since its original may change while its own file does not."""
        return None if self.plan.source else readings.dump(reading, self.digest)

    def _duplicate_warnings(self, tx: Transaction) -> list[Note]:
        """Warn if another plan has the same text, since a renamed file is otherwise loaded as a new plan."""
        others = sources.select(tx, "repository = :repository", repository=self.file.repository)
        version = self.file.version if others else None
        return [
            Note(0, f"{id} has the same text. If this is that plan, drop any duplicate and load with --into {id}")
            for id in (other.plan_id for other in others if version in other.settings["versions"])
            if rows.get(tx, id).status != "dropped"
        ][:1]

    def again(self, source: Source, kinship: Kinship, question: Question | None) -> LoadReport:
        asked = question and succession.asking(question, source.plan_id)
        if asked and not (self.options.yes or self.options.dry_run):
            raise NeedsConfirmation(asked)
        is_edit = question is None or bool(self.options.into and not self.options.is_recognised)
        reload = self.store.read(
            lambda tx: Reload(tx, rows.get(tx, source.plan_id), self.plan, kinship, is_edit=is_edit)
        )
        is_same_text = source.settings["versions"][-1:] == [self.file.version]
        if is_same_text and source.settings["reading"] == self.options.reading:
            is_read_alike = rereading.has_strategy(source) and not rereading.has_new_markers(source, self.plan)
            if not (is_read_alike or reload.has_new_tick()) and self._is_plain_reload(source):
                return self._as_stored(reload.root, source)
            if rereading.has_strategy(source):
                reload.keep_order()
                reload.keep_wording()
        self.options.progress("Writing")
        insert = self._insertion(reload.added, reload.added_origins)
        reading = readings.reading_of(self.plan, reload.ids)

        def work(tx: Transaction) -> tuple[list[Difference], list[Note], list[Task] | None]:
            self._require_same_source(tx)
            open_before = sum(number for _, number in listing.census(tx, source.plan_id))
            try:
                insert(tx)
                differences, warnings = reload.apply(tx)
            except Held:  # A task that gains children was claimed after the comparison.
                raise tree.WriteConflict from None
            self._update_root(tx, source.plan_id)
            self._save_source(tx, source.plan_id)
            # After a warning some change may still be unapplied, so the next load must not skip parsing.
            sources.save_reading(tx, source.plan_id, None if warnings else self._cached(reading))
            # Dropping all of a group's work is normally refused if others wait for it. A reload asks for --yes instead.
            emptied_groups = tx.waive(groups.refuse_release)
            released = groups.open_dependents(tx, emptied_groups)
            if reason := self._reason_to_confirm(source, differences, open_before, released):
                if not self.options.dry_run:
                    raise NeedsConfirmation(f"{reason}. See the changes with --dry-run, and apply them with --yes")
                warnings.append(Note(0, f"{reason}, so loading it needs --yes"))
            if asked and self.options.dry_run:
                warnings.append(Note(0, asked))
            # A dry run is rolled back, so its result can be read only here.
            preview = _tree(tx, source.plan_id) if self.options.dry_run else None
            return differences, warnings, preview

        differences, warnings, items = self.store.write(work, keep=not self.options.dry_run)
        items = items or self.store.read(lambda tx: _tree(tx, source.plan_id))
        return self._report(items, reading, differences, warnings + _dropped_plan_warnings(reload.root, items))

    def _is_plain_reload(self, source: Source) -> bool:
        return self.store.read(lambda tx: _is_plain_reload(tx, source, self.file, self.options))

    def _as_stored(self, root: Task, source: Source) -> LoadReport:
        """Report the stored plan and change nothing, since this version may read the same file in another way."""
        items = self.store.read(lambda tx: _tree(tx, root.id))
        in_file = [task for task in items if task.line]
        edges = [Edge(task.id, needs, task.line or 0, True) for task in in_file for needs in task.dependencies]
        leaves = sum(task.claimable for task in in_file)
        doubts = readings.doubts_of(source, "tasks"), readings.doubts_of(source, "order")
        reading = PlanReading(self.plan.carrier, leaves, [], edges, *doubts, own_ids={})
        kept = Note(0, "an earlier version of jetpack loaded this file, and its reading is kept")
        report = self._report(items, reading, [], [kept, *_dropped_plan_warnings(root, items)])
        return report._replace(unconfirmed=source.settings.get(sources.UNCONFIRMED, ()))

    def _reason_to_confirm(
        self, source: Source, differences: list[Difference], open_before: int, released: list[Task]
    ) -> str | None:
        dropped = sum(difference.kind == "removed" for difference in differences)
        if self.options.yes:
            return None
        if differences and self.file.version in source.settings["versions"][:-1]:
            return f"this is an earlier version of the plan {source.plan_id}, perhaps a stale worktree's copy"
        if dropped and self.options.is_recognised and not self.file.path:
            dropping = f"this looks like an edit of {source.plan_id}, and would drop {count(dropped, 'task')} of it"
            return f"{dropping}. If it is another plan, load it with --new"
        if reason := rereading.misreading(source, self.file.content, self.plan, differences):
            return reason
        if differences and not rereading.has_strategy(source):
            return "an earlier version of jetpack loaded this plan, and this one may read it in another way"
        if released:
            return (
                f"this would leave only dropped work in a group, and let {groups.names(released)} go ahead without it"
            )
        if dropped >= 10 or (dropped >= 4 and dropped > open_before / 2):
            return f"this would drop {dropped:,} of the {open_before:,} open tasks of {source.plan_id}"
        return None

    def _insertion(self, tasks: list[Task], origins: list[str]) -> Callable[[Transaction], None]:
        why = f"loaded from {self.file.path}" if self.file.path else "loaded from text, with no file"
        return tree.prepare(self.store, tasks, why, {"origin": origins}, dry_run=self.options.dry_run)

    def _root(self, tx: Transaction) -> Task:
        organisations.require_organisation(tx)
        projects.require_project(tx, self.options.project)
        values = {"title": self.options.name or self._name_from_file(), "description": self.plan.description}
        root = tree.draft(tx, None, self.file.repository or self.store.repository, values)
        root.item_type = "plan"
        root.plan_id = root.id
        root.project = self.options.project
        return root

    def _name_from_file(self) -> str:
        return self.plan.name or Path(self.file.path or "Plan").stem

    def _root_origin(self, root: Task) -> Origin:
        origin = origin_of(root, PlanItem(title=self._name_from_file(), line=0))
        return origin._replace(description=checksum(self.plan.description))

    def _update_root(self, tx: Transaction, plan_id: str) -> None:
        root = rows.get(tx, plan_id)
        was = Origin.load(rows.row_of(tx, plan_id, "origin")[0])
        now = self._root_origin(root)
        values = {"description": self.plan.description} if was.description != now.description else {}
        if not self.options.name and root.title == was.title:
            values["title"] = now.title
        edits.change(tx, [root], values, WHY)
        self._apply_options(tx, plan_id)
        sources.save_origins(tx, {plan_id: now.dump()})

    def _apply_options(self, tx: Transaction, plan_id: str) -> None:
        if self.options.name:
            edits.change(tx, [rows.get(tx, plan_id)], {"title": self.options.name}, WHY)
        if self.options.project:
            edits.change(tx, _tree(tx, plan_id), {"project": self.options.project})

    def _require_same_source(self, tx: Transaction) -> None:
        if source_of(tx, self.file, self.options.into, self.options.name) != self.found:
            raise tree.WriteConflict

    def _save_source(self, tx: Transaction, plan_id: str) -> None:
        before = self.source or Source(plan_id, self.file.repository, None, {"versions": []})
        version = self.file.version
        versions = [*(other for other in before.settings["versions"] if other != version), version]
        settings = {
            "reading": self.options.reading,
            "strategy": self.plan.strategy,
            "reads_checks": True,
            "doubts": readings.doubts_json(self.plan.task_doubts, self.plan.order_doubts),
            **confirmation.carried_over(self.plan, self.source),
            "versions": versions[-VERSIONS_KEPT:],
            **self.link.settings,
        }
        text = decode(self.file.content)
        if is_planned(text):
            settings[chains.PLANNED] = True
        if LEFT in before.settings and not self.file.path:
            settings[LEFT] = before.settings[LEFT]
        place = (self.file.repository, self.file.path) if self.file.path else (before.repository, before.path)
        duplicate = sources.at(tx, *place)
        if duplicate and duplicate.plan_id != plan_id:
            succession.give_way(tx, duplicate)
        sources.save(tx, Source(plan_id, *place, settings))
        sources.save_text(tx, plan_id, text, own_value(text, "goal"))
        if sources.DERIVED in settings | before.settings:
            sources.save_original(tx, plan_id, self.link.text if sources.DERIVED in settings else None)

    def _report(
        self,
        items: list[Task],
        reading: PlanReading,
        differences: list[Difference],
        warnings: list[Note],
        graph: TaskGraph | None = None,
    ) -> LoadReport:
        """If `graph` is given, `items` must already be in file order."""
        ordered = items if graph else hierarchy.in_file_order(items)
        graph = graph or LazyTaskGraph(items)
        reloaded = self.source is not None
        report = self.store.read(partial(_report, ordered, reading, differences, warnings, graph, reloaded=reloaded))
        unconfirmed = confirmation.carried_over(self.plan, self.source).get(sources.UNCONFIRMED, ())
        return report._replace(unconfirmed=unconfirmed)


def _tree(tx: Transaction, plan_id: str) -> list[Task]:
    return rows.subtree(tx, rows.get(tx, plan_id))
