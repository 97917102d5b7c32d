"""Renames on a disk that ignores case, as most on macOS do."""

import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def ignoring_case(project):
    if not (project.repo / "SHARED.TXT").exists():
        if not shutil.which("cc"):
            pytest.skip("a disk that ignores case is imitated with a C compiler, and there is none")
        shim = project.out / "shim.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("ignore_case.c"), "-ldl"], check=True
        )
        project.env["LD_PRELOAD"] = str(shim)
    assert project.sh('git init -q "$OUT/probe"; git -C "$OUT/probe" config core.ignoreCase') == "true"
    project.git("config", "core.ignoreCase", "true")


def test_files_and_folders_land_and_are_checked_under_their_new_names(project, ignoring_case):
    project.commit({name: name for name in ("a.js", "b.js", "lib/deep/c.js", "lib/d.js", "src/e.js", "stays/f.js")})
    [first] = project.add("changes nothing much")
    project.add("renames", dependencies=[first], max_attempts=1)
    job = """set -e; if [ $T = 1 ]; then touch first; exit; fi
        rename() { $1 $2 between; $1 between $3; }
        git mv a.js A.js; rename mv b.js B.js; echo edit >> B.js; rename "git mv" src Src
        rename mv lib Lib; rename mv Lib/d.js Lib/D.js; echo edit >> STAYS/F.JS
        touch Lib/NEW.js; git add Lib/NEW.js; rename mv Lib/NEW.js Lib/new.js"""
    verify = 'find * -type f > "$OUT/checked"'
    project.run(["--worktrees", "--no-base-check", "--verify", verify], job)
    names = ["A.js", "B.js", "Lib/D.js", "Lib/deep/c.js", "Lib/new.js", "Src/e.js", "first", "shared.txt", "stays/f.js"]
    assert (project.files(), sorted(project.written("checked").split())) == (names, names)
    assert project.git("show", "jetpack/work:B.js", "jetpack/work:stays/f.js").split() == ["b.jsedit", "stays/f.jsedit"]


def test_two_names_that_the_disk_takes_for_one_both_stay(project, ignoring_case):
    project.sh("""git update-index --add --cacheinfo "100644,$(git rev-parse :shared.txt),Shared.txt"
        git -c user.name=t -c user.email=t@example.com commit -qm Both""")
    project.add("one")
    project.run("--worktrees", "touch new")
    assert project.files() == ["Shared.txt", "new", "shared.txt"]
