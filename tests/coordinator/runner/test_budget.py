"""Sharing a budget: the rules, the accounts, and runs that keep to it."""

import json
import random
from datetime import UTC, datetime

import pytest

from coordinator.runner import shares
from coordinator.runner.bounds import Bounds
from coordinator.runner.budget import Budget, Reviews, Role
from coordinator.runner.shares import Pool, Price
from datalayer.model.records import Usage

# As Claude does, it keeps to a cap that counts from each start, and reports the cost of its whole session.
COSTS = """
costs() {
    cap=$(sed -n '/^--max-budget-usd$/{n;p;}' "$OUT/arguments$$")
    before=$(cat "$OUT/cost-$S" 2>/dev/null || echo 0)
    echo "$cap" >>"$OUT/caps"
    awk "BEGIN { total = $before + $cap; print total < $1 ? total : $1 }" >"$OUT/cost-$S"
    total=$(cat "$OUT/cost-$S")
    [ "$total" = "$1" ] && return
    begin
    echo '{"type": "result", "subtype": "error_max_budget_usd", "is_error": true, "total_cost_usd": '$total'}'
    exit 1
}
printf '%s\\n' "$@" >"$OUT/arguments$$"
"""


@pytest.mark.parametrize("seed", range(40))
def test_what_is_spent_and_promised_never_exceeds_the_budget(seed):
    """Jobs of any size start, spend, ask for more and end, in any order."""
    chance = random.Random(seed)
    budget, seats = chance.choice([1, 50, 1000, 10**7]), chance.randint(1, 8)
    spent, costs, jobs = 0, [], []
    for _ in range(300):
        pool = Pool(budget, spent, sum(job["left"] for job in jobs), seats - len(jobs))
        price = shares.price(costs, min(budget, 300))
        job = chance.choice([None, *jobs])
        if job is None and len(jobs) < seats:
            share = shares.for_new_job(pool, price, chance.choice([0, price.usual // 4]))
            assert share == 0 or 2 * share >= price.usual
            if share:
                jobs.append({"left": share, "spent": 0})
        elif job and chance.random() < 0.3:
            jobs.remove(job)
            costs.append(job["spent"])
        elif job and job["left"]:
            step = min(job["left"], chance.randint(1, budget // 20 + 1))
            job.update(left=job["left"] - step, spent=job["spent"] + step)
            spent += step
        elif job:
            job["left"] = shares.for_begun_work(pool, price, job["spent"])
        assert spent + sum(job["left"] for job in jobs) <= budget
    assert spent > 0


@pytest.mark.parametrize(
    ("pool", "for_reviews", "share"),
    [
        pytest.param(Pool(8000, 0, 0, 4), 0, 2000, id="an even part"),
        pytest.param(Pool(1000, 0, 0, 8), 0, 333, id="fewer jobs on a small budget"),
        pytest.param(Pool(1000, 0, 0, 1), 100, 900, id="reviews come first"),
        pytest.param(Pool(1000, 500, 300, 4), 0, 0, id="more may come back"),
        pytest.param(Pool(1000, 900, 0, 4), 0, 100, id="the last job"),
        pytest.param(Pool(1000, 901, 0, 4), 0, 0, id="a sliver"),
        pytest.param(Pool(1000, 1200, 0, 4), 0, 0, id="overspent"),
    ],
)
def test_the_share_of_a_new_job(pool, for_reviews, share):
    assert shares.for_new_job(pool, Price(usual=200, ample=300), for_reviews) == share


@pytest.mark.parametrize(("free", "so_far", "share"), [(9, 0, 0), (10, 0, 10), (1200, 0, 300), (1200, 300, 600)])
def test_the_share_of_begun_work(free, so_far, share):
    assert shares.for_begun_work(Pool(free + 50, 0, 50, 4), Price(usual=200, ample=300), so_far) == share


def test_a_bound_is_reached_at_its_very_value():
    bounds = Bounds(budget=2, tokens=100)
    now = datetime.now(UTC)
    assert bounds.reached(Usage(cost_usd=1.99, output_tokens=99), now) is None
    assert bounds.reached(Usage(cost_usd=2), now) == "the budget of $2.00 is reached"
    assert bounds.reached(Usage(output_tokens=100), now) == "the limit of 100 tokens is reached"


def test_a_killed_agent_counts_until_its_session_tells_the_cost():
    budget = Budget(Bounds(budget=4), 1)
    killed = budget.open(Role.WORK)
    resumed = budget.open(Role.WORK)
    killed.give_back(Usage(None, 100, 10))
    budget.close(killed, "session")
    assert not budget.admits_job()
    resumed.give_back(Usage(0.5, 100, 10))
    budget.close(resumed, "session")
    assert budget.open(Role.WORK).wait(Usage(), None) == 3.5


def test_an_agent_that_reports_as_it_goes_is_given_more_while_any_is_free():
    budget = Budget(Bounds(budget=12), 4)
    first, second = budget.open(Role.WORK), budget.open(Role.WORK)
    assert [first.covers(Usage(cost)) for cost in (2, 3, 8, 9)] == [True, True, True, False]
    second.give_back(Usage(1))
    assert first.wait(Usage(9), None) == 2
    assert first.wait(Usage(11), None) is None


@pytest.mark.parametrize(("reviews", "share"), [(Reviews.NONE, 4), (Reviews.ALL, 3.25)])
def test_money_is_kept_back_for_reviews(reviews, share):
    assert Budget(Bounds(budget=4), 1, reviews).open(Role.WORK).wait(Usage(), None) == share


def spent(cli):
    return cli("report", "--json").json["usage"]["costUsd"]


def test_many_workers_spend_the_budget_and_no_more(project, claude, cli):
    project.add(*["task"] * 8)
    claude(COSTS + 'costs 2; finish "$(spent 2)"')
    shown = project.run("--no-worktrees --preset claude -n 8 --budget 8.50", code=5)
    assert (spent(cli), len(project.tasks.list("completed")), len(project.written("starts").split())) == (8, 4, 4)
    assert "$0.50 is left" in " ".join(shown.split())


def test_a_job_goes_on_in_its_session_in_this_run_and_the_next(project, claude, cli):
    [id] = project.add("task", max_attempts=1)
    claude(COSTS + 'touch part$N; costs 14; finish "$(spent 14)"')
    project.run("--preset claude --worktrees -n 4 --budget 12", code=5)
    task = project.tasks.get(id)
    assert (task.status, task.attempts, spent(cli), project.written("caps").split()) == ("ready", 0, 12, ["3", "9"])
    project.run("--preset claude --worktrees --budget 2")
    assert project.written("resumed1").split() == ["fresh", "session-1-1", "session-1-1"]
    assert {"part1", "part2", "part3"} <= set(project.git("ls-tree", "--name-only", "jetpack/work").split())
    assert spent(cli) == 14


@pytest.mark.parametrize(("own", "caps"), [("--max-budget-usd=1", ["1"]), ("--max-budget-usd 5", ["3", "2"])])
def test_the_users_own_cap_holds_and_uses_an_attempt(project, claude, own, caps):
    [id] = project.add("task", max_attempts=1)
    claude(COSTS + "costs 14")
    project.run(f"--no-worktrees --preset claude -n 4 --budget 12 -- {own}", code=5)
    assert (project.tasks.get(id).status, project.written("caps").split()) == ("failed", caps)


def test_an_agent_is_stopped_once_it_has_reported_its_tokens(project, claude):
    [id] = project.add("task", max_attempts=1)
    message = {"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": 600, "output_tokens": 5}}}
    claude(f"begin; echo '{json.dumps(message)}'; sleep 60")
    project.run("--no-worktrees --preset claude --max-tokens 500", code=5)
    task = project.tasks.get(id)
    assert (task.status, task.attempts, "budget ran out" in task.note) == ("ready", 0, True)


def test_a_review_that_cannot_be_paid_for_waits_for_the_next_run(project, claude, cli):
    [id] = project.add("task")
    review = """costs 2; finish '"result": "VERDICT: APPROVE", '"$(spent 2)" """
    claude(COSTS + f'if [ -z "$JETPACK_TOKEN" ]; then {review}; fi; touch made; costs 2; finish "$(spent 2)"')
    options = "--preset claude --worktrees --review claude --budget 3"
    project.run(options, code=5)
    assert (spent(cli), project.tasks.get(id).pending_change) == (3, "proposed")
    project.run(options)
    assert (spent(cli), project.tasks.get(id).status) == (5, "completed")
