"""What checks, reviewers and auditors say: JUnit XML, the output of test tools, verdicts and gaps."""

from pathlib import Path
from xml.dom import minidom

from benchmarks.fuzz.edits import edit_lines
from benchmarks.fuzz.growth import require_linear
from coordinator.proof import junit, output
from coordinator.proof.junit import Status
from coordinator.runner.evidence import audit_request, session
from datalayer.model import validation

REPORT = """<?xml version="1.0" encoding="utf-8"?>
<testsuites>
<testsuite name="a">
<testcase name="passes" status="run"/>
<testcase name="fails"><failure message="a"><![CDATA[b]]></failure></testcase>
<testcase name="breaks"><error/><system-out>a</system-out></testcase>
<testcase name="waits"><skipped/></testcase>
</testsuite>
</testsuites>"""
REPORTS = [REPORT, REPORT.replace("<testsuites>", '<testsuites xmlns="urn:a">'), REPORT.replace("run", "notrun")]
XML_LINES = [
    *REPORT.split("\n"),
    '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;"><!ENTITY c SYSTEM "report.xml">]>',
    *(f'<?xml version="1.0" encoding="{name}"?>' for name in ("utf-16", "shift_jis", "rot13", "idna", "none")),
    "<a>" * 1500 + '<testcase name="deep"/>' + "</a>" * 1500,
]
XML_PIECES = [*'<>/"&: \0é', "&b;", "&c;", "&#0;", "&#27;", "<skipped/>", "<failure/>", "<testcase/>", "<!-- a -->"]
OUTPUTS = [
    "FAIL: test_a (a.T.test_a)\nRan 5 tests in 0.1s\n\nFAILED (failures=1)",
    "Ran 5 tests in 0.1s\n\nOK (skipped=2)",
    "FAILED a.py::test_a[1] - assert 0\n=== 7 passed, 1 skipped in 0.12s ===",
    "--- FAIL: TestA (0.00s)\ntest a::b ... FAILED\ntest result: FAILED.",
    "# sums\nok 1 a\nnot ok 2 - b # TODO\nnot ok 3 - c\n# pass  4\n# fail 1",
    "✖ it adds (1.5ms)\n  12 passing\n  1 failing",
    "Tests:       1 failed, 2 passed\nRequired coverage of 100% not reached",
]
REPLIES = [
    "It is right.\n\nVERDICT: APPROVE",
    "Two gaps.\n1. **GAP**: No [id: a]\nWhy.\nGAP #2: b\n**VERDICT: REJECT**",
]
PIECES = [*" \t\r\x85\u2028#*`_:()[]-=09٣", "9" * 5000, " passed", " in ", "::", "GAP:", "VERDICT: APPROVE", "x" * 99]


def report(data):
    """Another parser counts the same cases."""
    (path := Path("report.xml")).write_bytes(data)
    cases = junit.read(path)
    if cases is None:
        return
    assert not junit.lost(cases, cases[::-1]), "the order matters"
    assert len(junit.lost(cases, [])) == len(junit.named(cases, Status.PASSED)), "a lost test is missed"
    if b"<!DOCTYPE" in data or data.count(b"<") > 500:
        return
    elements = minidom.parseString(data).getElementsByTagNameNS("*", "testcase")
    assert len(cases) == len(elements), "a case is not read"
    for case, element in zip(cases, elements, strict=True):
        results = {child.localName for child in element.childNodes}
        if results & {"failure", "error", "skipped"} or element.getAttribute("status") == "notrun":
            assert case.status is not Status.PASSED, "a test that did not pass counts"


def _read_output(text):
    return (
        output.failed_tests(text),
        output.count_passed(text),
        output.has_summary(text),
        output.lacks_only_coverage(text),
    )


def tool_output(data):
    text = data.decode(errors="replace")
    names, count, has_summary, lacks_only_coverage = _read_output(text)
    assert all(name in text and "\n" not in name for name in names), "a name is made up"
    assert count is None or (count >= 0 and has_summary), "the count is no count"
    assert not (lacks_only_coverage and output.tells_of_failure(text)), "a failure is put down to coverage"
    assert output.tells_of_failure(f"{text}\nFAILED a.py::test_z\n{text}"), "other output hides a failure"
    require_linear(_read_output, text)


def reply(data):
    """An adapter has made it plain text."""
    text = data.decode(errors="replace").replace("\0", "")
    if session.parse(text).verdict == "approve":
        assert "VERDICT: APPROVE" in text.strip().split("\n")[-1], "it is approved by other than its last line"
    assert session.parse(f"{text}\nVERDICT: REJECT").verdict != "approve", "a rejection approves"
    findings = audit_request.findings(text)
    assert 1 <= len(findings) <= audit_request.MOST_FINDINGS, "it gives no task, or too many"
    for finding in findings:
        validation.clean({"title": finding.title, "description": finding.text})
    require_linear(lambda text: (session.parse(text), audit_request.findings(text)), text)


def _edit(seeds):
    lines = "\n".join(seeds).split("\n")
    return lambda text, rng: edit_lines(text, rng, lines, PIECES)


TARGETS = {
    "junit": (report, lambda text, rng: edit_lines(text, rng, XML_LINES, XML_PIECES), lambda: REPORTS),
    "test-output": (tool_output, _edit(OUTPUTS), lambda: OUTPUTS),
    "verdict": (reply, _edit(REPLIES), lambda: REPLIES),
}
