import shutil

import pytest

from coordinator.checkouts.checkout import Checkout, CheckoutSource

NODE = shutil.which("node")


@pytest.fixture(autouse=True)
def workspace(project):
    """As `npm install` leaves one."""
    manifests = dict.fromkeys(["package.json", "packages/core/package.json", "packages/web/package.json"], "{}")
    project.commit({".gitignore": "node_modules\n", "packages/core/index.js": "", **manifests})
    project.write({"node_modules/dep/index.js": "require('@app/core')", "packages/web/node_modules/own/index.js": ""})
    project.sh("""cd node_modules; mkdir @app .bin
        ln -s ../../packages/core @app/core; ln -s "$PWD/../packages/web" web; ln -s "$OUT" linked
        ln -s ../dep/index.js .bin/dep; ln -s ../@app/core/index.js .bin/core""")


@pytest.fixture
def checkout(project, repository):
    made = []

    def make(setup=None):
        made.append(Checkout(CheckoutSource(repository, setup, {"PATH": str(project.bin)}), "one"))
        made[0].create(repository.tip())
        return made[0].path

    yield make
    made[0].remove()


def found(start, name):
    """As Node looks for a package."""
    places = (folder / "node_modules" / name for folder in (start, *start.parents))
    return next((place.resolve() for place in places if place.exists()), None)


def test_workspace_links_lead_to_the_checkout(project, checkout):
    path = checkout()
    assert [found(path, name) for name in ("@app/core", "web", ".bin/core", "linked")] == [
        path / "packages/core",
        path / "packages/web",
        path / "packages/core/index.js",
        project.out,
    ]
    assert found(found(path, "dep"), "@app/core") == path / "packages/core"


def test_writing_to_a_lent_package_leaves_the_users_alone(project, checkout):
    path = checkout()
    found(path, ".bin/dep").write_text("patched")
    found(path / "packages/web", "own/index.js").write_text("patched")
    assert (found(path, "dep/index.js").read_text(), project.sh("grep -rl patched . || true")) == ("patched", "")


@pytest.mark.parametrize(("setup", "lent"), [("npm ci", False), ("yarn && make", False), ("npm run build", True)])
def test_nothing_is_lent_to_a_setup_that_installs(checkout, setup, lent):
    assert bool(found(checkout(setup), "dep")) == lent


def test_a_setups_link_to_the_users_packages_becomes_a_copy(project, land):
    project.add("one")
    job = "touch node_modules/dep/new node_modules/@app/core/new"
    land(job, setup='ln -s "$JETPACK_CHECKOUT/node_modules" node_modules')
    assert ("packages/core/new" in project.files(), list(project.repo.rglob("new"))) == (True, [])


@pytest.mark.skipif(not NODE, reason="Node is not installed")
def test_node_sees_the_change_and_the_users_packages(project, land):
    (project.bin / "node").symlink_to(NODE)
    breaks, adds = project.add("breaks", "adds", max_attempts=1)
    job = """if [ $T = 1 ]; then echo 'throw Error("broken")' > packages/core/index.js; exit; fi
        echo 'require("../web/node_modules/own")' > packages/core/index.js"""
    land(job, "--no-base-check", code=5, verify="node -e \"require('dep')\"")
    assert ("Error: broken" in project.attempts(breaks)[0].detail, project.tasks.get(adds).status) == (
        True,
        "completed",
    )
