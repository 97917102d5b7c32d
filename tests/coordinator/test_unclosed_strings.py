"""A string that never ends is read once. Reading it again from each escaped quote would outlast the tests' timeout."""

import pytest

from coordinator.agents.allowed import simple_commands
from coordinator.proof import inline, shell, stubs
from coordinator.secrets import values
from coordinator.setup import json_settings
from datalayer import Invalid

UNCLOSED = '"' + 'a\\"' * 200_000


def test_in_an_env_file():
    assert "aB3dE5fG7hJ9" in values.in_env_file({"KEY": f'{{"a": "aB3dE5fG7hJ9", {UNCLOSED}'}, ".env")


def test_in_source_code():
    assert list(stubs.todos([f"{UNCLOSED} # TODO: finish"])) == ["finish"]
    assert len(inline.inline_tests("lib.rs", f"#[test]\nfn one() {{\n    {UNCLOSED}\n}}\n")) == 1


def test_in_a_shell_command():
    assert [it.program for it in shell.commands(f"make; echo {UNCLOSED}")] == ["make", "echo"]
    assert simple_commands([f"make; echo {UNCLOSED}"])[0] == "make"


def test_in_settings():
    with pytest.raises(Invalid):
        json_settings.parse(f"{{{UNCLOSED}")
