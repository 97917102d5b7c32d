"""What a checkout keeps from one use to the next, and what it must not."""

import fcntl
import subprocess
import sys
from contextlib import closing

import pytest

from coordinator.checkouts import leftovers, products
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.checks import Checker
from coordinator.checkouts.products import Risk
from coordinator.checkouts.watches import Watches
from coordinator.checkouts.workspace import Workspace
from coordinator.git.trees import FileChange, TreeEntry
from coordinator.processes.launcher import Launcher, Watchdog

FILE, NONE = TreeEntry("100644", "1" * 40), TreeEntry("000000", "0" * 40)
SOURCES = {".gitignore": "*.o\nbuild/\nvendor/\n.env\n*.log\n", "a.c": "a\n", "b.c": "b\n", "a.h": "", "src/x.md": ""}
BUILD = 'for c in *.c; do [ ${c%c}o -nt $c ] || { cp $c ${c%c}o; printf "$c "; }; done'


@pytest.mark.parametrize(
    ("path", "old", "new", "risk"),
    [
        ("src/new.c", NONE, FILE, Risk.NONE),
        ("src/lib.rs", FILE, FILE, Risk.NONE),
        ("README.md", FILE, FILE, Risk.NONE),
        ("src/built.c", FILE, FILE, Risk.IF_INCLUDED),
        ("tools/tables.py", FILE, FILE, Risk.IF_RUN),
        ("src/never_built.c", FILE, FILE, Risk.STALE),
        ("src/built.c", FILE, NONE, Risk.STALE),
        ("src/built.h", FILE, FILE, Risk.STALE),
        ("src/stdio.h", NONE, FILE, Risk.STALE),
        ("local.mk", NONE, FILE, Risk.STALE),
        ("Makefile", FILE, FILE, Risk.STALE),
        ("flags.txt", FILE, FILE, Risk.STALE),
        ("ci/go.py", FILE, FILE, Risk.STALE),
    ],
)
def test_only_added_files_and_edited_sources_are_left_to_the_build(path, old, new, risk):
    assert products.risk(FileChange(path, old, new), {"built"}, ["python ci/go.py"]) is risk


def test_a_product_is_known_by_its_name_its_folder_or_its_source():
    kept = ["a.o", "build/app", "target/debug/x.rlib", "src/main.js"]
    others = [".env", "build/.env", "notes.log", "build/node_modules/x/a.js", "src/other.js"]
    assert [path for path in kept + others if products.is_product(path, {"main"})] == kept


@pytest.fixture
def check(project, repository, tmp_path):
    """Commits the files and checks them, as a run of its own. Returns what the check printed."""

    def run(files, verify=BUILD, setup="", variables=(), from_cold=False, **options):
        commit = project.commit(files)
        source = CheckoutSource(repository, setup, project.env | dict(variables))
        with (
            closing(Workspace("", "", home=tmp_path / "runs")) as workspace,
            closing(Watchdog(workspace.lock)) as watchdog,
            closing(Checker(source, verify, workspace, watchdog, from_cold=from_cold)) as checker,
            (tmp_path / "log").open("a+b", buffering=0) as log,
        ):
            return checker.check(commit, Launcher(watchdog, None, bool), {}, log, **options).result.output

    return run


def test_a_check_builds_only_what_has_changed_unless_a_product_may_be_stale(check, project):
    assert check(SOURCES) == "a.c b.c"
    assert check({"a.c": "2\n", "c.c": ""}) == "a.c c.c"
    assert check({"a.h": "2\n"}) == "a.c b.c c.c"
    (project.repo / "c.c").unlink()
    assert check({}) == "a.c b.c"


@pytest.mark.long
def test_other_flags_an_included_source_and_a_delivery_are_built_from_cold(check):
    check(SOURCES | {"b.c": '#include "a.c"\n'})
    assert check({"a.c": "2\n"}) == "a.c b.c"
    assert check({}, variables={"TMUX_PANE": "2"}) == ""
    assert check({}, from_cold=True) == "a.c b.c"
    assert check({}, command=f"CFLAGS=-DX; {BUILD}") == "a.c b.c"
    check({})
    assert check({}, variables={"CFLAGS": "-O0"}) == "a.c b.c"


@pytest.mark.parametrize("ending", ["fails", pytest.param("does not land", marks=pytest.mark.long)])
def test_nothing_is_kept_of_a_change_that_does_not_land(check, project, ending):
    verify = f"{BUILD}; mkdir -p build; ls build; [ ! -e plant.md ] || {{ touch build/planted.o; sh plant.md; }}"
    check(SOURCES, verify)
    check({"a.c": "2\n", "plant.md": "false" if ending == "fails" else "true"}, verify)
    if ending != "fails":
        project.git("reset", "-q", "--hard", "HEAD~")
    assert check({"plant.md": "true"}, verify) == "a.c"


@pytest.mark.long
def test_nothing_is_kept_of_a_probe_or_across_new_attributes(check):
    check(SOURCES, is_probe=True)
    assert check({}) == "a.c b.c"
    assert check({".gitattributes": "*.c eol=crlf\n"}, "wc -c < a.c") == "3"


@pytest.mark.long
def test_a_check_that_fails_warm_is_tried_again_with_no_products(project, land):
    project.commit(SOURCES)
    [first] = project.add("first")
    project.add("second", dependencies=[first], max_attempts=1)
    land("touch $T.md", "--no-base-check", verify="test ! -e x.o && touch x.o")


def test_an_object_goes_with_an_edit_to_its_source_and_bytecode_always(tmp_path):
    (tmp_path / "build").mkdir()
    for name in ("a.o", "b.o", "b.pyc"):
        (tmp_path / "build" / name).touch()
    now = leftovers.now(tmp_path / "clock")
    assert leftovers.sift(tmp_path, ["build/"], leftovers.Limits(now, now), {"a"}) == ["build/b.o"]


