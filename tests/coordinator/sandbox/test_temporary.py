import os
import tempfile

from coordinator.checkouts.workspace import Workspace
from coordinator.sandbox.temporary import PREFIX, temporary_folder


def test_a_run_removes_only_the_temporary_folders_that_nobody_holds(tmp_path, monkeypatch):
    for name in (f"tmp/{PREFIX}dead/inner", "tmp/other"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / f"tmp/{PREFIX}link").symlink_to("other")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    workspace = Workspace("", "", home=tmp_path / "runs")
    with temporary_folder() as used:
        workspace.recover(print, bool)
        assert used.is_dir()
    workspace.close()
    assert sorted(os.listdir(tmp_path / "tmp")) == [f"{PREFIX}link", "other"]
