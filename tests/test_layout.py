"""The rules of the layout that the import contracts in pyproject.toml cannot express."""

from graphlib import TopologicalSorter

import grimp

PACKAGES = ("coordinator", "datalayer", "planloader")


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
