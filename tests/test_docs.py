import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from coordinator import Coordinator
from coordinator.cli.app import build
from coordinator.cli.commands import OWN_PARSERS
from coordinator.server.http import openapi
from coordinator.server.mcp.tools import TOOLS
from datalayer.model.transitions import MOVES, OPEN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def lifecycle_diagram():
    lines = ["stateDiagram-v2", "    open: any open status"]
    for move, (sources, target) in MOVES.items():
        lines += [f"    {source} --> {target}: {move}" for source in (["open"] if sources == OPEN else sources)]
    return "\n".join(lines) + "\n"


def test_the_lifecycle_diagram_is_drawn_from_the_table():
    assert blocks(ROOT / "docs" / "architecture.md", "mermaid") == [lifecycle_diagram()]


def test_the_python_example_runs_as_written(tmp_path, capsys):
    shutil.copy(ROOT / "examples" / "plan.md", tmp_path)
    exec(blocks(ROOT / "docs" / "python.md", "python")[0], {})
    assert "Hash passwords" in capsys.readouterr().out
    with Coordinator.open() as jetpack:
        assert (len(jetpack.list("completed", leaves_only=True)), jetpack.data.doctor()) == (4, [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)]


def test_the_files_that_contributing_names_exist():
    folders = ("coordinator", "datalayer", "planloader", "tests")
    paths = [path.as_posix() for folder in folders for path in (ROOT / folder).rglob("*.py")]
    named = re.findall(r"[\w/]+\.py\b", (ROOT / "CONTRIBUTING.md").read_text())
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


def test_the_readmes_plan_loads_with_its_dependencies(cli, tmp_path):
    (tmp_path / "plan.md").write_text(blocks(ROOT / "README.md", "markdown")[0])
    assert cli("load", "plan.md").err == ""
    assert [task["status"] for task in cli("list", "--json").json].count("blocked") == 2


def test_every_command_in_an_example_parses():
    examples = [block.replace("\\\n", "") for page in PAGES for block in blocks(page, "sh")]
    lines = re.findall(r"^jetpack ([^|>&<\n]*)", "\n".join(examples), re.MULTILINE)
    root = typer.main.get_command(build())
    for line in lines:
        command, words = root, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        if command.name not in OWN_PARSERS:
            command.make_context(command.name, words)
    assert len(lines) > 15


def test_every_route_and_tool_is_documented():
    routes, tools = ((ROOT / "docs" / name).read_text() for name in ("server.md", "mcp.md"))
    paths = {path.removesuffix("/{id}") for path in openapi.document()["paths"]}
    assert [path for path in paths if f"{path}`" not in routes] + [name for name in TOOLS if name not in tools] == []