def test_of_a_landed_check_the_next_gets_what_was_built_and_no_stamp(check):
    plant = """mkdir -p build/__pycache__ build/cargo; cd build; touch ok tests.log app a.o cargo/CACHEDIR.TAG cargo/x
        chmod +x app; touch __pycache__/a.pyc ../a.log; touch -t 203701010000 ahead.o"""
    verify = f"find build *.log -type f 2>/dev/null | sort; {plant}"
    check(SOURCES, verify)
    assert check({}, verify).split() == ["build/a.o", "build/app", "build/cargo/CACHEDIR.TAG", "build/cargo/x"]


@pytest.mark.long
def test_npm_ci_runs_again_only_if_its_packages_or_what_they_depend_on_have_changed(check, project):
    project.program(
        "npm", 'rm -rf node_modules; mkdir -p node_modules/a; touch node_modules/a/a.js; echo >> "$OUT/npm"'
    )
    verify = "[ ! -e spoil.md ] || echo x > node_modules/a/a.js"

    def installs(files):
        check(files, verify, setup="npm ci")
        return len((project.out / "npm").read_text())

    assert installs({".gitignore": "node_modules\n", "package.json": "{}"}) == 1
    assert installs({"a.js": ""}) == 1
    assert installs({"package-lock.json": "{}"}) == 2
    assert (installs({"spoil.md": ""}), installs({})) == (2, 3)


def test_a_job_finds_the_products_and_packages_of_the_last_and_nothing_else(project, land):
    project.commit(SOURCES | {".gitignore": SOURCES[".gitignore"] + "node_modules\n"})
    project.write({"node_modules/lent/index.js": "mine\n"})
    project.add("fails", "looks", max_attempts=1)
    litter = """mkdir build; touch build/app build/.env a.o .env notes.log stray vendor/undeclared; mkfifo src/pipe
        git init -q src; git config a.b c; git tag litter; touch $(git rev-parse --git-path hooks)/pre-commit
        echo patched > ../node_modules/lent/index.js; echo edited > b.c; echo $PWD > "$OUT/first"
        setsid sleep 200 & echo $! > "$OUT/daemon"; exit 1"""
    look = """echo $(find . -name .git -prune -o ! -type d -print | sort; find src -name .git; git config a.b; git tag
        grep -sao sleep /proc/$(cat "$OUT/daemon")/cmdline
        ls $(git rev-parse --git-path hooks); cat b.c ../node_modules/lent/index.js; pwd) > "$OUT/seen" """
    land(f"if [ $T = 1 ]; then {litter}; fi; {look}", code=5, setup="mkdir -p vendor; touch vendor/declared")
    files = "./.gitignore ./a.c ./a.h ./a.o ./b.c ./build/app ./shared.txt ./src/x.md ./vendor/declared"
    assert project.written("seen") == f"{files} b mine {project.written('first')}"
    project.wait_until_dead(project.written("daemon"))


@pytest.mark.long
def test_a_run_leaves_no_secret_and_no_more_than_the_limit(project, land, cli, tmp_path, monkeypatch):
    def left(name):
        return [path.parts[-4] for path in tmp_path.glob(f".local/state/jetpack/*/*/checkout/repo/{name}")]

    project.commit(SOURCES)
    project.add("one")
    land("touch 1 a.o .env .env.local")
    assert (left("a.o"), left(".env*")) == (["job-1"], [])
    warm = cli("clean", "--dry-run", "--json").json["warm"]
    assert 0 < warm["bytes"] < warm["limitBytes"]
    project.add("two")
    monkeypatch.setenv("JETPACK_WARM_GB", "0")
    land("test -e a.o && touch 2")
    assert left("a.c") == []


@pytest.mark.long
def test_a_damaged_checkout_is_made_anew(check):
    verify = "cat src/x.md a.c; mv src ../moved; ln -s ../moved src; chmod 0 ."
    assert [check(SOURCES, verify), check({}, verify)] == ["a", "a"]


@pytest.mark.long
def test_an_agent_whose_folder_is_taken_resumes_in_another_and_is_told(project, inside, claude, cli):
    project.add("task")
    claude("""echo $PWD >> "$OUT/at"; [ -e first ] && touch second; touch first; jetpack done $T -r Done; finish""")
    options = "run", "--preset", "claude", "--review", "none", "--no-audit", "--backoff", "0s"
    cli(*options, "--verify", "test -e second", "--attempts", "1", code=5)
    [lock] = project.repo.parent.glob(".local/state/jetpack/*/locks/job-1")
    cli("retry", "1")
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        cli(*options, "--verify", "test -e second")
    first, second = project.written("at").split()
    assert (first != second, "--resume" in project.written("arguments")) == (True, True)
    assert f"Your checkout is now {second}" in project.written("prompt1.2")


@pytest.mark.parametrize("change", ["echo >> 7/a", "rm 7/a", "touch 7/b", "chmod 0 7/a", "mv 7 seven"])
def test_packages_stay_until_anything_in_them_changes(tmp_path, change):
    packages, clock, watches = tmp_path / "packages", tmp_path / "clock", Watches()
    for number in range(60):
        (packages / str(number)).mkdir(parents=True)
    (packages / "7/a").touch()
    since = leftovers.now(clock)
    assert leftovers.keep_if_untouched(packages, since, clock, watches)
    assert watches.is_unchanged(packages, since) == (sys.platform == "linux")
    subprocess.run(["sh", "-c", change], cwd=packages, check=True)
    assert (leftovers.keep_if_untouched(packages, since, clock, watches), packages.exists()) == (False, False)
