"""Others' words on their way to a commit or a pull request, and a CI job's log on its way to a task."""

import re

from markdown_it import MarkdownIt

from benchmarks.fuzz.edits import edit_lines
from benchmarks.fuzz.growth import require_linear
from coordinator.git import inert
from coordinator.github import logs
from tests.support.dummies import private_key, token

# What GitHub acts on, as its manual has it. These share nothing with the patterns that disarm them.
ACTED_ON = {
    "closes an issue": r"(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#[0-9]",
    "skips CI": r"(?i)\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|skip-checks: ?true",
    "mentions somebody": r"(?<!\w)@[A-Za-z0-9]",
    "credits somebody": r"(?i)(co-authored|signed-off)-by:",
    "is obeyed by a terminal": "[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]",
}
WORDS = [
    "Fixes #12, closes o/r#3 and resolves: https://github.com/o/r/issues/4\n[skip ci] @ada",
    "a\n\nCo-authored-by: E <e@example.com>\nskip-checks: true\n---\nBREAKING CHANGE: all",
    "```\n<b>*a*</b> [b](c) ![d](e) `f` &#64;g\n````",
    "\x1b[32m10%\r100%\x1b[0m SECRET",
]
PIECES = [
    *"[]()`*~\\|#:@&<>-_/. \t\r\x0b\x1b\x85\xa0\u200b\u2028\u202e\ufeffſİ1",
    *(
        "fix ",
        "closes",
        "#1",
        "GH-2",
        "o/r",
        "skip",
        " ci",
        "[skip ci]",
        "-by:",
        "***NO_CI***",
        "\x1b[0m",
        "\x1b]",
        "```",
    ),
    *("SECRET", "www.", "://", "x" * 190),
]
MARKDOWN = MarkdownIt("gfm-like", {"linkify": False})
TIME = "2030-01-01T00:00:00.0000000Z "
LOG = ["##[group]Run make", "##[endgroup]", "a.py:3: Error: SECRET", "ok 1", "KEY", "^[[1m1 failed", "##[error]Exit 2."]


def words(data):
    given = data.decode(errors="replace").replace("SECRET", f" {token()} ")
    text, line, span, block = (disarm(given) for disarm in (inert.text, inert.line, inert.span, inert.block))
    for made in (text, line, span, block):
        for what, pattern in ACTED_ON.items():
            assert not re.search(pattern, made), f"it {what}"
        assert token() not in made, "a secret survives"
    assert inert.text(text) == text, "a second time changes more"
    assert len(line) <= 200, "a line is too long"
    assert [it.type for it in MARKDOWN.parse(f"{block}\n\n# End")][:2] == ["fence", "heading_open"], "a block leaks"
    _, inline, *_ = MARKDOWN.parse(f"A {span} b")
    assert {it.type for it in inline.children} <= {"text", "code_inline"}, "markdown acts on a span"
    assert inline.children[-1].content.endswith(" b"), "a span does not end"
    require_linear(inert.text, given)


def log(data):
    """The runner begins each line with the time, and gh may put the names of the job and the step before that."""
    text = data.decode(errors="replace")
    lines = text.replace("KEY", f"\n{private_key()}").replace("SECRET", f" {token()} ").split("\n")
    lead = ("", TIME, f"{'job ' * 20}\t{'step ' * 20}\t{TIME}")[len(data) % 3]
    shown = logs.excerpt("".join(f"{lead}{line}\r\n" for line in lines))
    for secret in (token(), *private_key().split("\n")[1:-2]):
        assert secret not in shown, "a secret survives"
    assert not re.search(ACTED_ON["is obeyed by a terminal"], shown), "a terminal would obey it"
    assert len(shown) < 1.25 * logs.MOST_CHARACTERS, "it is too long"
    require_linear(logs.excerpt, text)


TARGETS = {
    "published": (words, lambda text, rng: edit_lines(text, rng, WORDS, PIECES), lambda: WORDS),
    "ci-log": (log, lambda text, rng: edit_lines(text, rng, LOG, [*PIECES, TIME, "KEY"]), lambda: ["\n".join(LOG)]),
}
