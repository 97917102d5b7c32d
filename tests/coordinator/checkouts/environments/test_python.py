"""The editable installs are written by hand, as pip, uv and setuptools lay them out."""

import json
import subprocess
import venv

import pytest

from coordinator.checkouts.environments.python import PythonEnvironment

FINDER = """
import importlib.util, os, sys
MAPPING = {{'app': '{source}'}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        top, *rest = name.split('.')
        stem = os.path.join(MAPPING.get(top, os.devnull), *rest)
        for file in (stem + '/__init__.py', stem + '.py'):
            if os.path.exists(file):
                return importlib.util.spec_from_file_location(name, file)
def install():
    sys.meta_path.append(Finder)
"""


@pytest.fixture
def site(project):
    """The packages of the user's active environment, which lies in their checkout."""
    project.commit({".gitignore": ".venv\n__pycache__\n", "src/app/__init__.py": "", "src/app/old.py": ""})
    venv.create(project.repo / ".venv", symlinks=True)
    project.env["PATH"] = f"{project.repo}/.venv/bin:{project.env['PATH']}"
    [folder] = project.repo.glob(".venv/lib/*/site-packages")
    (folder / "borrowed.py").touch()
    return folder


def path_file(project, site):
    (site / "_app.pth").write_text(f"{project.repo}/src")


def relative_path_file(project, site):
    (site / "easy-install.pth").write_text("# A comment\n../../../../src\n")


def finder(project, site):
    (site / "__editable___app_finder.py").write_text(FINDER.format(source=project.repo / "src/app"))
    (site / "__editable__.app.pth").write_text("import __editable___app_finder; __editable___app_finder.install()")


def link(project, site):
    (site / "app").symlink_to(project.repo / "src/app")


def script(project, name):
    (file := project.repo / ".venv/bin" / name).write_text(f"#!{file.parent}/python\nimport app\nprint(app.__file__)\n")
    file.chmod(0o755)
    return file


def layered(project, name="layer"):
    layer, checkout = project.out / name, project.out / "checkout"
    project.git("clone", "-q", ".", checkout)
    PythonEnvironment.find(project.repo, project.env).layer(layer, checkout)
    return layer, checkout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.parametrize("install", [path_file, relative_path_file, finder, link])
def test_an_editable_install_leads_to_the_checkout_and_a_module_deleted_there_is_gone(project, site, install):
    install(project, site)
    project.sh("python -c 'import app.old'")
    layer, checkout = layered(project)
    (checkout / "src/app/old.py").unlink()
    code = "import app, borrowed, os; print(os.path.realpath(app.__file__)); import app.old"
    ran = subprocess.run([layer / "bin/python", "-c", code], env=project.env, capture_output=True, text=True)
    assert (ran.stdout, "No module named 'app.old'" in ran.stderr) == (f"{checkout}/src/app/__init__.py\n", True)


@pytest.mark.parametrize("name", ["layer", "with a space"])
def test_the_users_scripts_run_in_the_layer_but_for_jetpack(project, site, name):
    path_file(project, site), script(project, "tool"), script(project, "jetpack")
    layer, checkout = layered(project, name)
    found = project.sh("tool; jetpack", PATH=f"{layer}/bin:{project.env['PATH']}")
    assert found.splitlines() == [f"{place}/src/app/__init__.py" for place in (checkout, project.repo)]


def test_without_a_python_there_is_no_layer(project):
    assert PythonEnvironment.find(project.repo, {"PATH": str(project.bin)}) is None


def test_a_run_refuses_a_breaking_change_and_installs_nothing_in_the_users_environment(project, site, land):
    path_file(project, site)
    tool, before = script(project, "tool"), contents(project.repo / ".venv")
    breaks, _ = project.add("breaks", "installs", max_attempts=1)
    job = """if [ $T = 1 ]; then echo 'return' > src/app/__init__.py; exit; fi
        touch "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/added.py"
        echo 'import borrowed' > src/app/__init__.py; python -c 'import added' && tool"""
    land(job, "--no-base-check", code=5, verify=str(tool))
    assert "SyntaxError" in project.attempts(breaks)[0].detail
    assert project.git("log", "--format=%s", "main..jetpack/work") == "installs"
    assert contents(project.repo / ".venv") == before


def test_a_run_warns_of_a_project_that_is_installed_as_a_copy(project, site, land):
    for name, url, how in (
        ("app", project.repo, {}),
        ("edited", project.repo, {"editable": True}),
        ("foreign", project.out, {}),
    ):
        (folder := site / f"{name}-1.0.dist-info").mkdir()
        (folder / "direct_url.json").write_text(json.dumps({"url": url.as_uri(), "dir_info": how}))
    project.add("one")
    [warning] = [line for line in land("true").splitlines() if "as a copy" in line]
    assert ("app is installed" in warning, "pip install -e ." in warning) == (True, True)


def test_a_project_that_is_installed_as_a_copy_is_imported_from_the_checkout(project, site):
    project.sh(f"cp -r src/app {site}; mkdir {site}/app-1.0.dist-info")
    (site / "app-1.0.dist-info/direct_url.json").write_text(json.dumps({"url": project.repo.as_uri(), "dir_info": {}}))
    (site / "app-1.0.dist-info/RECORD").write_text("app/__init__.py,,\napp-1.0.dist-info/RECORD,,\n../../../bin/app,,")
    layer, checkout = layered(project)
    assert project.sh(f"{layer}/bin/python -c 'import app; print(app.__file__)'") == f"{checkout}/src/app/__init__.py"
    assert PythonEnvironment.find(project.repo, project.env).copied_projects() == []


def test_an_editable_install_in_the_layer_comes_before_the_users_copy(project, site):
    (site / "app.py").touch(), (folder := site / "app-1.0.dist-info").mkdir()
    (folder / "direct_url.json").write_text(json.dumps({"url": project.repo.as_uri(), "dir_info": {}}))
    layer, checkout = layered(project)
    (next(layer.glob("lib/*/site-packages")) / "app.pth").write_text(f"{checkout}/src")
    found = project.sh(f"{layer}/bin/python -c 'import app, borrowed; print(app.__file__)'")
    assert found.strip() == f"{checkout}/src/app/__init__.py"
