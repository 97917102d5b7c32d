import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import sandboxes


@pytest.fixture(params=sandboxes.NAMES)
def backend(request, project):
    """Switches the project's sandbox on, and gives it a temporary folder that is short and its own."""
    sandboxes.require(request.param)
    with tempfile.TemporaryDirectory() as temporary:
        project.env |= sandboxes.setting(request.param) | {"TMPDIR": temporary}
        yield request.param
        assert os.listdir(temporary) == []


@pytest.fixture(params=["root", "ordinary user"])
def user(request, project):
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("Left out: the sandbox as root")
    if request.param != "root" and is_root:
        if not sandboxes.can_become_user():
            pytest.skip("Left out: the sandbox as an ordinary user")
        become = shlex.join([shutil.which("unshare"), *sandboxes.AS_USER[1:]])
        root = Path(__file__).parents[3]
        project.program("jetpack", f'PYTHONPATH="{root}" exec {become} "{sys.executable}" -m coordinator "$@"')
    return request.param


@pytest.fixture
def home(project):
    return Path(project.env["HOME"])
