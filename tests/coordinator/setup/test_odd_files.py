from coordinator.checkouts.environments.project_files import ProjectFiles
from coordinator.setup.init import ci


def test_a_manifest_that_is_nested_too_deeply_is_warned_of(tmp_path):
    (tmp_path / "package.json").write_text("[" * 5000)
    warnings = []
    assert ProjectFiles(tmp_path, (), False, warnings.append).table("package.json") == {}
    assert "cannot be read" in warnings[0]


def test_continued_lines_of_a_step_are_joined(tmp_path):
    (tmp_path / ".gitlab-ci.yml").write_text("a:\n  script: |\n    ruff check  \\\n      src\n    mypy\n")
    files = ProjectFiles(tmp_path, (".gitlab-ci.yml",), False, print)
    assert [it.text for it in ci.commands(files)] == ["ruff check src", "mypy"]
