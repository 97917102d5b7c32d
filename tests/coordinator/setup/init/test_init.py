import json
import os
import shutil
import signal
import subprocess
import tomllib

import pytest

from tests.coordinator.conftest import Project

FILES = {
    "lib/add.sh": "add() { echo $(($1 + $2)); }\n",
    "tests/add.sh": ". lib/add.sh; [ $(add 1 2) = 3 ]\n",
    "Makefile": "test:\n\tsh tests/add.sh\n",
}
CHECK = "sh tests/add.sh"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """A repository that jetpack has never seen."""
    made = Project(tmp_path)
    made.jetpack.close(), shutil.rmtree(made.repo / ".jetpack")
    commit(made, FILES)
    made.program("make", CHECK)
    monkeypatch.chdir(made.repo)
    monkeypatch.setattr(os, "environ", made.env)
    refs = made.git("for-each-ref", "--format=%(refname)")
    yield made
    assert (made.git("for-each-ref", "--format=%(refname)"), made.git("worktree", "list").count("\n")) == (refs, 0)
    assert made.git("status", "--porcelain", "--ignored", "--", ":!jetpack.toml", ":!new.*") == ""
    assert list(tmp_path.glob(".local/state/jetpack/*/check-*")) == []


def commit(project, files):
    for name, text in files.items():
        (project.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (project.repo / name).write_text(text)
    project.git("add", "-A")
    project.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "More")


def settings(project):
    return tomllib.loads((project.repo / "jetpack.toml").read_text())["run"]


def test_it_proposes_tries_and_writes_at_the_root_and_runs_no_agent(fresh, cli):
    for name in ("gemini", "agent"):
        fresh.program(name, 'touch "$OUT/ran"')
    os.chdir("lib")
    outcome = cli("init")
    assert settings(fresh) == {"worktrees": True, "preset": "gemini", "verify": "make test"}
    assert ("It fails, as it should" in outcome.err, "warning" in outcome.err) == (True, False)
    assert outcome.out.splitlines()[1:] == [f"  cd {fresh.repo}", "  jetpack run --plan plan.md"]
    assert list(fresh.out.iterdir()) == []


def test_a_project_in_the_folder_that_it_starts_in_is_found(fresh, cli):
    commit(fresh, {"Makefile": "", "the app/Makefile": "check:\n"})
    fresh.program("make", "test -s Makefile")
    os.chdir("the app")
    found = cli("init", "--json").json
    assert (found["verify"], found["passes"]) == ("(cd './the app' && make check)", True)


def test_the_tests_come_first_and_then_what_passes_and_the_rest_is_named(fresh, cli):
    (fresh.bin / "make").unlink()
    recipes = {
        "lint": "! grep -r TODO lib",
        "typecheck": "echo 'add.sh: 3 errors'; exit 1",
        "style": "sh -c 'date >> lib/add.sh'",
        "check-style": "test $$(wc -l < lib/add.sh) = 1",
        "verify": 'touch "$$OUT/deployed"; git push',
        "test": "cmp /dev/null /dev/null",
    }
    commit(fresh, {"Makefile": "".join(f"{name}:\n\t{line}\n" for name, line in recipes.items())})
    found = cli("init", "--json").json
    assert found["verify"] == "make test && make lint && make check-style"
    assert {it["command"]: it["why"] for it in found["leftOut"]} == {
        "make verify": "it may deploy or publish, with `git push`",
        "make typecheck": "it exited with status 2 on HEAD",
        "make style": "it rewrites files",
    }
    assert ("| add.sh: 3 errors" in str(found["warnings"]), list(fresh.out.iterdir())) == (True, [])
    assert (found["passes"], found["noticesBrokenSource"]) == (True, False)


@pytest.mark.long
def test_tests_that_fail_are_kept_unless_the_way_of_ci_passes(fresh, cli):
    fresh.program("go", '[ "$1" != test ] || [ "$MODE" = ci ]')
    fresh.program("gofmt", "true")
    commit(fresh, {"go.mod": "", "Makefile": ""})
    found = cli("init", "--dry-run", "--json").json
    assert (found["verify"].partition(" && ")[0], found["passes"]) == ("go test ./...", False)
    commit(fresh, {".gitlab-ci.yml": "unit: {script: MODE=ci go test ./...}"})
    assert cli("init", "--json").json["verify"].startswith("MODE=ci go test ./... && go vet")


def test_a_hook_that_looks_at_staged_files_checks_all_and_leaves_git_alone(fresh, cli):
    hook = fresh.repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\n# It's a guard.\n! git diff --cached | grep -q NOPE\n"), hook.chmod(0o755)
    verify = cli("init", "--json").json["verify"]
    (fresh.repo / "new.txt").write_text("fine")
    assert subprocess.run(verify, shell=True, env=fresh.env).returncode == 0
    (fresh.repo / "new.txt").write_text("NOPE")
    assert subprocess.run(verify, shell=True, env=fresh.env).returncode == 1
    assert fresh.git("diff", "--cached") == ""


