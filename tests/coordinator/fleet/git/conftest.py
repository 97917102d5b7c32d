import pytest

from coordinator.fleet.checkouts import CheckoutSource
from coordinator.fleet.git import capture, stash
from coordinator.fleet.git.repository import ATTEMPT_BRANCHES, JOB_MARK
from coordinator.fleet.git.screen import Screen
from coordinator.fleet.job_checkout import Handover, JobCheckout


@pytest.fixture
def work(project, repository):
    """Runs a script as a job in a checkout of the user's HEAD, and returns what is saved of it."""
    checkout = JobCheckout(CheckoutSource(repository, None, {"PATH": str(project.bin)}), "task")

    def run(job, *, setup=None, verify=None, plans=()):
        start = project.git("rev-parse", "HEAD")
        checkout.create(start, ATTEMPT_BRANCHES + "one")
        if setup:
            project.sh(setup, checkout.path)
        before = capture.baseline(checkout.worktree, start, repository.tree_of(start), untouched=not setup)
        checkout.hand_over(Handover("one", "Subject", [], start, before, stash.entries(repository)))
        project.sh(job, checkout.path, GIT_COMMITTER_NAME="Ada" + JOB_MARK)
        return checkout.save(checkout.handover(), Screen(repository, verify, plans), "Result")

    yield run
    checkout.remove()
