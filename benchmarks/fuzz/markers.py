"""`[check:]`, `[tests:]` and `[model:]`, from a file and from `add` and `edit`, to an export and back."""

import io

from benchmarks.fuzz.edits import edit_lines
from coordinator.service.operations import Service
from datalayer import Cycle, Invalid
from planloader import PlanError, parse_plan
from planloader.write.markdown import write_plan

PLANS = [
    "- Dig [check: make test] [tests: first] [model: small]\n- Plant [tests: change]",
    "# Garden [check: `test -f a[0]`]\n## Bed [model: `big[1m]`] [tests: first]\n- [ ] Dig [check: ``a `b` c``]",
    "## Task 1: Dig [check: grep -q '<!-- *a* -->' b]\nWords.\n## Task 2: Plant [model: a]\nWords.",
    "- Bed [check: `a`&#10;`b`]\n  - [ ] Dig [model: a/b:1]\n  - [ ] Plant [check: true]",
    '<task type="auto">\n<name>Dig</name>\n<verify><automated>a &amp;&amp; b\n# why\nc</automated></verify>\n</task>',
]
# Each line is the name of a field and its value, in which `\n` is a line end.
VALUES = ["title Dig\ncheck make test\ntests first\nmodel small", "check a\\nb `c`\nmodel big[1m]\ncheck \nmodel a, b"]
PIECES = [
    *"[]()`*~\\|#:,&<>-_ \t\r\x0b\x1b\x7f\x85\xa0\u2028\ufeff\ufdd0é，İ\0",
    *("``", "**", "<!--", "-->", "&amp;", "&#1;", "&#10;", "&#13;", "&#32;", "&#96;", "\\n", "](", "  ", "x" * 190),
    *(
        " [check: a]",
        " [check: `a`]",
        " [tests: change]",
        " [tests: first]",
        " [model: b]",
        " [kind: group]",
        " [id: a]",
    ),
]


def _markers(jetpack):
    """A group may lose what its tasks inherit, since they then have it themselves. An empty one is left out."""
    tasks = jetpack.list()
    tasks = [it for it in tasks if any(leaf.claimable and f"{leaf.id}.".startswith(f"{it.id}.") for leaf in tasks)]
    return [(it.check, it.tests, it.model) for it in tasks if it.claimable], [it.check for it in tasks if it.check]


def _export_and_load(jetpack):
    exported = jetpack.markdown().encode()
    with Service.open(":memory:") as other:
        plan = other.load(io.BytesIO(exported), yes=True).plan.id
        assert _markers(other) == _markers(jetpack), "the export reads differently"
        assert not other.load(io.BytesIO(exported), into=plan).differences, "the same file changed something"
    return exported


def _of_plan(plan):
    return [(it.title, it.check, it.tests, it.model) for it in plan.leaves], [it.check for it in plan.items]


def rewriting(data):
    """With no store, which is many times faster."""
    try:
        plan = parse_plan(data)
    except PlanError:
        return
    assert _of_plan(parse_plan(write_plan(plan))) == _of_plan(plan), "what is written reads differently"


def in_file(data):
    with Service.open(":memory:") as jetpack:
        try:
            plan = jetpack.load(io.BytesIO(data), yes=True).plan.id
        except (PlanError, Cycle):
            assert jetpack.list() == [], "a refusal changed the store"
            return
        assert not jetpack.load(io.BytesIO(data), into=plan).differences, "the same file changed something"
        _export_and_load(jetpack)


def through_edits(data):
    with Service.open(":memory:") as jetpack:
        tasks = jetpack.data.tasks
        group = tasks.create("Bed")
        task = tasks.create("Dig", parent_id=group.id)
        for number, line in enumerate(data.decode(errors="surrogateescape").split("\n")[:6]):
            name, _, value = line.replace("\\n", "\n").partition(" ")
            if name not in ("title", "check", "tests", "model"):
                continue
            before = _markers(jetpack)
            try:
                tasks.update((task, task, group)[number % 3].id, **{name: value or None})
            except Invalid:
                assert _markers(jetpack) == before, "a refusal changed the store"
                continue
            added = tasks.create(**{"title": "Plant", name: value or None})
            edited = tasks.get((task, task, group)[number % 3].id)
            assert not value or getattr(added, name) == getattr(edited, name), "add and edit store different values"
        _export_and_load(jetpack)


def _edit(seeds):
    lines = "\n".join(seeds).split("\n")
    return lambda text, rng: edit_lines(text, rng, lines, PIECES)


TARGETS = {
    "markers": (rewriting, _edit(PLANS), lambda: PLANS),
    "marker-loads": (in_file, _edit(PLANS), lambda: PLANS),
    "marker-edits": (through_edits, _edit(VALUES), lambda: VALUES),
}