@pytest.mark.parametrize("sandbox", ["off", pytest.param("", marks=pytest.mark.long)])
def test_submodules_are_filled_from_the_users_copies(fresh, sandbox):
    fresh.sh("""
        git config --global user.name t; git config --global user.email t@example.com
        git config --global protocol.file.allow always
        git init -q "$OUT/inner"; cp lib/add.sh "$OUT/inner"; git init -q "$OUT/outer"
        (cd "$OUT/inner"; git add .; git commit -qm Add)
        (cd "$OUT/outer"; git submodule -q add "$OUT/inner"; git commit -qm In)
        git submodule -q add "$OUT/outer" libs/outer; git submodule -q update --init --recursive
        sed -i.bak s,lib/,libs/outer/inner/, tests/add.sh; rm -rf tests/*.bak "$OUT/inner" "$OUT/outer"
        git commit -qam Out""")
    found = json.loads(fresh.sh("jetpack init --json 2> /dev/null", JETPACK_SANDBOX=sandbox))
    assert (found["setup"], found["passes"]) == ("git submodule update --init --recursive", True)


def test_with_no_check_nothing_is_written(fresh, cli):
    commit(fresh, {"Makefile": "test:\n\tnpm publish\n"})
    said = cli("init", code=1).err
    assert ("Left out `make test`" in said, "--verify ''" in said) == (True, True)
    assert not (fresh.repo / "jetpack.toml").exists()


@pytest.mark.parametrize("recipe", [f"{CHECK}\nlint:\n\tsh -n lib/add.sh", "sh lib/add.sh"])
def test_source_that_a_recipe_names_is_broken_too(fresh, cli, recipe):
    commit(fresh, {"Makefile": f"test:\n\t{recipe}\n"})
    assert cli("init", "--verify", "make test lint", "--json").json["noticesBrokenSource"]


def test_a_check_of_an_installed_copy_is_found_out_though_it_is_a_script_in_the_repository(fresh, cli):
    shutil.copytree(fresh.repo / "lib", fresh.out / "lib")
    commit(fresh, {"ci.sh": 'here=$PWD; cd "$OUT"; sh "$here/tests/add.sh"\n'})
    found = cli("init", "--verify", "sh ./ci.sh", "--json").json
    assert (found["passes"], found["noticesBrokenSource"]) == (True, False)
    assert "still passes with broken source (lib/add.sh)" in found["warnings"][-1]


def test_a_setup_that_fails_on_broken_source_says_nothing_of_the_check(fresh, cli):
    found = cli("init", "--setup", CHECK, "--verify", "true", "--json").json
    assert (found["passes"], found["noticesBrokenSource"]) == (True, None)


def test_a_check_that_only_builds_is_named(fresh, cli):
    fresh.git("rm", "-rq", "tests"), commit(fresh, {})
    found = cli("init", "--verify", "sh lib/*", "--json").json
    assert (found["noticesBrokenSource"], "no tests were found" in found["warnings"][-1]) == (True, True)


def test_a_failing_check_is_shown_safely_and_written_as_it_was_typed(fresh, cli):
    (fresh.repo / "new.sh").touch(), (fresh.repo / "new.md").touch(), (fresh.repo / "jetpack.toml").touch()
    verify = "printf 'it\\007s \"é\"' # \x1b[2J\n. ./new.sh"
    outcome = cli("init", "--setup", "true", "--verify", verify, "--preset", "codex", "--force")
    assert settings(fresh) == {"worktrees": True, "preset": "codex", "setup": "true", "verify": verify}
    for expected in ('| it\\x07s "é"', "uncommitted: new.sh. Commit", "codex is not on your PATH"):
        assert expected in outcome.err
    assert "\x1b" not in outcome.err


def test_an_existing_file_is_refused_before_anything_runs(fresh, cli):
    (mine := fresh.out / "mine").write_text("mine"), (fresh.repo / "jetpack.toml").symlink_to(mine)
    assert cli("init", "--verify", 'touch "$OUT/ran"', "--json", code=1).json["error"]["code"] == "exists"
    assert tomllib.loads(cli("init", "--verify", "", "--dry-run").out) == {"run": {"worktrees": True}}
    assert (list(fresh.out.iterdir()), (fresh.repo / "jetpack.toml").read_text()) == ([mine], "mine")
    assert "would land unchecked" in cli("init", "--verify", "", "--force").err
    assert (settings(fresh), mine.read_text()) == ({"worktrees": True}, "mine")


def test_a_check_that_hangs_is_stopped(fresh, cli):
    found = cli("init", "--verify", "tail -f /dev/null", "--timeout", "0.1s", "--json").json
    assert (found["passes"], "give --timeout" in found["warnings"][-1]) == (False, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(fresh, number):
    setup, verify = 'tail -f /dev/null & echo $! > "$OUT/service"', 'echo $$ > "$OUT/check"; exec tail -f /dev/null'
    command = ["jetpack", "init", "--setup", setup, "--verify", verify]
    process = subprocess.Popen(command, env=fresh.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    started = fresh.written("service"), fresh.written("check")
    process.send_signal(number)
    assert "Nothing was written" in fresh.finish(process, 130)
    for pid in started:
        fresh.wait_until_dead(pid)
    assert not (fresh.repo / "jetpack.toml").exists()


@pytest.mark.parametrize("has_git", [False, True])
def test_it_needs_a_commit(cli, tmp_path, has_git):
    if has_git:
        subprocess.run(["git", "init", "-q"], check=True)
    error = json.loads(cli("init", "--json", code=1).out)["error"]
    assert ("git commit" in error["message"], (tmp_path / "jetpack.toml").exists()) == (True, False)
