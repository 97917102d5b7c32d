"""Tasks that start on top of changes that have not landed, in real runs."""

import pytest

from datalayer import Blocked
from datalayer.errors import Outdated
from datalayer.model.terms import make_terms
from tests.coordinator.runner.queue.test_driver import wait_until
from tests.support.changes import land_change, propose_change

RUN = make_terms("worker-1", gated=True)


def chain(project, length, **values):
    ids = []
    for _ in range(length):
        ids += project.add("task", dependencies=ids[-1:], **values)
    return ids


def history(project):
    return project.git("log", "--reverse", "--format=", "--name-only", "main..jetpack/work").split()


def has(name):
    return wait_until(f'[ -e "$OUT/{name}" ]')


def test_a_chain_goes_on_while_its_checks_run_but_no_further_than_allowed(project, land):
    ids = chain(project, 4)
    job = (
        'echo $(ls [0-9]) > "$OUT/saw$T"; git -C "$JETPACK_CHECKOUT" ls-tree jetpack/work 1 > "$OUT/landed$T"; touch $T'
    )
    land(job, "--ahead 2 --no-base-check", verify=has("landed3"))
    assert [project.written(f"saw{number}") for number in "234"] == ["1", "1 2", "1 2 3"]
    assert [bool((project.out / f"landed{number}").read_text()) for number in "34"] == [False, True]
    assert history(project) == ["1", "2", "3", "4"]
    assert [len(project.attempts(id)) for id in ids] == [1, 1, 1, 1]


@pytest.mark.parametrize("second", ["true", wait_until("[ $N = 2 ]"), "[ $N = 2 ]"], ids=["done", "working", "failed"])
def test_later_work_is_kept_and_goes_on_from_the_mended_change_at_no_cost(project, land, second):
    first, later = chain(project, 2, max_attempts=2)
    job = f"""echo >> "$OUT/runs$T"; N=$(wc -l < "$OUT/runs$T")
        if [ $T = 1 ]; then echo version $N > first; exit; fi
        cat first >> second; touch "$OUT/begun"; {second}"""
    has_ended = wait_until(f'grep -q "{later}.* \\(ends as\\|waits for\\)" "$JETPACK_CHECKOUT"/.jetpack/logs/run-*')
    verify = f"{has('begun') if 'until' in second else has_ended}; grep -q 2 first"
    land(job, "--ahead 1 --keep-work --no-base-check", verify=verify)
    assert project.git("show", "jetpack/work:second").splitlines() == ["version 1", "version 2"]
    assert history(project) == ["first", "second"]
    assert [project.tasks.get(id).attempts for id in (first, later)] == [1, 0]


def test_nothing_starts_on_a_change_that_is_for_a_person(project, land):
    _, later = chain(project, 2)
    land("touch $T", "--ahead 2 --review human", verify="true", code=5)
    assert project.attempts(later) == []


def test_finished_work_waits_without_its_run_if_its_parent_goes_to_a_person(project, land, cli):
    project.commit({"app.sh": "echo 1\n", "tests/app.sh": '[ "$(sh app.sh)" = 1 ]\n'})
    first, later = chain(project, 2)
    job = 'if [ $T = 1 ]; then sed -i s/1/2/ app.sh tests/app.sh; else touch later "$OUT/begun"; fi'
    verify = f"{has('begun')}; sh tests/app.sh"
    land(job, "--ahead 2 --no-base-check", verify=verify, code=5)
    assert f"on top of {first}" in " ".join(cli("why", later).out.split())
    project.jetpack.approve(first)
    land("exit 1", verify=verify)
    assert history(project)[-1] == "later"


def test_only_the_holder_gets_a_task_early_and_its_change_cannot_land_first(jetpack):
    first = jetpack.data.tasks.create("first").id
    later = jetpack.data.tasks.create("later", dependencies=[first]).id
    claim = jetpack.claim(first, "worker-1", gated=True)
    assert jetpack.claim_ahead(RUN, [claim], 2) is None
    parent = propose_change(jetpack, claim)
    assert jetpack.next("other") is None
    assert jetpack.claim_ahead(RUN, [type(claim)(claim.task, "forged", "")], 2) is None
    with pytest.raises(Blocked):
        jetpack.claim(later, "worker-1", gated=True)
    ahead, parents = jetpack.claim_ahead(RUN, [claim], 2)
    assert (ahead.task.id, parents) == (later, [parent])
    change = propose_change(jetpack, ahead, parents=(parent.id,))
    with pytest.raises(Outdated):
        land_change(jetpack, ahead, change)
    land_change(jetpack, claim, parent)
    assert land_change(jetpack, ahead, change).status == "completed"


def test_the_bound_counts_the_changes_under_a_parent_too(jetpack):
    first = jetpack.data.tasks.create("first").id
    second = jetpack.data.tasks.create("second", dependencies=[first]).id
    jetpack.data.tasks.create("third", dependencies=[second])
    held = [jetpack.claim(first, "worker-1", gated=True)]
    parent = propose_change(jetpack, held[0])
    held.append(jetpack.claim_ahead(RUN, held, 1)[0])
    propose_change(jetpack, held[1], parents=(parent.id,))
    assert jetpack.claim_ahead(RUN, held, 1) is None
    assert [change.task for change in jetpack.claim_ahead(RUN, held, 2)[1]] == [first, second]
