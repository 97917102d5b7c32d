"""The strategies in order of preference. The first that finds any task decides how the plan is read."""

from collections.abc import Callable

from planloader.plan import Leaves
from planloader.strategies import bullets, checkboxes, fields, headings, own_syntax, tables
from planloader.strategies.reading import Reading
from planloader.strategies.survey import Survey

# Each strategy is listed with the `leaves` value that selects it, which is also the `kind` of its reading.
STRATEGIES: list[tuple[Leaves, Callable[[Survey], Reading]]] = [
    ("bullets", own_syntax.list_items),
    ("fields", fields.headings_with_fields),
    ("table", tables.rows_with_ids),
    ("boxes", checkboxes.task_boxes),
    ("headings", headings.task_headings),
    ("table", tables.rows_in_phases),
    ("boxes", checkboxes.success_criteria),
    ("headings", headings.phases_in_chapters),
    ("headings", headings.numbered_work),
    ("headings", headings.with_status),
    ("headings", headings.numbered_in_file_lists),
    ("table", tables.rows_with_status),
    ("headings", headings.paths_in_work_sections),
    ("bullets", bullets.listed_steps),
    ("headings", headings.paths_in_file_lists),
    ("boxes", checkboxes.all_boxes),
    ("headings", headings.with_label_words),
    ("bullets", bullets.outside_background),
    ("headings", headings.all_numbered),
    ("bullets", bullets.in_file_lists),
    ("bullets", bullets.all_top_level),
    ("table", tables.all_rows),
    ("headings", headings.todo_entries),
    ("headings", headings.all_on_request),
]


def choose_reading(survey: Survey) -> Reading | None:
    readings = (strategy(survey) for kind, strategy in STRATEGIES if survey.leaves in (None, kind))
    reading = next((reading for reading in readings if reading.nodes), None)
    if reading and survey.task_headings and not (reading.rows or survey.outline.exact):
        reading.summaries = tables.summary_rows(survey)
    return reading
