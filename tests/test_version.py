import json
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_package_the_plugin_and_the_changelog_name_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    plugin = json.loads((ROOT / "coordinator/compat/claude_queue/plugin/.claude-plugin/plugin.json").read_text())
    released = re.findall(r"(?m)^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text())
    assert (plugin["version"], released[0]) == (version, version)
