from types import SimpleNamespace

import pytest

from coordinator.checkouts import last_run
from coordinator.checkouts.last_run import LastRun


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((it, LastRun()) for it in ("[]", '{"verify": 1}', '{"timeout": "a"}', '{"grants": [1]}', '{"grants": ""}')),
        ('{"verify": "make", "later": 1}', LastRun(verify="make")),
        ('{"grants": null}', LastRun(grants=None)),
    ],
)
def test_a_damaged_record_counts_as_none_and_leaves_the_sandbox_on(tmp_path, text, expected):
    repository = SimpleNamespace(common=tmp_path, branch="work")
    last_run.save(repository, LastRun())
    (tmp_path / "jetpack-runs/work.json").write_text(text)
    assert last_run.read(repository) == expected
