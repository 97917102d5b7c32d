"""A program that was written against a release works with every later one. See tests/surface/record.py."""

from hashlib import sha256

import pytest

from tests.surface import facts, record


@pytest.fixture(scope="module")
def now():
    return record.surface()


def test_the_released_records_are_untouched():
    files = (record.FOLDER / "released").glob("*.txt")
    found = {file.stem: sha256(file.read_text().encode()).hexdigest() for file in files}
    assert found == record.RELEASES, "A released record never changes. Restore it from git, and keep its checksum."


def test_nothing_breaks_a_caller(now):
    _, broken = record.check(now)
    if broken:
        pytest.fail(record.refusal(broken), pytrace=False)


def test_additions_are_recorded(now):
    recorded, _ = record.check(now)
    if new := facts.unrecorded(recorded, now):
        advice = f"Only what is recorded is protected. If this is meant to be public, run `{record.COMMAND}`"
        pytest.fail(f"{advice} and commit tests/surface/added.txt:\n\n{facts.dump(new)}", pytrace=False)
