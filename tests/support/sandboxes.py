"""The sandboxes that this machine has. A test of one that it lacks is skipped, and says so."""

import os
import shutil
import subprocess
import sys
from functools import cache
from unittest.mock import patch

import pytest

from coordinator.sandbox import choice

NAMES = ("sandbox-exec",) if sys.platform == "darwin" else tuple(choice.ON_LINUX)
# Root becomes a user with another id and no capabilities, who still owns the test's files.
AS_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")


def setting(name):
    return {choice.VARIABLE: name if name in choice.ON_LINUX else ""}


@cache
def why_not(name):
    try:
        with patch.dict(os.environ, setting(name) | {"PATH": os.defpath}):
            choice.choose()
    except choice.NoSandbox as error:
        return str(error).partition("). ")[0] + ")"
    return None


def working():
    return [name for name in NAMES if not why_not(name)]


def require(name):
    if reason := why_not(name):
        assert "does not keep to its rules" not in reason  # It starts, so the fault is jetpack's.
        pytest.skip(f"Left out: {reason}")


@cache
def can_become_user():
    return bool(shutil.which("unshare")) and not subprocess.run([*AS_USER, "true"], capture_output=True).returncode
