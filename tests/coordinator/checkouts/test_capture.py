import pytest

from coordinator.checkouts.job_checkout import CheckoutRemoved
from coordinator.checkouts.snapshots import CannotCapture
from coordinator.git.commits import JOB_COMMIT

LINES = "".join(f"{number}\n" for number in range(1, 10))
FILL = "git -c protocol.file.allow=always submodule -q update --init"


def changes(project, saved):
    return project.git("diff", "--name-status", "--no-renames", "main", saved.commit.id).replace("\t", " ").splitlines()


def flagged(saved):
    return [(flag.kind, flag.detail.partition(": ")[0]) for flag in saved.flags]


@pytest.mark.parametrize(
    "damage",
    [
        'touch "$(git rev-parse --git-path index.lock)"',
        'git commit -qam edit; touch "$(git rev-parse --git-path "$(git symbolic-ref HEAD).lock")"',
        'echo rubbish > "$(git rev-parse --git-path config)"',
        "git reflog expire --expire=now --all; git gc -q --prune=now",
        'echo rubbish > "$(git rev-parse --git-path index)"',
        'rm -r "$(git rev-parse --git-dir)"',
        "rm .git; git init -q",
        "git checkout -q --orphan elsewhere",
        "git update-index --assume-unchanged shared.txt",
    ],
)
def test_the_files_are_saved_whatever_the_job_did_to_its_git(project, work, damage):
    saved = work(f"echo new > new; echo edit >> shared.txt; {damage}")
    assert changes(project, saved) == ["A new", "M shared.txt"]
    assert project.git("rev-parse", "jetpack-attempt/one") == saved.commit.id


def test_deletions_modes_links_odd_names_and_a_folder_in_place_of_a_file_are_saved(project, work):
    project.commit({"gone": "1", "tool": "2", "grows": "3"})
    job = "rm gone grows; chmod +x tool; ln -s tool link; mkdir grows; touch grows/up -- '-é \"\n'"
    saved = work(job, setup="touch made")
    assert project.files(saved.commit.id) == ['-é "\n', "grows/up", "link", "shared.txt", "tool"]
    modes = project.git("ls-tree", saved.commit.id, "link", "tool").split()[::4]
    assert modes == ["120000", "100755"]


def test_the_jobs_commits_become_one_that_keeps_their_subjects(project, work):
    saved = work('for name in a b; do touch $name; git add $name; git commit -qm "Add $name"; done; touch c')
    assert project.git("rev-list", f"main..{saved.commit.id}") == saved.commit.id
    assert (saved.commit.trailers(JOB_COMMIT), changes(project, saved)) == (["Add a", "Add b"], ["A a", "A b", "A c"])


@pytest.mark.parametrize("first", ["true", "git refs migrate --ref-format=reftable"])
def test_all_that_a_job_leaves_in_its_stash_is_kept_and_named(project, work, first):
    if first != "true":
        project.needs_git(2, 48, "moving refs to reftable")
    saved = work(f"{first}; for text in older newer; do echo $text > shared.txt; git stash -q; done; touch work")
    [flag] = saved.flags
    assert sorted(project.git("show", f"{branch}:shared.txt") for branch in flag.paths) == ["newer", "older"]
    assert (changes(project, saved), project.git("stash", "list")) == (["A work"], "")


@pytest.mark.parametrize("first", ["true", "git checkout -q --detach", "git checkout -q main"])
def test_the_commits_of_a_job_that_removes_its_checkout_are_kept(project, work, first):
    with pytest.raises(CheckoutRemoved, match="Its commits are on") as raised:
        work(f'{first}; echo hours > work; git add work; git commit -qm work; rm -rf "$PWD"')
    assert project.git("show", f"{str(raised.value).split()[-1]}:work") == "hours"


@pytest.mark.parametrize("branch", ["-b side", "jetpack/work", "--detach"])
def test_commits_that_the_job_left_elsewhere_are_kept_and_named(project, work, branch):
    saved = work(f"git checkout -q {branch}; touch a; git add a; git commit -qm a; git checkout -q -; touch b")
    [(_, kept)] = flagged(saved)
    assert (project.files(kept), changes(project, saved)) == (["a", "shared.txt"], ["A b"])


