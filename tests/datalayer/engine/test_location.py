import shutil
import subprocess
from pathlib import Path

import pytest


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


def test_a_store_from_before_git_is_protected_by_any_command(cli):
    cli("add", "one")
    git("init", "-q"), cli("list"), git("clean", "-qfdx")
    assert cli("show", "1", "--json").json["title"] == "one"
