from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from coordinator.checkouts.admission import Admission, Visit
from coordinator.processes.launcher import Launcher, Stopped

GOING = Launcher(None, None, lambda: False)
STOPPED = Launcher(None, None, lambda: True)
"""It raises in place of waiting."""


def visit(commit, *, alone=False, passed=None):
    return Visit(commit, "test", alone, passed=passed)


@pytest.mark.parametrize(
    ("most", "first_alone", "second_alone"), [(1, False, False), (9, True, False), (9, False, True)]
)
def test_a_check_waits_for_room_and_for_one_that_must_be_alone(most, first_alone, second_alone):
    admission = Admission(most)
    second = visit("b", alone=second_alone)
    with ThreadPoolExecutor() as pool, ExitStack() as later:
        with admission.admitting(visit("a", alone=first_alone), GOING):
            with pytest.raises(Stopped), admission.admitting(second, STOPPED):
                pass
            entering = pool.submit(later.enter_context, admission.admitting(second, GOING))
        entering.result(30)
    assert not second.had_company


@pytest.mark.parametrize(("passes_in_company", "get_on", "clash"), [(True, True, False), (False, False, True)])
def test_it_learns_whether_checks_get_on(passes_in_company, get_on, clash):
    admission = Admission()
    with (
        admission.admitting(visit("a", passed=passes_in_company), GOING),
        admission.admitting(visit("b", passed=True), GOING),
    ):
        pass
    with admission.admitting(visit("a", passed=True), GOING):
        pass
    assert (admission.checks_get_on, admission.checks_clash, admission.has_seen_chance) == (get_on, clash, clash)


def test_checks_that_only_meet_at_their_edges_show_nothing():
    admission = Admission()
    early, late = (Visit(name, "test", False, passed=True, ran=ran) for name, ran in (("a", (0, 5)), ("b", (4, 9))))
    with admission.admitting(late, GOING), admission.admitting(early, GOING):
        pass
    assert not admission.checks_get_on
