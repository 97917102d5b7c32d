import re
import shutil
from pathlib import Path

import pytest

from coordinator import Coordinator
from datalayer.transitions import MOVES, OPEN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
    for target, anchor in re.findall(r"\]\(([\w./-]+\.md)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)]


def test_the_readmes_plan_loads(cli):
    assert cli("load", "-", "--json", stdin=blocks(ROOT / "README.md", "markdown")[0]).json["warnings"] == []
