import os
import subprocess
from itertools import count

import pytest

from coordinator.git import trees
from coordinator.git.repository import Repository


class History:
    """One real repository for a whole table of changes, each made by a single git process."""

    def __init__(self, folder):
        self.folder = folder
        self._numbers = count()
        subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
        self._import(self._commit("main", {"sub/.keep": ""}))
        (folder / "sub").mkdir()
        self.repository = Repository(folder, "jetpack/work")

    def change(self, before, edits):
        """Returns the two commits. None deletes a file, and a text that begins with `->` is a link."""
        branch = f"case{next(self._numbers)}"
        self._import(self._commit(branch, before) + self._commit(branch, edits))
        return f"{branch}^", branch

    def text(self, tree, path):
        entry = trees.find(self.repository, tree, path)
        return trees.read(self.repository, entry) if entry else None

    def _commit(self, branch, files):
        stream = f"commit refs/heads/{branch}\ncommitter t <t@example.com> 0 +0000\ndata 0\n"
        for path, text in files.items():
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            if text is None:
                stream += f'D "{quoted}"\n'
            else:
                mode, content = ("120000", text[2:]) if text.startswith("->") else ("100644", text)
                stream += f'M {mode} inline "{quoted}"\ndata {len(os.fsencode(content))}\n{content}\n'
        return stream

    def _import(self, stream):
        subprocess.run(["git", "fast-import", "--quiet"], cwd=self.folder, input=os.fsencode(stream), check=True)


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("history"))
