"""What gh prints, in shapes that it should not have."""

import pytest

from coordinator.github import answers, logs
from coordinator.github.errors import GhError
from coordinator.github.gh import Repo
from coordinator.github.pulls import state_of
from tests.support import dummies


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("null", list),
        ("{}", list),
        ("[]", lambda it: it.get("a")),
        ('{"a": null}', lambda it: it["a"]),
        ("1", lambda it: it.text),
        ('"a b"', lambda it: it.word),
        ('"a\\u001b"', lambda it: it.word),
        ("true", lambda it: it.number),
        ("-1", lambda it: it.number),
        ('"https://host/owner"', lambda it: Repo.at(it.word)),
        ('{"state": "LOCKED"}', state_of),
        pytest.param("[" * 10**5, list, id="deep"),
    ],
)
def test_an_answer_of_another_shape_is_an_error_of_gh(text, read):
    with pytest.raises(GhError):
        read(answers.parse(text)[0])


def test_what_is_null_is_empty_and_text_is_fit_for_the_store():
    first, second = answers.parse('[null, "a\\u0000\\ud800"]\n {"author": null}\n')
    assert [it.text for it in first] == ["a\ufffd\ufffd"]
    assert (second.get("author").get("login").text, list(second.get("labels"))) == ("", [])


def test_a_colour_does_not_hide_a_secret_in_what_is_no_json():
    token = dummies.token()
    with pytest.raises(GhError, match=r"'\[masked\]'"):
        answers.parse(f"{token[:9]}\x1b[0m{token[9:]}")


@pytest.mark.parametrize("names", ["", f"{'job ' * 20}\t{'step ' * 20}\t"])
def test_a_private_key_is_masked_though_each_line_of_a_log_has_a_lead(names):
    header, *lines, footer = dummies.private_key().splitlines()
    log = "".join(f"{names}2030-01-01T00:00:00.0000000Z {line}\r\n" for line in (header, *lines, footer))
    assert logs.excerpt(log).split("\n") == [header, *["[masked]"] * len(lines), footer]


def test_a_line_of_a_log_is_shortened_only_past_its_limit():
    line = "x" * logs.LONGEST_LINE
    assert (logs.excerpt(line), logs.GAP in logs.excerpt(f"{line}x")) == (line, True)
