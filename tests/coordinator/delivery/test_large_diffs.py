"""The git processes of a diff do not grow with its tasks."""

import json

from benchmarks.common import JETPACK
from benchmarks.large import with_landed_tasks


def test_tasks_in_a_row_and_tasks_with_other_work_between(tmp_path):
    project = with_landed_tasks(tmp_path, 40, groups=2)
    assert project.git_processes("diff", "1") <= 12
    # Each task's line is next to one of the other group's, so their changes cannot be combined.
    assert project.git_processes("diff", "1.1.1") <= 20
    files = json.loads(project.run(JETPACK, "diff", "1.1.1", "--json"))["files"]
    assert {it["path"] for it in files} == {"shared.txt", *(f"src/bd-0001.1.1.{n + 1}" for n in range(20))}
