import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coordinator import Coordinator
from datalayer.engine import location


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("store", ["new", "from before git", "with no exclude file"])
@pytest.mark.parametrize("flags", ["-fdx", "-fdX"])
def test_progress_outlives_git_clean_and_git_does_not_see_it(cli, monkeypatch, store, flags):
    if store == "from before git":
        cli("add", "earlier")
    git("init", "-q")
    if store == "with no exclude file":
        shutil.rmtree(".git/info")
    id = cli("add", "one").out.strip()
    cli("done", id, "-r", "finished")
    Path("code.py").touch()
    git("add", "-A"), git("commit", "-qm", "start"), git("clean", "-q", flags)
    assert (git("status", "--porcelain"), git("ls-files")) == ("", "code.py\n")
    assert Path(".git/info/exclude").read_text().count(".jetpack/") == 1
    assert cli("show", id, "--json", "--db", ".jetpack/jetpack.db").json["result"] == "finished"
    monkeypatch.chdir(".jetpack")
    assert cli("show", id, "--json").json["result"] == "finished"


def test_git_works_as_before_where_the_users_rules_keep_the_folder_from_being_ignored(cli):
    git("init", "-q")
    cli("add", "one")
    Path(".gitignore").write_text("*\n!*/\n!.gitignore\n")
    cli("list")
    git("add", "-A")
    assert git("ls-files") == ".gitignore\n"


@pytest.mark.parametrize("rules", ["*\n!*/\n!.gitignore\n", "!*\n"])
@pytest.mark.parametrize("store", ["new", "from before the rules"])
def test_the_store_outlives_git_clean_whatever_the_rules(cli, rules, store):
    git("init", "-q")
    if store != "new":
        cli("add", "earlier")
    Path(".gitignore").write_text(rules)
    id = cli("add", "one").out.strip()
    for options in ([], ["--db", ".jetpack/jetpack.db"]):
        git("add", "-A"), git("clean", "-qfdx")
        assert cli("show", id, "--json", *options).json["title"] == "one"
        assert git("status", "--porcelain") == "A  .gitignore\n"
    assert location.home(".jetpack/jetpack.db") == Path.cwd()


def test_a_store_is_sheltered_while_another_process_has_it_open():
    def add(title):
        subprocess.run([sys.executable, "-c", "import coordinator.cli as c; c.main()", "add", title], check=True)

    git("init", "-q")
    with Coordinator.open(".jetpack/jetpack.db") as jetpack:
        jetpack.data.tasks.create("before")
        Path(".gitignore").write_text("!*/\n")
        add("moves it")
        jetpack.data.tasks.create("after")
        add("last")
        assert len(jetpack.data.tasks.list()) == 4
    git("clean", "-qfdx")
    with Coordinator.open(".jetpack/jetpack.db") as jetpack:
        assert [task.title for task in jetpack.data.tasks.list()] == ["before", "moves it", "after", "last"]


def test_a_backup_in_the_place_of_the_link_becomes_the_store_and_the_other_is_kept(cli):
    git("init", "-q")
    Path(".gitignore").write_text("!*/\n")
    cli("add", "lost")
    cli("add", "restored", "--db", "backup.db")
    Path("backup.db").replace(".jetpack/jetpack.db")
    cli("list"), git("clean", "-qfdx")
    assert cli("show", "1", "--json").json["title"] == "restored"
    [earlier] = Path(".git/jetpack-store").glob("jetpack.db.replaced-????????")
    assert cli("show", "1", "--json", "--db", str(earlier)).json["title"] == "lost"


def test_a_store_from_before_git_is_protected_by_any_command(cli):
    cli("add", "one")
    git("init", "-q"), cli("list"), git("clean", "-qfdx")
    assert cli("show", "1", "--json").json["title"] == "one"
