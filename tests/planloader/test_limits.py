import pytest

from planloader import PlanError, parse_plan
from planloader.limits import (
    MAX_BYTES,
    MAX_DESCRIPTION_BYTES,
    MAX_LEVELS,
    MAX_LIST_LINES,
    MAX_NAMES,
    MAX_TITLE_CHARACTERS,
)


@pytest.mark.parametrize(
    ("source", "line"),
    [("- One\r- Café".encode("latin-1"), 2), ("- One".encode("utf-16"), 1), ("- One\r\n\r\n\0", 3)],
)
def test_only_utf8_text_is_read(source, line):
    with pytest.raises(PlanError, match=f"^line {line}: this is not UTF-8 text; save it as UTF-8$"):
        parse_plan(source)


def nested(levels):
    return "".join(f"{'  ' * depth}- [ ] Level\n" for depth in range(levels))


@pytest.mark.parametrize(
    ("make", "limit", "name"),
    [
        (nested, MAX_LEVELS, "32 levels"),
        (
            lambda size: f"- Task [files: {','.join(map(str, range(size)))}]",
            MAX_NAMES,
            "1,000 skills or files",
        ),
        (lambda size: "- " + "x" * size, MAX_TITLE_CHARACTERS, "2,000 characters"),
        (lambda size: "- Task\n\n  " + "x" * size, MAX_DESCRIPTION_BYTES, "1 MB"),
    ],
)
def test_a_limit_may_be_reached_but_not_passed(make, limit, name):
    assert len(parse_plan(make(limit)).leaves) == 1
    with pytest.raises(PlanError, match=name):
        parse_plan(make(limit + 1))


def test_a_huge_file_is_refused():
    with pytest.raises(PlanError, match="50 MB"):
        parse_plan(bytes(MAX_BYTES + 1))


def test_endless_lists_are_refused_unread():
    with pytest.raises(PlanError, match="200,000 items"):
        parse_plan("- a\n" * (MAX_LIST_LINES + 1))


def test_too_many_items_are_refused(monkeypatch):
    monkeypatch.setattr("planloader.items.draft.MAX_ITEMS", 2)
    with pytest.raises(PlanError, match=r"line 3: .* 2 items"):
        parse_plan("- a\n- b\n- c")


def test_too_many_dependencies_are_refused(monkeypatch):
    monkeypatch.setattr("planloader.order.edges.MAX_DEPENDENCIES", 2)
    with pytest.raises(PlanError, match=r"line 4: .* 2 dependencies"):
        parse_plan("- [ ] T01 A\n- [ ] T02 B\n- [ ] T03 C\n- [ ] T04 D (depends on T01-T03)")
