import pytest

MARKED = "<" * 7 + " ours\na\n=======\nb\n" + ">" * 7 + " theirs\n"
TWO_TESTS = "def test_one(): ...\ndef test_two(): ...\n"


def named(saved, kind):
    return sorted(path for it in saved.flags if it.kind == kind for path in it.detail.partition(": ")[0].split(", "))


def test_a_merge_that_was_left_in_conflict_is_marked(project, work):
    project.sh("git checkout -qb other; echo x > shared.txt; git commit -qam x; git checkout -q main")
    project.commit({"shared.txt": "y\n"})
    assert work("! git merge other").marked == ["shared.txt"]


def test_markers_that_were_there_and_underlined_headings_are_not_conflicts(project, work):
    project.commit({"guide": MARKED})
    saved = work("echo more >> guide; printf 'Heading\\n=======\\n' > page")
    assert (project.files(saved.commit.id), saved.marked) == (["guide", "page", "shared.txt"], [])


def test_markers_are_found_in_a_file_that_is_marked_as_not_for_diffs(project, work):
    project.commit({".gitattributes": "*.lock -diff\n"})
    assert work(f"echo '{MARKED}' > deps.lock").marked == ["deps.lock"]


def test_new_secrets_are_left_out_and_kept_aside_and_their_lookalikes_land(project, work):
    project.commit({"ci.env": "A=1\n"})
    saved = work("""
        mkdir app; touch .env app/.env.local id_rsa .env.example id_rsa.pub; echo B=2 >> ci.env
        echo 'BEGIN PRIVATE KEY' > server.pem; echo 'BEGIN CERTIFICATE' > public.pem
        echo '_authToken=made-up' > .npmrc; echo '_authToken=${TOKEN}' > app/.npmrc""")
    secrets = [".env", ".npmrc", "app/.env.local", "id_rsa", "server.pem"]
    landing = [".env.example", "app/.npmrc", "ci.env", "id_rsa.pub", "public.pem"]
    assert project.git("diff", "--name-only", "main", "jetpack-attempt/one").split() == landing
    assert named(saved, "left_out") == secrets
    assert set(secrets) < set(project.files("refs/jetpack/unscreened/one"))


def test_links_out_of_the_tree_are_left_out(project, work):
    saved = work('mkdir d; ln -s "$OUT" absolute; ln -s ../../x d/climbs; ln -s ../shared.txt d/stays')
    assert project.files(saved.commit.id) == ["d/stays", "shared.txt"]
    assert named(saved, "left_out") == ["absolute", "d/climbs"]


def test_a_change_that_is_all_left_out_is_no_change(project, work):
    assert (work("touch .env").commit, project.attempt_branches()) == (None, [])


def test_ticks_in_a_loaded_plan_are_left_out_and_its_other_edits_are_not(project, work):
    project.commit(dict.fromkeys(["plan.md", "other.md"], "- [x] a\n- [ ] b\n"))
    saved = work("printf -- '- [x] a\\n- [x] b\\nA note\\n' | tee plan.md other.md", plans=["plan.md"])
    assert project.git("show", f"{saved.commit.id}:plan.md") == "- [x] a\n- [ ] b\nA note"
    assert project.git("show", f"{saved.commit.id}:other.md") == "- [x] a\n- [x] b\nA note"
    assert named(saved, "left_out") == ["plan.md"]


@pytest.mark.parametrize(
    ("verify", "of_the_check", "others"),
    [
        ("sh ./ci/gate.sh && true", {"ci/gate.sh": "old"}, {"gate.sh": "old", "Makefile": "old"}),
        ("make test", {"Makefile": "old"}, {"code.c": "old"}),
        (
            "python -m pytest",
            {"a/conftest.py": "old", "a/pyproject.toml": "[tool.pytest.ini_options]\naddopts = 'old'\n"},
            {"pyproject.toml": "[tool.pytest.ini_options]\n[project]\nname = 'old'\n"},
        ),
        (
            "npm test",
            {"a/package.json": '{"version": "1", "scripts": {"test": "old"}}'},
            {"package.json": '{"version": "old", "scripts": {"test": "jest"}}'},
        ),
    ],
)
def test_an_edit_to_what_the_check_runs_lands_and_is_flagged(project, work, verify, of_the_check, others):
    project.commit(files := of_the_check | others)
    saved = work("for f in $(git grep -l old); do sed s/old/new/ $f > next; mv next $f; done", verify=verify)
    assert named(saved, "check_changed") == list(of_the_check)
    assert project.git("diff", "--name-only", "main", saved.commit.id).split() == sorted(files)


@pytest.mark.parametrize(
    ("job", "flagged"),
    [
        ("rm tests/test_a.py", ["tests/test_a.py"]),
        ("echo 'def test_one(): ...' > tests/test_a.py", ["tests/test_a.py"]),
        ("echo > web.js", ["web.js"]),
        ("mv tests/test_a.py tests/test_b.py", []),
        ("echo 'def test_one(): ...' > tests/test_a.py; echo 'def test_two(): ...' > tests/test_b.py", []),
    ],
)
def test_fewer_tests_are_flagged_and_moved_ones_are_not(project, work, job, flagged):
    project.commit({"tests/test_a.py": TWO_TESTS, "web.js": "it('works', () => {})\n"})
    assert named(work(job), "tests_removed") == flagged
