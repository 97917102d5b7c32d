import pytest

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.job_checkout import Handover, JobCheckout
from coordinator.git import capture, stash
from coordinator.git.repository import ATTEMPT_BRANCHES, JOB_MARK
from coordinator.git.screen import Screen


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
