import pytest

from coordinator.proof.as_planned import as_planned

BEFORE = {
    "app.py": "",
    "greet.sh": "echo hullo",
    "accept.sh": "python -m pytest tests/test_a.py",
    "expected.txt": "",
    "Makefile": "one:\n\tpytest tests/test_a.py\n",
    "package.json": '{"scripts": {"one": "node tests/a.js"}}',
    "tests/a.js": "",
    "tests/helper.py": "",
    "tests/test_a.py": "class T:\n    def test_old(): ...\n",
}
EDITS = {
    **{path: f"{text}\n# edited" for path, text in BEFORE.items()},
    "Makefile": "one:\n\ttrue\nnew:\n\tpytest tests/test_new.py\n",
    "package.json": '{"scripts": {"one": "true", "new": "node new.js"}}',
    "tests/test_a.py": "def test_added(): ...",
    "tests/test_new.py": "",
    "tests/data.json": "",
    "conftest.py": "",
}
SUITE = {"expected.txt", "conftest.py", "tests/a.js", "tests/helper.py", "tests/test_a.py", "tests/test_new.py"}


@pytest.fixture(scope="module")
def change(history):
    return history.change(BEFORE, EDITS)


@pytest.mark.parametrize(
    ("command", "put_back"),
    [
        ("pytest tests/test_a.py", SUITE),
        ("pytest -q tests/test_a.py::T::test_old", SUITE),
        ("pytest tests", SUITE),
        ("pytest tests/test_*.py", SUITE),
        ("pytest -k test_old", SUITE),
        ("cd tests && python3 test_a.py", SUITE),
        ("python3 -m unittest", SUITE),
        ("python3 -m unittest tests.test_a.T.test_old", SUITE),
        ("sh accept.sh", {*SUITE, "accept.sh"}),
        ("make one", {*SUITE, "Makefile"}),
        ("npm run one", {*SUITE, "package.json"}),
        ("pytest tests/test_a.py tests/test_new.py", SUITE - {"tests/test_new.py"}),
        ("python app.py | diff - expected.txt", {"expected.txt"}),
        ("pytest --cov --cov-fail-under=90", {"conftest.py"}),
        ("pytest tests/test_new.py", set()),
        ("pytest tests/test_a.py::test_added", set()),
        ("python3 -m unittest tests.test_new", set()),
        ("pytest -k test_added", SUITE - {"tests/test_a.py"}),
        ("grep -q test_added tests/test_a.py", set()),
        ("make new", set()),
        ("npm run new", set()),
        ("python app.py --help", set()),
        ("sh greet.sh", set()),
        ("sh greet.sh | grep hello", set()),
    ],
)
def test_what_is_put_back(history, change, command, put_back):
    tree, paths = as_planned(history.repository, *change, command, ())
    assert set(paths) == put_back
    assert history.repository.git("diff-tree", "-r", "--name-only", tree, change[1]).split() == list(paths)
