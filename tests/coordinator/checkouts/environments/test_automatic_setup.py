"""With no --setup, a change to a manifest is installed by the real pip or npm, from packages on this disk."""

import json
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest


class Language(NamedTuple):
    install: str
    declare: str
    verify: str
    """It needs the package once there is a file named `uses`."""


def pip(project):
    with zipfile.ZipFile(project.out / "extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "")
        wheel.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    pytest.importorskip("pip")
    project.program("python", f'exec "{sys.executable}" "$@"')
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.out), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    project.commit({"requirements.txt": ""})
    verify = "test ! -e uses || python -c 'import extra'"
    return Language("python -m pip install extra", "echo extra > requirements.txt", verify)


def npm(project):
    for name in ("node", "npm"):
        found = shutil.which(name) or pytest.skip(f"{name} is not installed")
        (project.bin / name).symlink_to(found)
    project.write({"../package/package.json": '{"name": "extra", "version": "1.0.0"}', "../package/index.js": ""})
    with tarfile.open(project.out / "extra.tgz", "w:gz") as archive:
        archive.add(project.repo.parent / "package", "package")
    Path(project.env["HOME"], ".npmrc").write_text("offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")
    project.commit({"package.json": '{"name": "app"}', ".gitignore": "node_modules\n"})
    declared = json.dumps({"name": "app", "dependencies": {"extra": f"file:{project.out}/extra.tgz"}})
    verify = "test ! -e uses || node -e 'require(\"extra\")'"
    return Language('npm install --no-save "$OUT/extra.tgz"', f"echo '{declared}' > package.json", verify)


@pytest.fixture(params=[pip, npm])
def language(request, project):
    return request.param(project)


@pytest.mark.long
def test_what_a_change_declares_reaches_its_check_later_jobs_and_delivery(project, language):
    first = project.add("declares", max_attempts=1)
    project.add("relies on it", dependencies=first, max_attempts=1)
    job = f"touch uses $T; if [ $T = 1 ]; then {language.declare}; else {language.verify}; fi"
    project.run(["--worktrees", "--no-base-check", "--verify", language.verify], job)
    assert len(project.git("diff", "--name-only", "main", "jetpack/work").split()) == 4
    project.sh('jetpack deliver --verify "$VERIFY"\' && touch "$OUT/delivered"\'', VERIFY=language.verify)
    assert (project.out / "delivered").exists()
    project.sh(f"touch uses; ! {{ {language.verify}; }}")  # The user's own packages are as they were.


def test_what_a_job_installs_and_does_not_declare_reaches_no_check(project, language):
    [id] = project.add("installs", max_attempts=1)
    job = f'touch uses; {language.install} && {{ {language.verify}; }} && touch "$OUT/installed"'
    project.run(["--worktrees", "--no-base-check", "--verify", language.verify], job, code=5)
    assert ((project.out / "installed").exists(), "'extra'" in project.attempts(id)[0].detail) == (True, True)


@pytest.mark.parametrize("lock", ["uv.lock", "poetry.lock"])
def test_pip_installs_for_a_user_who_lacks_the_tool_of_the_lock_file(project, lock):
    language = pip(project)
    if shutil.which(lock.removesuffix(".lock"), path=project.env["PATH"]):
        pytest.skip("the tool is installed")
    project.commit({lock: ""})
    project.add("declares", max_attempts=1)
    project.run(["--worktrees", "--no-base-check", "--verify", language.verify], f"touch uses; {language.declare}")
    assert "uses" in project.files()


def test_an_empty_setup_installs_nothing(project):
    language = pip(project)
    [id] = project.add("declares", max_attempts=1)
    options = ["--worktrees", "--no-base-check", "--setup", "", "--verify", language.verify]
    project.run(options, f"touch uses; {language.declare}", code=5)
    assert "No module named 'extra'" in project.attempts(id)[0].detail


def test_a_package_that_a_change_stops_declaring_is_not_borrowed_from_the_user(project):
    language = npm(project)
    project.sh(f"{language.declare}; npm install")
    project.commit({"uses": ""})
    [first] = project.add("is checked with the user's packages")
    [second] = project.add("drops one", dependencies=[first], max_attempts=1)
    job = "touch $T; [ $T = 1 ] || npm uninstall extra"
    project.run(["--worktrees", "--no-base-check", "--verify", language.verify], job, code=5)
    assert "Cannot find module 'extra'" in project.attempts(second)[0].detail
