import os
import subprocess
import sys

from coordinator.checkouts.folders import remove
from tests.coordinator.conftest import ROOT

# Modes do not bind root, so this gives root up first.
REMOVE_READ_ONLY = """
import os, pathlib
from coordinator.checkouts.folders import remove
if os.getuid() == 0:
    os.setuid(65534)
os.makedirs("cache/module/closed")
pathlib.Path("cache/module/closed/file").touch(0o400)
for folder, mode in ("cache/module/closed", 0), ("cache/module", 0o500), ("cache", 0o500):
    os.chmod(folder, mode)
remove(pathlib.Path("cache"))
"""


def test_read_only_folders_are_removed(tmp_path):
    (folder := tmp_path / "open").mkdir()
    folder.chmod(0o777)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", REMOVE_READ_ONLY], cwd=folder, env=environment, check=True)
    assert list(folder.iterdir()) == []


def test_removing_follows_no_link(tmp_path):
    for name in ("theirs", "ours"):
        (tmp_path / name).mkdir()
    (tmp_path / "theirs/file").touch()
    for link in ("link", "ours/link"):
        (tmp_path / link).symlink_to(tmp_path / "theirs")
    remove(tmp_path / "link"), remove(tmp_path / "ours")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "theirs"]
