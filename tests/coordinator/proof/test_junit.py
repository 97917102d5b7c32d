import os

import pytest

from coordinator.proof import junit, output
from coordinator.proof.junit import Case, Status

REPORT = """<testsuites><testcase name="top"/><testsuite><testsuite>
<testcase name="fails"><failure/></testcase><testcase name="breaks"><error/></testcase>
<testcase name="todo"><skipped/><failure/></testcase><testcase name="retried"><flakyFailure/></testcase>
</testsuite></testsuite></testsuites>"""


def cases(text):
    """A name with a `~` is skipped."""
    return [Case(name.strip("~"), Status.SKIPPED if "~" in name else Status.PASSED) for name in text.split()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_is_read_at_any_depth(tmp_path, encoding):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/a.xml").write_text(REPORT, encoding)
    for path in (tmp_path, tmp_path / "deep/a.xml"):
        found = junit.read(path)
        assert junit.named(found, Status.PASSED) == ["top", "retried"]
        assert junit.named(found, Status.FAILED) == ["fails", "breaks"]
        assert junit.named(found, Status.SKIPPED) == ["todo"]


def test_a_namespace_changes_nothing_and_a_status_can_say_that_a_test_was_not_run(tmp_path):
    report = '<a xmlns="urn:a"><testcase name="a"><failure/></testcase><testcase name="b" status="notrun"/></a>'
    (tmp_path / "a.xml").write_text(report)
    assert junit.read(tmp_path) == [Case("a", Status.FAILED), Case("b", Status.SKIPPED)]


def test_the_limit_is_on_all_files_together(tmp_path, monkeypatch):
    monkeypatch.setattr(junit, "MOST_BYTES", 2 * len(REPORT))
    for name in ("a.xml", "b.xml"):
        (tmp_path / name).write_text(REPORT)
    assert junit.read(tmp_path)
    (tmp_path / "b.xml").write_text(f"{REPORT} ")
    assert junit.read(tmp_path) is None


def test_what_is_no_report_is_not_read(tmp_path):
    (tmp_path / "real").write_text(REPORT)
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "cut").write_text(REPORT[:50])
    (tmp_path / "odd").write_text('<?xml version="1.0" encoding="none"?><a/>')
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("w") as huge:
        huge.truncate(junit.MOST_BYTES + 1)
    for name in ("link", "cut", "odd", "empty", "pipe", "huge", "missing"):
        assert junit.read(tmp_path / name) is None


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ("a b", "b a c", []),
        ("a b", "a renamed", []),
        ("a b", "a", ["b"]),
        ("a a", "a", ["a"]),
        ("a b", "a ~b c d", ["b"]),
        ("a ~b", "a", []),
        ("a b c", "d", ["a", "b", "c"]),
    ],
)
def test_a_test_is_lost_if_it_is_skipped_or_nothing_takes_its_place(before, after, lost):
    assert junit.lost(cases(before), cases(after)) == lost


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("FAIL: test_a (tests.test_x.T.test_a)\nFAILED (failures=1)", ["test_a"]),
        ("FAILED tests/test_x.py::test_a[1] - assert 0", ["test_a[1]"]),
        ("--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/one (0.00s)", ["TestA", "TestA/one"]),
        ("test tests::adds ... FAILED", ["tests::adds"]),
        ("ok 1 - a\nnot ok 2 - it adds\nnot ok 3 - later # TODO", ["it adds"]),
        ("✖ it adds (1.5ms)", ["it adds"]),
        ("  3 passing\n  1 failing", []),
        ("Tests:       1 failed, 2 passed", []),
    ],
)
def test_the_output_of_known_tools_tells_of_failures(text, names):
    assert (output.tells_of_failure(text), output.failed_tests(text)) == (True, names)


def test_output_with_no_failure_tells_of_none():
    assert not output.tells_of_failure("ok 1 - FAILED is shown\n# fail 0\n0 failing\nERROR: cannot reach (host)\nOK")
    assert output.lacks_only_coverage("FAIL Required test coverage of 100% not reached. Total coverage: 90%")
    assert not output.lacks_only_coverage("1 failing\nERROR: Coverage for lines (9%) does not meet global threshold")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Ran 5 tests in 0.1s\n\nOK (skipped=2)", 3),
        ("Ran 1 test in 0.1s\n\nOK (skipped=3)", 0),
        pytest.param("9" * 5000 + " passing", None, id="no count"),
        pytest.param("\n" * 10**5 + "1 passing", 1, id="in linear time"),
        ("Ran 0 tests in 0.000s\n\nOK", 0),
        ("=== 7 passed, 1 skipped in 0.12s ===", 7),
        ("# tests 4\n# pass  4", 4),
        ("  12 passing (3ms)", 12),
        ("Tests:       1 skipped, 2 passed, 3 total", 2),
        ("# pass 1\n# pass 2", None),
        ("ok  \texample.com/pkg\t0.1s", None),
    ],
)
def test_a_single_summary_gives_the_count(text, count):
    assert output.count_passed(text) == count


def test_a_failure_of_tape_is_named_after_its_test():
    assert output.failed_tests("# other\nok 1 a\n# sums\nok 2 b\nnot ok 3 should be equal\n") == ["sums"]