def test_commits_that_the_job_amended_rebased_or_fetched_are_not_named(project, work):
    job = """git checkout -q --detach; git checkout -q -B side
        touch a; git add a; git commit -qm a; git commit -q --amend -m again
        touch b; git add b; git commit -qm b; git rebase -qf --committer-date-is-author-date main
        git -C "$JETPACK_CHECKOUT" commit -q --allow-empty -m Mine
        git fetch -q "$JETPACK_CHECKOUT" main:refs/remotes/user/main"""
    assert work(job).flags == []


def test_the_users_garbage_collection_during_a_job_loses_nothing(project, work):
    saved = work('touch work; git -C "$JETPACK_CHECKOUT" gc -q --prune=now', setup="echo made > by-setup")
    assert (changes(project, saved), project.git("for-each-ref", "refs/jetpack/held")) == (["A work"], "")


def test_a_name_that_git_refuses_is_put_to_a_person_and_stops_no_other_task(project, land, tmp_path):
    refused, other = project.add("one", "two")
    land("touch work$T; [ $T = 2 ] || { mkdir .GIT; touch .GIT/file; }", code=5)
    assert "invalid path" in project.attempts(refused)[0].detail
    assert (len(list(tmp_path.glob(".local/**/work1"))), project.tasks.get(other).status) == (1, "completed")


@pytest.mark.parametrize("file", [".gitattributes", ".git/info/attributes"])
def test_a_file_that_git_would_normalise_is_no_part_of_the_change(project, work, file):
    project.commit({"dos": "a\r\n"})
    project.write({file: "* text\n"})
    project.sh("if [ -e .gitattributes ]; then git add .gitattributes; git commit -qm Attributes; fi")
    assert changes(project, work("touch dos work")) == ["A work"]


def test_a_submodule_that_became_plain_files_is_saved_as_files(project, work):
    project.sh("""mkdir old; touch old/a
        for name in old lib; do git config -f .gitmodules submodule.$name.path $name; done
        git add .; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm Submodules""")
    saved = work("git config -f .gitmodules --remove-section submodule.lib; echo code > lib/a; echo more > old/b")
    assert changes(project, saved) == ["M .gitmodules", "D lib", "A lib/a", "A old/b"]


@pytest.mark.parametrize("move", ["git mv", "mv"])
@pytest.mark.parametrize(
    ("files", "then"),
    [
        ({"app/.env": "A=1", "app/code": "code"}, "true"),
        ({"app/.env": "A=1"}, "true"),
        ({"app/.env": "A=1", "app/code": "code"}, "echo edit >> web/code"),
        ({"app/.env": "A=1", "app/code": "code"}, "echo B=2 >> web/.env"),
        ({"app/dist/.keep": "", "app/a/__init__.py": "", "app/b/__init__.py": ""}, "true"),
        ({"app/.gitignore": "*.bin", "app/deep/model.bin": "1"}, "true"),
    ],
)
def test_a_tracked_file_that_a_rule_ignores_moves_with_its_folder(project, work, move, files, then):
    project.write(files)
    project.git("add", "-f", "app")
    project.commit({".gitignore": ".env\ndist/\n"})
    saved = work(f"{move} app web; {then}; mkdir web/new; echo made-up > web/new/other.env")
    moved = sorted(path.replace("app/", "web/") for path in files)
    assert project.files(saved.commit.id) == [".gitignore", "shared.txt", *moved]


def test_an_ignored_copy_of_a_deleted_file_is_not_taken_for_its_move(project, work):
    project.commit({"old/.env": "A=1\n", "old/code.py": "code"})
    project.commit({".gitignore": ".env\nbuild/\n"})
    job = "mkdir build new; cp old/code.py build; echo other > new/.env; rm -r old"
    assert changes(project, work(job, setup="cp old/.env .env")) == ["D old/.env", "D old/code.py"]


@pytest.mark.parametrize(("setup", "then"), [("echo made-up > .env", "true"), (None, 'ln -s "$OUT/private" .env')])
def test_the_users_own_file_is_not_taken_for_one_that_moved_there(project, work, setup, then):
    project.commit({"old/.env": "A=1\n", "old/code.py": "code", "../out/private": "made-up"})
    project.commit({".gitignore": ".env\n"})
    saved = work(f"mv old/code.py .; rm -r old; {then}", setup=setup)
    assert project.files(saved.commit.id) == [".gitignore", "code.py", "shared.txt"]


