"""The fuzzer runs seldom, so this keeps its targets in step with the code."""

import math

import pytest

from benchmarks.fuzz import growth
from benchmarks.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_on_its_first_seed(name, monkeypatch):
    monkeypatch.setattr(growth, "NOISE_SECONDS", math.inf)
    monkeypatch.setenv("JETPACK_DEBUG", "1")  # One target sets it, and this puts it back.
    check, _, seeds = TARGETS[name]
    check(next(iter(seeds())).encode())
