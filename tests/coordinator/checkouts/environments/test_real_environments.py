"""The ways in which projects reach their installed packages. None may lead to the user's sources, or write there."""

import shutil
import subprocess
import sys
import venv

import pytest

FINDER = """
import importlib.util, sys
MAPPING = {{"app": {!r}}}
class Finder:
    @staticmethod
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""
BREAK_THEN_ADD = "if [ $T = 1 ]; then echo 'def (' > src/app/__init__.py; else echo > src/app/more.py; fi"


def commit(project, files):
    for name, text in files.items():
        (project.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (project.repo / name).write_text(text)
    project.git("add", "."), project.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "More")


def install(project, folder, finder=False):
    """An editable install of the project, and one other package."""
    commit(project, {"src/app/__init__.py": "import other\n", ".gitignore": ".venv/\n__pycache__\n"})
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    (site / "other.py").touch()
    if finder:
        (site / "__editable___app_finder.py").write_text(FINDER.format(str(project.repo / "src/app")))
    (site / "app.pth").write_text("import __editable___app_finder\n" if finder else f"{project.repo / 'src'}\n")
    subprocess.run([folder / "bin/python", "-c", "pass"], env={}, check=True)  # Any start compiles the finder.
    return site


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


@pytest.mark.parametrize(
    ("place", "finder", "verify"),
    [
        ("venv", False, "~/venv/bin/python -c 'import app'"),
        ("venv", False, ". \"$HOME\"/venv/bin/activate && python -c 'import app'"),
        ("venv", False, "wrapper"),
        ("venv", True, "wrapper"),
        ("repo/.venv", False, ".venv/bin/python -c 'import app'"),
    ],
)
def test_an_environment_that_is_not_active_serves_the_change(project, tmp_path, place, finder, verify):
    install(project, folder := tmp_path / place, finder)
    project.program("wrapper", f"exec {folder}/bin/python -c 'import app'")
    _, sound = project.add("breaks", "sound", max_attempts=1)
    before = files_in(folder), files_in(project.repo / "src")
    project.run(["--worktrees", "--no-base-check", "--verify", verify], BREAK_THEN_ADD, code=5)
    assert [task.id for task in project.tasks.list("completed")] == [sound]
    assert (files_in(folder), files_in(project.repo / "src")) == before


def test_installers_write_to_the_layer_however_they_find_the_environment(project, tmp_path):
    install(project, folder := tmp_path / "venv")
    project.env["UV_PROJECT_ENVIRONMENT"] = str(folder)
    project.add("one")
    before = files_in(folder)
    by_path = f'{folder}/bin/python -c \'import sys; open(sys.prefix + "/one", "w")\''
    project.run(["--worktrees", "--setup", f'{by_path}; touch "$UV_PROJECT_ENVIRONMENT/two"'], "touch work")
    assert files_in(folder) == before


def test_an_environments_own_sitecustomize_still_runs(project, tmp_path):
    (install(project, tmp_path / "venv") / "sitecustomize.py").write_text("OWN = True\n")
    project.add("one")
    project.run("--worktrees", "$HOME/venv/bin/python -c 'from sitecustomize import OWN'")


def test_the_environment_that_a_setup_makes_takes_the_place_of_the_active_one(project):
    install(project, folder := project.repo / ".venv")
    project.env["PATH"] = f"{folder}/bin:{project.env['PATH']}"
    project.add("one")
    setup = f'{sys.executable} -m venv --without-pip .venv; touch "$(echo .venv/lib/*/site-packages)/new.py"'
    project.run(["--worktrees", "--setup", setup, "--verify", "python -c 'import new'"], "touch work")


def test_what_a_job_puts_among_borrowed_packages_reaches_neither_its_check_nor_the_user(project):
    commit(project, {".gitignore": "node_modules\n", "app/package.json": "{}"})
    (project.repo / "app/node_modules/old").mkdir(parents=True)
    project.add("installs", max_attempts=1)
    verify = 'test "$(ls app/node_modules)" = old'
    project.run(["--worktrees", "--no-base-check", "--verify", verify], "touch work; mkdir app/node_modules/new")
    project.sh(verify)


def test_pnpms_commands_are_found_and_do_not_name_the_users_packages(project):
    commit(project, {".gitignore": "node_modules\n"})
    modules = project.repo / "node_modules"
    (modules / ".pnpm").mkdir(parents=True), (modules / ".bin").mkdir()
    project.program("tool", f'NODE_PATH="{modules}/.pnpm"; echo "$NODE_PATH" > "$OUT/path"')
    shutil.move(project.bin / "tool", modules / ".bin")
    project.add("one")
    project.run("--worktrees", "tool")
    assert not project.written("path").startswith(str(project.repo))


def test_an_editable_install_by_the_setup_wins_over_the_users_copy(project, tmp_path):
    site = install(project, folder := tmp_path / "venv")
    (site / "app.pth").unlink(), (site / "app.py").touch()
    project.env["PATH"] = f"{folder}/bin:{project.env['PATH']}"
    project.add("one")
    setup = 'echo "$PWD/src" > "$(echo "$VIRTUAL_ENV"/lib/*/site-packages)/app.pth"'
    project.run(["--worktrees", "--setup", setup], "python -c 'from app import other'")
