from coordinator.checkouts import checks


def chain(project, length, **values):
    ids = []
    for _ in range(length):
        ids += project.add("task", dependencies=ids[-1:], **values)
    return ids


def test_a_check_has_the_commit_that_lands_and_of_earlier_checks_only_what_setup_made(project, land):
    project.commit({".gitignore": "*.made\nvendor/\n"})
    chain(project, 3)
    setup = "mkdir -p vendor; echo >> vendor/runs; echo >> runs.made"
    verify = """echo $(git rev-parse HEAD; wc -l < vendor/runs; wc -l < runs.made; cat shared.txt; ls) >> "$OUT/seen"
        touch litter litter.made; echo spoiled > shared.txt"""
    land("touch $T job.made; [ $T != 3 ] || rm 1", "--no-base-check", setup=setup, verify=verify)
    first, second, third = project.git("rev-list", "--reverse", "main..jetpack/work").split()
    assert project.written("seen").splitlines() == [
        f"{first} 1 1 begun 1 runs.made shared.txt vendor",
        f"{second} 2 2 begun 1 2 runs.made shared.txt vendor",
        f"{third} 3 1 begun 2 3 runs.made shared.txt vendor",
    ]


def test_a_setup_that_cannot_run_twice_gets_a_fresh_checkout(project, land):
    project.commit({".gitignore": "build/\n"})
    ids = chain(project, 2, max_attempts=1)
    land("touch $T", "--no-base-check", setup="mkdir build && touch build/out", verify="test -e build/out")
    assert [project.flags(id) for id in ids] == [[], []]


def test_a_setup_finds_the_users_checkout_and_its_service_lasts_as_long_as_its_own(project, land):
    project.commit({".gitignore": "*.local\n"}), project.write({"site.local": ""})
    project.add("one", max_attempts=1)
    setup = """cp "$JETPACK_CHECKOUT/site.local" . || exit
        sleep 200 & echo $! | tee pid.local >> "$OUT/pids" """
    alive = "test -e site.local && ps -o stat= -p $(cat pid.local) | grep -v Z"
    land(alive, "--no-base-check", setup=setup, verify=alive)
    of_job, of_check = project.written("pids").split()
    project.wait_until_dead(of_job), project.wait_until_dead(of_check)


def test_workers_go_on_during_a_check_and_all_that_run_at_once_have_their_own_slot(project, land):
    project.add(*["task"] * 3)
    project.program("meet", 'echo $JETPACK_SLOT > "$OUT/$1"; until [ $(ls "$OUT" | wc -l) = 3 ]; do sleep 0.05; done')
    verify = "case $JETPACK_TASK_ID in *1) meet check;; esac"
    land("[ $T = 1 ] || meet job$T", "-n 2 --timeout 60s --attempts 1", verify=verify)
    assert len({int(project.written(name)) for name in ("check", "job2", "job3")}) == 3


def test_a_check_may_be_about_one_task_and_is_then_not_run_on_the_base(project, land):
    ids = project.add(*["task"] * 3, max_attempts=1)
    verify = 'echo "[$JETPACK_TASK_ID]" >> "$OUT/checked"; test -s "$JETPACK_TASK_ID"'
    land('[ $T = 2 ] || echo done > "$JETPACK_TASK_ID"', "-n 3", code=5, verify=verify)
    assert project.files() == [ids[0], ids[2], "shared.txt"]
    assert set(project.written("checked").split()) == {f"[{id}]" for id in ids}


def test_a_flaky_check_runs_again_and_the_job_does_not(project, land):
    [id] = project.add("one", max_attempts=1)
    land('touch new; echo ran >> "$OUT/ran"', "--no-base-check", verify='! mkdir "$OUT/once"')
    assert (project.written("ran"), [flag.partition(":")[0] for flag in project.flags(id)]) == ("ran", ["flaky"])


def test_a_plan_may_mend_a_base_that_fails(project, land):
    chain(project, 2, max_attempts=1)
    job = 'until [ -e "$OUT/base" ]; do sleep 0.05; done; touch mended $T'
    land(job, verify='test -e mended || { touch "$OUT/base"; false; }')
    assert project.files() == ["1", "2", "mended", "shared.txt"]


def test_a_hung_check_is_stopped_once_one_has_passed(project, land, monkeypatch):
    monkeypatch.setattr(checks, "TIMES_USUAL", 0), monkeypatch.setattr(checks, "LEAST_SECONDS", 1)
    _, hangs = chain(project, 2, max_attempts=1)
    land("touch $T", "--no-base-check", code=5, verify="test ! -e 2 || sleep 200")
    assert ("timed out after 2 s" in project.attempts(hangs)[0].detail, project.files()) == (True, ["1", "shared.txt"])


def test_what_the_setup_installed_for_a_refused_change_does_not_help_the_next(project, land):
    project.commit({".gitignore": "vendor\n", "wanted": ""})
    project.add("declares it, and fails", "uses it undeclared", max_attempts=1)
    setup = "mkdir -p vendor; for name in $(cat wanted); do touch vendor/$name; done"
    job = "if [ $T = 1 ]; then echo tool > wanted; touch bad; else touch uses; fi"
    land(job, "--no-base-check", code=5, setup=setup, verify="test ! -e bad && test -e vendor/tool")
    assert project.tasks.list("completed") == []
