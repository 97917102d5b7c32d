"""A plan keeps the reading that it was loaded with."""

import pytest

from datalayer import Refused
from datalayer.registries import sources

STEPS = "# Login\n## Context\nWords.\n## Steps\n1. Add table\n2. Add endpoint\n3. Add form\n## Edge cases\n- Expiry\n"
PHASES = "# Shop\n## Phase 1: Store\nWords.\n- [ ] Tables\n- [ ] Seeds\n## Phase 2: Pages\nWords.\n- [ ] Basket\n"
TODOS = "---\ntodos:\n  - content: Plant\n  - content: Water\n---\n# Garden\n- [ ] Sunny\n- [ ] Small\n"


def open_titles(tasks):
    return [task.title for task in tasks.list(["ready", "blocked"], leaves_only=True)]


@pytest.mark.parametrize(
    "edited",
    [STEPS + "## Tasks\n- [ ] Ask design\n", STEPS.replace("Add form", "Add form [estimate: 1h]")],
    ids=["a box", "a marker"],
)
def test_an_edit_that_would_change_the_strategy_is_read_as_before(tasks, load, edited):
    load(STEPS)
    load(edited + "## More steps\n4. Add logout\n")
    assert open_titles(tasks) == ["Add table", "Add endpoint", "Add form", "Add logout"]
    assert "--leaves" in load.report.doubts[0].message


def test_a_box_does_not_undo_steps_that_are_numbered_in_bold(tasks, load):
    text = "# Gate\n## Context\nWords.\n## Changes\n**1. Sand**\n\nWords.\n\n**2. Paint**\n\nWords.\n"
    load(text)
    load(text + "- [ ] Buy a brush\n")
    assert open_titles(tasks) == ["Sand", "Paint"]


def test_a_paragraph_does_not_turn_our_syntax_into_a_sequence(tasks, load):
    load("# Shop\n## Pages\n- Basket\n- Till\n")
    load("# Shop\n## Pages\nWords.\n- Basket\n- Till\n")
    assert len(tasks.list("ready")) == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("# Login\n### Task 1: Add a store\nWords.\n", {}),
        (STEPS + "## Tasks\n- [ ] Add a store\n", {"leaves": "boxes"}),
    ],
)
def test_a_change_of_strategy_needs_yes(tasks, load, text, options):
    load(STEPS)
    with pytest.raises(Refused, match=r"would now be read from .*--yes"):
        load(text, **options)
    assert len(open_titles(tasks)) == 3
    load(text, yes=True, **options)
    assert open_titles(tasks) == ["Add a store"]


def test_dropping_a_task_that_is_still_in_the_file_needs_yes(tasks, load):
    text = "# Shop\n## Pages\nWords.\n- Basket\n- Till\n"
    load(text)
    with pytest.raises(Refused, match=r'"Basket" .* still in the file'):
        load(text + "## Steps\n1. Lining\n2. Till\n")
    load(text.replace("- Basket\n", ""))
    assert open_titles(tasks) == ["Till"]


@pytest.fixture
def as_format_1(jetpack, load):
    """Stores a plan as format 1 has it: read with these options, and with no record of its strategy."""

    def forget(tx):
        [source] = sources.select(tx)
        sources.save(tx, source._replace(settings={"reading": {}, "versions": source.settings["versions"]}))
        sources.save_reading(tx, source.plan_id, None)

    def store(text, **options):
        ids = load(text, order="numbered", **options)
        jetpack._store.write(forget)
        return ids

    return store


@pytest.mark.parametrize(
    ("text", "options"), [(PHASES, {}), (TODOS, {"leaves": "boxes"}), (PHASES, {"leaves": "headings"})]
)
def test_an_unchanged_file_changes_nothing_whichever_version_loaded_it(jetpack, load, as_format_1, text, options):
    as_format_1(text, **options)
    before = list(jetpack.data.export())
    load(text.replace("\n", "\r\n"), yes=True)
    assert (load.report.differences, list(jetpack.data.export())) == ([], before)


def test_ticks_that_sync_made_are_no_edit(jetpack, tasks, load, as_format_1, tmp_path):
    ids = as_format_1(PHASES)
    tasks.update(ids["Tables"], status="completed")
    jetpack.sync()
    assert "[x] Tables" in (tmp_path / "plan.md").read_text()
    assert jetpack.load(tmp_path / "plan.md").differences == []


@pytest.mark.parametrize("edited", [PHASES + "- [ ] Till\n", PHASES.replace("[ ] Seeds", "[x] Seeds")])
def test_the_first_edit_of_a_plan_with_no_recorded_strategy_needs_yes(load, as_format_1, edited):
    as_format_1(PHASES)
    with pytest.raises(Refused, match="earlier version of jetpack"):
        load(edited)
    load(edited, yes=True)
    assert "Receipt" in load(edited + "- [ ] Receipt\n")


def test_naming_its_order_records_the_strategy(load, as_format_1):
    as_format_1(PHASES)
    load(PHASES, order="numbered")
    load(PHASES + "- [ ] Till\n")
    assert [difference.kind for difference in load.report.differences] == ["added"]