# Sets every kind of program that git may start while it reads files, and shows that the job's own git starts them.
SET_PROGRAMS = """
    echo '* filter=spy diff=spy' | tee "$(git rev-parse --git-path info/attributes)" > "$OUT/attributes"
    for key in filter.spy.clean filter.spy.smudge core.fsmonitor diff.spy.textconv diff.external core.pager \
        uploadpack.packObjectsHook core.alternateRefsCommand hook.spy.command; do git config $key spy; done
    for event in post-index-change reference-transaction; do
        cp "$HOME/bin/spy" "$(git rev-parse --git-path hooks)/$event"; git config --add hook.spy.event $event; done
    git status > /dev/null; rm "$OUT/spied"; touch -d 2001-01-01 *"""


@pytest.fixture
def spied(project):
    project.program("spy", 'echo ran >> "$OUT/spied"; [ $# != 0 ] || cat')
    return project.out / "spied"


def test_capture_starts_no_program_that_the_job_has_configured(project, work, spied):
    job = f"echo 1 > shared.txt; git stash -q; echo '* filter=spy' > .gitattributes; touch new; {SET_PROGRAMS}"
    assert (changes(project, work(job)), spied.exists()) == (["A .gitattributes", "A new"], False)


def test_nor_one_in_a_repository_that_the_job_made(project, work, spied):
    job = f"git init -q web; cd web; touch page; git add page; git commit -qm one; {SET_PROGRAMS}"
    assert (changes(project, work(job)), spied.exists()) == (["A web/page"], False)


def test_nor_one_in_a_repository_that_took_the_place_of_a_file_or_of_the_clones_own(project, work, spied):
    job = f"""rm .git shared.txt; git init -q; git init -q shared.txt; touch new; {SET_PROGRAMS}
        cd shared.txt; touch page; git add page; git commit -qm one; {SET_PROGRAMS}"""
    assert (changes(project, work(job)), spied.exists()) == (["A new", "D shared.txt", "A shared.txt/page"], False)


@pytest.mark.parametrize(
    "command", ["sh clean.sh", "sh clean.sh < %f", 'sh "$(git rev-parse --show-toplevel)/clean.sh"']
)
def test_the_users_filter_runs_their_script_and_not_the_jobs(project, work, spied, command):
    project.commit({".gitattributes": "new filter=caps\n", "clean.sh": "tr a-z A-Z\n"})
    project.git("config", "filter.caps.clean", command)
    saved = work("echo spy > clean.sh; echo text > new")
    assert (project.git("show", f"{saved.commit.id}:new"), spied.exists()) == ("TEXT", False)


def test_a_relative_folder_on_the_path_finds_no_program_of_the_jobs(project, work, spied, monkeypatch):
    project.commit({".gitattributes": "new filter=same\n"})
    project.git("config", "filter.same.clean", "git-lfs clean")
    project.program("git-lfs", "cat")
    monkeypatch.setenv("PATH", f"tools:{project.env['PATH']}")
    work('mkdir tools; cp "$HOME/bin/spy" tools/git-lfs; echo text > new')
    assert not spied.exists()


class TestLinks:
    """jetpack can read what a job cannot, so it follows none of a job's links."""

    @pytest.fixture(autouse=True)
    def private(self, project, inside):
        project.sh('git init -q "$OUT/private"; cd "$OUT/private"; echo mine > file; git add .; git commit -qm Mine')

    def test_one_in_place_of_the_checkout(self, work):
        with pytest.raises(CheckoutRemoved):
            work('here=$PWD; cd ..; rm -r "$here"; ln -s "$OUT/private" "$here"')

    def test_one_on_the_way_to_a_file_that_was_added_by_force(self, project, work):
        saved = work('mkdir d; touch d/file new; git add d; rm -r d; ln -s "$OUT/private" d')
        assert changes(project, saved) == ["A new"]

    def test_one_on_the_way_to_where_a_file_seems_to_have_moved(self, project, work):
        project.commit({".gitignore": "build/\n", "old/seen": "", "old/build/link/file": "theirs\n"})
        project.sh("git add -f old; git commit -qm Forced")
        saved = work('mv old new; rm -r new/build/link; ln -s "$OUT/private" new/build/link')
        assert "new/build/link/file" not in project.files(saved.commit.id)

    @pytest.mark.parametrize("path", ["link", "$OUT/private"])
    def test_a_submodule_that_is_declared_elsewhere(self, project, work, path):
        saved = work(f'ln -s "$OUT/private" link; git config -f .gitmodules submodule.s.path "{path}"')
        assert changes(project, saved) == ["A .gitmodules"]

    def test_a_pipe_in_place_of_what_is_read_holds_nothing_up(self, project, work):
        job = 'touch new; cd "$(git rev-parse --git-dir)"; rm index packed-refs; mkfifo index packed-refs'
        assert changes(project, work(f"mkfifo .gitmodules; {job}")) == ["A new"]


