from coordinator.github.logs import MOST_CHARACTERS, excerpt
from tests.support import dummies

TIME = "2030-01-01T00:00:00.0000000Z "


def test_only_the_step_that_failed_is_kept_with_its_first_error_and_its_end():
    lines = [
        "##[group]Run actions/checkout@v4",
        "error: harmless, in the setup",
        "##[group]Run make test",
        "##[endgroup]",
    ]
    lines += [f"test_error_{n} PASSED [ 10%]" for n in range(2000)]
    lines += ["a.py:3: \x1b[31mAssertionError\x1b[0m: ^[[1mthe cause", *(f"noise {n}" for n in range(2000))]
    lines += ["1 failed", "##[error]Process completed with exit code 2.", "Post job cleanup."]
    shown = excerpt("\ufeff" + "".join(f"{TIME}{line}\r\n" for line in lines))
    assert shown.startswith("Run make test\n[…]\n")
    assert "\na.py:3: AssertionError: the cause\n" in shown
    assert shown.endswith("\n1 failed\n##[error]Process completed with exit code 2.")
    assert "harmless" not in shown


def test_a_log_is_bounded_and_masked_whatever_it_holds():
    for log in ("error: x\n" * 5000, "x" * 10**5, "\n" * 1000, ""):
        assert len(excerpt(log)) < 1.2 * MOST_CHARACTERS
    token = dummies.token()
    shown = excerpt(f"job\tstep\t{TIME}10%\r99%\rlogin {token[:9]}\x1b[0m{token[9:]} \x07\u202e\x00failed")
    assert shown.startswith("login ")
    assert token[9:] not in shown
    assert shown.isprintable()
