"""What format 3 is the first to store: changes, their evidence and their flags."""

import shutil
from pathlib import Path

from coordinator.service.operations import Service
from datalayer.model.terms import make_terms


def test_its_changes_go_on(tmp_path, clock):
    old = shutil.copy(Path(__file__).with_name("format-3.db"), tmp_path)
    with Service.open(old, clock=clock, actor="person") as jetpack:
        ids = {task.title: task.id for task in jetpack.list()}
        assert [(flag.id, flag.detail) for flag in jetpack.report().flags] == [(ids["Landed"], ".env: it looks secret")]
        assert jetpack.reject(ids["Landed"], "No", revert=True).task.pending_change == "revert"
        jetpack.approve(ids["In review"])
        claim = jetpack.claim_pending_change(ids["In review"], make_terms("worker-1", gated=True))
        [change] = jetpack.changes(ids["In review"])
        assert jetpack.begin_landing(claim, change, change.branch, "7ree").held