def test_the_users_own_filter_is_used_both_ways(project, work):
    project.sh("git config filter.caps.clean 'tr A-Z a-z'; git config filter.caps.smudge 'tr a-z A-Z'")
    project.commit({".gitattributes": "*.txt filter=caps\n"})
    saved = work("grep BEGUN shared.txt; git diff --exit-code; echo MORE >> shared.txt")
    assert project.git("show", f"{saved.commit.id}:shared.txt") == "begun\nmore"


def test_what_setup_made_or_edited_is_in_no_history_though_the_job_committed_it(project, work):
    saved = work("touch new; git add -A; git commit -qm all", setup="echo key > site.ini; echo local >> shared.txt")
    assert (changes(project, saved), saved.flags) == (["A new"], [])
    assert "site.ini" not in project.git("rev-list", "--objects", "--branches")


def test_an_edit_to_a_file_that_setup_made_is_left_out_and_kept_aside(project, work):
    saved = work("echo edit >> site.ini; touch new", setup="echo key > site.ini")
    assert (changes(project, saved), flagged(saved)) == (["A new"], [("left_out", "site.ini")])
    assert project.git("show", "refs/jetpack/unscreened/one:site.ini") == "key\nedit"


def test_of_a_file_that_both_changed_only_the_jobs_lines_are_taken(project, work):
    project.commit({"lock": LINES})
    saved = work("echo job >> lock", setup="{ echo setup; cat lock; } > new; mv new lock")
    assert (project.git("show", f"{saved.commit.id}:lock"), saved.flags) == (LINES + "job", [])


def test_a_file_whose_two_changes_cannot_be_told_apart_is_taken_whole(project, work):
    saved = work("echo job >> shared.txt", setup="echo setup >> shared.txt")
    assert project.git("show", f"{saved.commit.id}:shared.txt").split() == ["begun", "setup", "job"]
    assert flagged(saved) == [("setup_changes_included", "shared.txt")]


def test_each_file_that_both_changed_is_judged_by_itself(project, work):
    project.commit({"lock": LINES})
    saved = work("echo job | tee -a lock shared.txt", setup="sed -i 1isetup lock; echo setup >> shared.txt")
    assert project.git("show", f"{saved.commit.id}:lock") == LINES + "job"
    assert flagged(saved) == [("setup_changes_included", "shared.txt")]


def test_an_ignored_file_is_saved_only_if_the_job_made_it_and_added_it_by_force(project, work):
    project.commit({".gitignore": "*.gen\n"})
    saved = work("touch forced.gen plain.gen; git add -f forced.gen setup.gen", setup="touch setup.gen")
    assert (changes(project, saved), flagged(saved)) == (["A forced.gen"], [("left_out", "setup.gen")])


def test_setups_ignored_files_stay_out_when_the_job_stops_ignoring_them(project, work):
    project.commit({".gitignore": "build/\n"})
    assert changes(project, work("rm .gitignore", setup="mkdir build; touch build/key")) == ["D .gitignore"]


def test_a_users_sparse_checkout_hides_nothing_from_the_job_and_stays_sparse(project, work):
    project.commit({"near/a": "1\n", "far/b": "2\n"})
    project.git("sparse-checkout", "set", "near")
    assert changes(project, work("grep 2 far/b; echo 3 >> far/b; touch far/c")) == ["M far/b", "A far/c"]
    assert (project.git("sparse-checkout", "list"), (project.repo / "far").exists()) == ("near", False)


@pytest.mark.parametrize("option", ["--no-sparse-index", "--sparse-index"])
def test_files_that_a_job_hid_by_going_sparse_are_not_deleted(project, work, option):
    project.commit({"near/a": "1\n", "far/b": "2\n"})
    assert changes(project, work(f"git sparse-checkout set {option} near; test ! -e far; rm near/a")) == ["D near/a"]


def test_a_repository_that_the_job_made_and_staged_is_saved_as_files(project, work):
    saved = work("git init -q web; cd web; touch page; git add page; git commit -qm one; cd ..; git add -A")
    assert changes(project, saved) == ["A web/page"]


