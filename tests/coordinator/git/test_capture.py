import pytest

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
        'touch "$(git rev-parse --git-path "$(git symbolic-ref HEAD).lock")"',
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


def test_commits_that_the_job_switched_away_from_are_kept_and_named(project, work):
    saved = work("touch a; git add a; git commit -qm a; git checkout -q --detach main; touch b")
    [(kind, branch)] = flagged(saved)
    assert (kind, project.files(branch), changes(project, saved)) == ("left_out", ["a", "shared.txt"], ["A b"])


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


def test_files_that_a_job_hid_by_going_sparse_are_not_deleted(project, work):
    project.commit({"near/a": "1\n", "far/b": "2\n"})
    assert changes(project, work("git sparse-checkout set near; test ! -e far; rm near/a")) == ["D near/a"]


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
