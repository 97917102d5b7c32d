"""Every mutation of `benchmarks.mutations` still applies. After a rewrite of the code, update its snippet there."""

import ast

import pytest

from benchmarks.mutations import MUTATIONS, ROOT, locate


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.name)
def test_its_snippet_and_its_test_occur_once_and_the_result_is_valid_python(mutation):
    file, _ = locate(mutation)
    assert mutation.new != mutation.old
    ast.parse((ROOT / file).read_text().replace(mutation.old, mutation.new))
