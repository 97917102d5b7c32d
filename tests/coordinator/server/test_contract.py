"""Checks a real server against its OpenAPI contract, with seeded Schemathesis."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "plan.md"
# A well-formed request may still be refused, such as a plan with no tasks, and a trashed task can still be read.
EXCLUDED_CHECKS = "positive_data_acceptance,use_after_free"
SETTINGS = """
warnings = false

[parameters]
"query.follow" = "false"
"query.wait" = "0"
"body.wait" = 0

[dictionaries.known]
values = ["bd-0001", "bd-0001.1.1.1", "bd-0001.1.1.2", "bd-0001.1.2.1", "default", "shop"]

[generation.dictionaries]
string = { dictionary = "known", probability = 0.5 }
"""


@pytest.mark.parametrize(
    ("new_store", "phases"),
    [pytest.param("file", "coverage", marks=pytest.mark.long), ("postgres", "fuzzing")],
    indirect=["new_store"],
)
def test_no_request_breaks_the_contract(url, api, jetpack, tmp_path, phases):
    jetpack.data.projects.add("shop")
    jetpack.load(EXAMPLE)
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    options = f"--seed 1 -n 8 --phases {phases} --exclude-checks {EXCLUDED_CHECKS} --generation-database none"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/api/openapi.json", *options.split()]
    run = subprocess.run([*command, "-H", f"Authorization: Bearer {api.token}"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