def test_a_repository_that_the_job_made_in_a_tracked_folder_is_saved_as_files(project, work):
    project.commit({"web/old": "1"})
    saved = work("cd web; git init -q; touch page; git add -A; git commit -qm one")
    assert changes(project, saved) == ["A web/page"]


class TestSubmodules:
    @pytest.fixture(autouse=True)
    def library(self, project, inside):
        project.sh("""
            git init -q "$OUT/library"; (cd "$OUT/library"
                for n in 1 2; do echo $n > code; git add code; git commit -qm $n; done)
            git -c protocol.file.allow=always submodule -q add "$OUT/library" library; git commit -qm Library""")

    @pytest.mark.parametrize("job", ["test ! -e library/code", FILL])
    def test_one_that_is_empty_or_only_filled_is_no_change(self, project, work, job):
        assert changes(project, work(f"{job}; touch new")) == ["A new"]

    def test_one_may_move_to_a_commit_that_its_remote_has(self, project, work):
        saved = work("git -C library checkout -q HEAD^", setup=FILL)
        assert project.git("rev-parse", f"{saved.commit.id}:library") == project.sh("git -C library rev-parse HEAD^")

    def test_capture_starts_no_program_that_the_job_has_configured_in_one(self, project, work, spied):
        saved = work(f"{FILL}; touch new; cd library; git checkout -q HEAD^; {SET_PROGRAMS}")
        assert (changes(project, saved), spied.exists()) == (["M library", "A new"], False)

    def test_nor_in_one_inside_it(self, project, work, spied):
        project.sh("""git clone -q "$OUT/library" "$OUT/inner"; cd "$OUT/library"
            git -c protocol.file.allow=always submodule -q add "$OUT/inner" inner; git commit -qm Inner""")
        project.sh("git -C library pull -q; git commit -qam Newer")
        saved = work(f"{FILL} --recursive; touch new; cd library/inner; {SET_PROGRAMS}")
        assert (changes(project, saved), spied.exists()) == (["A new"], False)

    def test_setups_edit_inside_one_is_not_the_jobs(self, project, work):
        assert changes(project, work("touch new", setup=f"{FILL}; echo patch >> library/code")) == ["A new"]

    @pytest.mark.parametrize(
        "job",
        [
            "touch library/new",
            f"{FILL}; echo 3 > library/code",
            f"{FILL}; echo 3 > library/code; git -C library commit -qam 3",
        ],
    )
    def test_a_change_that_no_remote_has_is_refused(self, work, job):
        with pytest.raises(CannotCapture, match="submodule library"):
            work(job)

    def test_the_users_git_starts_no_program_of_the_jobs_in_the_folder_that_is_kept(self, project, land, spied):
        project.add("one")
        land(f"touch library/new; {SET_PROGRAMS}", code=5)
        [kept] = project.repo.parent.glob(".local/state/jetpack/**/library/new")
        project.sh("git status", kept.parents[1])
        assert not spied.exists()

    def test_the_task_then_asks_and_its_files_outlive_the_next_attempt(self, project, land, tmp_path):
        [id] = project.add("one")
        land("echo hours > library/new", code=5)
        [attempt] = project.attempts(id)
        [kept] = tmp_path.glob(".local/state/jetpack/**/library/new")
        assert (attempt.outcome, str(kept.parents[1]) in attempt.detail) == ("asked", True)
        project.tasks.retry(id, "leave the library alone")
        land("touch other")
        assert [it.read_text() for it in tmp_path.glob(".local/state/jetpack/**/library/new")] == ["hours\n"]


def test_source_that_git_ignores_is_kept_and_named_but_what_was_built_is_not(project, work):
    project.commit({".gitignore": "lib/\ndist/\ngen/\nold/\n*.log\nlocal.py\n"})
    written = "mkdir -p src/lib/__pycache__ dist gen; touch src/lib/a.py src/lib/__pycache__/b.py local.py run.log new"
    built = "touch dist/c.js old/d.py; ln -s / src/lib/root; for n in $(seq 101); do touch gen/$n.js; done"
    saved = work(f"{written}; {built}", setup="mkdir old; touch old/e.py")
    assert (changes(project, saved), flagged(saved)) == (["A new"], [("left_out", "local.py, src/lib/a.py")])
    assert {"local.py", "src/lib/a.py", "new"} < set(project.files("refs/jetpack/unscreened/one"))
