from typing import NamedTuple

import pytest

from coordinator.checkouts import baseline
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.job_checkout import Handover, JobCheckout
from coordinator.git.repository import ATTEMPT_BRANCHES, Repository
from coordinator.git.screen import Screen


class Saved(NamedTuple):
    commit: object
    marked: list
    flags: list


@pytest.fixture
def work(project, inside):
    """Runs a script as a job in a clone of the user's HEAD, and returns what is saved of it."""

    def run(job, *, setup=None, verify=None, plans=()):
        repository = Repository(project.repo, "jetpack/work")
        repository.prepare()
        run.checkout = checkout = JobCheckout(CheckoutSource(repository, None, {"PATH": str(project.bin)}), "task")
        start = project.git("rev-parse", "HEAD")
        checkout.remove()
        checkout.create(start, ATTEMPT_BRANCHES + "one")
        if setup:
            project.sh(setup, checkout.path)
        before = baseline.take(checkout.clone, start, is_untouched=not setup)
        checkout.hand_over(Handover("one", "Subject", [], start, before))
        project.sh(job, checkout.path, JETPACK_CHECKOUT=str(project.repo))
        screen, handover = Screen(repository, verify, plans), checkout.handover()
        made = checkout.read(handover, screen)
        marked, inspected = screen.inspect(start, made.tree, made.changes)
        commit, stranded = checkout.save(handover, made, "Result")
        checkout.take_back(handover)
        return Saved(commit, marked, [*made.flags, *inspected, *stranded])

    return run
