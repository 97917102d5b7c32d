import pytest

from coordinator.git import commits, inert
from tests.support import dummies

AT = inert.WIDE_AT
CHANGED = {
    "Fixes #12": "Fixes (see #12)",
    "this CLOSES: org/repo#3.": "this CLOSES: (see org/repo#3).",
    "**Resolved** GH-4": "**Resolved** (see GH-4)",
    "fix fixes#1@ada": f"fix (see fixes(see #1)){AT}ada",
    "fixed\n#5": "fixed\n(see #5)",
    "Closing issue #6": "Closing issue (see #6)",
    "fix https://github.com/o/r/issues/7": "fix (see https://github.com/o/r/issues/7)",
    "Fi\x1b[0mx\u200bes\u00a0#8": "Fixes\u00a0(see #8)",
    "[skip ci] [CI SKIP] [no ci] [skip actions]": "(skip ci) (CI SKIP) (no ci) (skip actions)",
    "[actions skip] [ci-skip] ***NO_CI***": "(actions skip) (ci-skip) NO_CI",
    "skip-checks:true": "skip-checks - true",
    "@ada, (@org/team) _@bob_ é@eve": f"{AT}ada, ({AT}org/team) _{AT}bob_ é{AT}eve",
    "a\n\nCo-authored-by: E <e@example.com>": "a\n\nCo-authored-by - E <e@example.com>",
    "- signed-off-by : E": "- signed-off-by - E",
    "Reviewed-on: yes": "Reviewed-on - yes",
    "BREAKING CHANGE: all": "BREAKING CHANGE - all",
    "see Jetpack-Attempt: other": "see Jetpack-Attempt - other",
    "Cc: me\n---\nrest": "Cc: me\n ---\nrest",
    "\x1b[32m3 passed\x1b[0m\x07\x9b\u202e": "3 passed",
    "\x1b]8;;http://example.com\x1b\\link\x1b]8;;\x1b\\": "link",
    "10%\r100%\r\ndone": "100%\ndone",
}
KEPT = ["Prefix #12", "Fix the total (#12)", "ada@example.com", "a[skip] = b[0]", "Note: tabs\tstay", "Größe 价格"]


@pytest.mark.parametrize(("words", "expected"), [*CHANGED.items(), *((it, it) for it in KEPT)])
def test_words_lose_what_a_forge_would_act_on_and_nothing_else(words, expected):
    assert (inert.text(words), inert.text(expected)) == (expected, expected)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Add a cart, at last!", "Add a cart, at last!"),
        ("my-package: add\na cart", "my-package: add a cart"),
        ("1. <b>`a`</b>", "`` 1. <b>`a`</b> ``"),
        ("see www.example.com", "`see www.example.com`"),
        ("it changes `test_total`, and `<b>`", "it changes `test_total`, and `<b>`"),
        ("a `b``<i>`", "``` a `b``<i>` ```"),
        ("a `b` <i> `c", "`` a `b` <i> `c ``"),
        ("&#64;ada", "`&#64;ada`"),
    ],
)
def test_a_line_is_quoted_wherever_markdown_could_act_on_it(words, expected):
    assert inert.span(words) == expected


def test_nothing_ends_a_block_early():
    assert inert.block("````\n<b>") == "`````text\n````\n<b>\n`````"


def test_the_parts_of_a_message_do_not_act_together():
    text = commits.message("A fix", "#1 is why", [commits.TASK + "own", commits.JOB_COMMIT + "[skip ci]\nA-by: b"])
    assert text == "A fix\n\n(see #1) is why\n\nJetpack-Task: own\nJob-Commit: (skip ci) A-by - b\n"


def test_a_secret_is_masked_though_a_colour_or_a_cut_falls_in_it():
    secret = dummies.token()
    assert secret[10:20] not in inert.line(f"{secret[:8]}\x1b[0m{secret[8:]}", 30)
