"""The markers that say how a task is judged, and GSD's automated verify."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloader import Plan, PlanItem, parse_plan
from planloader.write.markdown import write_plan
from tests.planloader.reading import by_title, problems, read

BARE = [
    "pytest -k 'a  and b'",
    'python -c "print(2**3, 4**2)"',
    "grep -q '<!-- x -->' a.html",
    "ls ~~a~~ *b* _c_ --flag ... &amp; &#10;",
    r"grep 'a\.b\*' c",
    "[ -f a ] && test `cat a` = 1",
    "a\tb #",
]


@pytest.mark.parametrize("command", BARE)
@pytest.mark.parametrize("line", ["- **Dig** [check: {}] [id: a] <!-- note -->", "## Task 1: Dig [CHECK:{}]"])
def test_markdown_does_not_alter_a_command(line, command):
    task = parse_plan(line.format(command)).leaves[0]
    assert (task.title, task.check) == ("Dig", command)


@pytest.mark.parametrize(
    ("value", "command"),
    [
        ("`grep ']' a[b[0]] [id: c]`", "grep ']' a[b[0]] [id: c]"),
        ("`` test `a` = ] ``", "test `a` = ]"),
        ("`a\\`&#10;`  b`", "a\\\n  b"),
    ],
)
def test_backquotes_hold_brackets(value, command):
    assert parse_plan(f"- Dig [check: {value}] [model: m]").leaves[0].check == command


@pytest.mark.parametrize("line", ["- Dig [check: grep '[' a]", "- Dig ` deep [check: `true`]", "- [check: a] Dig"])
def test_a_check_that_is_not_read_is_warned_of(line):
    plan = parse_plan(line)
    assert plan.leaves[0].check is None
    assert "stays in the title" in plan.warnings[0].message


@pytest.mark.parametrize(
    "markers", ["[check:]", "[check: ` `]", "[check: `make` passes]", "[check: a] [check: b]", "[tests: frist]"]
)
def test_a_bad_value_is_an_error(markers):
    assert "cannot read" in problems(f"- Dig {markers}")[0].message


def test_a_group_keeps_its_check_and_passes_on_the_rest():
    items = by_title("## Bed [check: make bed] [tests: First] [model: `big[1m]`]\n- Dig\n- Plant [tests: change]")
    assert [(item.check, item.tests, item.model) for item in items.values()] == [
        ("make bed", "first", "big[1m]"),
        (None, "first", "big[1m]"),
        (None, "change", "big[1m]"),
    ]


@settings(max_examples=60)
@given(*[st.text("a `[]\\*~<!->&#10;\n\t\xa0|").map(str.strip).filter(lambda text: text.strip("` \t"))] * 2)
def test_any_command_is_written_so_that_it_reads_back(title, command):
    item = PlanItem(title=" ".join(title.split()), line=0, check=command)
    again = parse_plan(write_plan(Plan(name=None, items=[item]))).leaves[0]
    assert (again.title, again.check) == (item.title, command)


def gsd(verify, kind="auto"):
    return read(f'<task type="{kind}">\n<name>Dig</name>\n<verify>{verify}</verify>\n</task>')


@pytest.mark.parametrize(
    ("automated", "check"),
    [
        ("npm test -- a 2>&amp;1 &amp;&amp; b &lt; c", "npm test -- a 2>&1 && b < c"),
        ("grep '&lt;' a && curl 'b?x&copy=1'", "grep '&lt;' a && curl 'b?x&copy=1'"),
        ("<![CDATA[a &amp; b]]>", "a &amp; b"),
        ("`pytest -q`", "pytest -q"),
        ("\n  # First\n  a &&\n  b \\\n    c\n  d || e\n", "a && b c && { d || e; }"),
        ("a</automated><manual>Look</manual><automated>b", "a && b"),
        ("MISSING — Wave 0 must create a.py first", None),
        ("N/A", None),
    ],
)
def test_an_automated_verify_is_a_check(automated, check):
    plan = gsd(f"<automated>{automated}</automated>")
    assert (plan.leaves[0].check, plan.warnings) == (check, [])


@pytest.mark.parametrize("first", ["true", "false"])
@pytest.mark.parametrize("script", ["{} # why\ntrue", "{}\nsh -c '\ntrue\n'", "for a in 1; do\n{}\ndone\ntrue"])
def test_a_verify_of_several_commands_fails_if_any_does(script, first):
    check = gsd(f"<automated>{script.format(first)}</automated><automated>true</automated>").leaves[0].check
    assert subprocess.run(["sh", "-c", check]).returncode == (first == "false")


@pytest.mark.parametrize("automated", ["Run the tests", "- `a` passes", "`a` passes", "cd /home/ada/app && make"])
def test_what_cannot_be_run_as_it_stands_is_warned_of(automated):
    plan = gsd(f"<automated>{automated}</automated>")
    assert plan.leaves[0].check is None
    assert "not taken as its check" in plan.warnings[0].message


def test_no_command_is_guessed_from_prose_or_given_to_a_person():
    assert gsd("npm test passes").leaves[0].check is None
    assert gsd("<automated>echo look</automated>", "checkpoint:human-verify").leaves[0].check is None


def test_a_check_does_not_change_how_another_tools_plan_is_read():
    plan = read("# Garden\n## Steps\n### Step 1: Dig [check: make]\nWords.\n- Deep\n### Step 2: Plant\nWords.\n- Well")
    assert [(task.title, task.check) for task in plan.leaves] == [("Dig", "make"), ("Plant", None)]
