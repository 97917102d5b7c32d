import pytest

from coordinator.cli.render.fleet import gist

FIRST = "The verify command `check` exited with status 1."


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (
            "ERROR: test_a\nKeyError: 'a'\nAssertionError: 1 != 2\nnote\n-----\nRan 2 tests\n\nFAILED (errors=1)",
            ["AssertionError: 1 != 2", "note", "Ran 2 tests", "FAILED (errors=1)"],
        ),
        ("error[E0308]: mismatched types\na\nb\nc\nd", ["error[E0308]: mismatched types", "b", "c", "d"]),
        ("a\nb\nValueError: no\nc", ["b", "ValueError: no", "c"]),
        ("", []),
    ],
)
def test_a_failure_is_shown_with_its_last_error_and_its_end(output, shown):
    assert gist(f"{FIRST}\n\n{output}") == [FIRST, *shown]
