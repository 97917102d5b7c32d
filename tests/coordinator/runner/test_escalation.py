"""`--models`: a task moves to a stronger model only for a fault of its own."""

from datetime import UTC, datetime, timedelta

import pytest

from coordinator.agents.model_option import with_model
from coordinator.runner.escalation import choose
from coordinator.runner.model import RULES, Blame, Outcome
from datalayer.model.records import Attempt

MODELS = "small", "medium", "large"
BEGAN = datetime(2030, 1, 1, tzinfo=UTC)
NOTES_MODEL = """
model=$(printf '%s\\n' "$@" | sed -n '/^--model$/{n;p;}')
echo "$JETPACK_ROLE:$model" >> "$OUT/models"
"""
WORKS = NOTES_MODEL + '[ "$JETPACK_TOKEN" ] && { echo $model > made; finish; }; '


def attempt(model, ending, minute=0, **values):
    fields = {"model": model, "ending": ending, "started_at": BEGAN + timedelta(minutes=minute)}
    return Attempt(**dict.fromkeys(Attempt._fields) | fields | values)


@pytest.mark.parametrize("ending", Outcome)
def test_which_endings_move_a_task_on(ending):
    # A service that refuses a task has not let the model try.
    is_own = RULES[ending].blames is Blame.TASK and ending is not Outcome.REFUSED_AGAIN
    expected = "medium" if is_own or ending is Outcome.FAILED_AT_ONCE else "small"
    assert choose(MODELS, None, [attempt("small", ending.value)], []) == expected


@pytest.mark.parametrize(
    ("named", "earlier", "expected"),
    [
        (None, [], "small"),
        ("medium", [], "medium"),
        ("medium", [attempt("medium", "failed")], "large"),
        ("medium", [attempt("medium", "limited")], "medium"),
        ("other", [attempt("other", "failed")], "other"),
        ("small", [attempt("large", "failed")], "small"),
        (None, [attempt("large", "failed")], "large"),
        (None, [attempt(None, "failed")], "small"),
        (None, [attempt("small", "failed"), attempt("medium", "limited")], "medium"),
        (None, [attempt("small", "failed", is_refunded=True)], "small"),
        (None, [attempt("small", "overtaken", outcome="failed")], "medium"),
        (None, [attempt("small", "overtaken", outcome="asked")], "small"),
        (None, [attempt("small", None, outcome="expired")], "small"),
    ],
)
def test_the_choice(named, earlier, expected):
    assert choose(MODELS, named, earlier, []) == expected


def test_a_rejection_counts_once_against_the_attempt_before_it():
    earlier = [attempt("small", "completed"), attempt("medium", "conflict", minute=5)]
    assert choose(MODELS, None, earlier, [BEGAN + timedelta(minutes=n) for n in (1, 2)]) == "medium"


@pytest.mark.parametrize("own", ["", "--model x", "--model=x", "-m x"])
def test_the_model_replaces_the_users_own(own):
    assert with_model(["--a", *own.split(), "--b"], "y z") == ["--model", "y z", "--a", "--b"]


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [("--models a -- true", 2, "needs a preset"), ("--preset claude --models a,--yolo", 1, "not the name of a model")],
)
def test_what_is_refused(project, claude, options, code, said):
    claude("finish")
    assert said in project.run(options, code=code)


def test_a_check_and_then_a_person_move_it_on_across_runs(project, claude, cli):
    [id] = project.add("task")
    claude(WORKS)
    project.write({"jetpack.toml": '[run]\nmodels = "small, medium,large"\nverify = "! grep -qs small made"\n'})
    options = "--preset claude --backoff 0s --review none --no-evidence"
    assert "worker-1 with medium" in project.run(options)
    project.jetpack.reject(id, "Not like that")
    project.run(options)
    assert project.written("models").split() == ["work:small", "work:medium", "work:large"]
    assert [it["model"] for it in cli("show", id, "--json").json["attemptLog"]] == list(MODELS)


@pytest.mark.long
def test_a_reviewer_and_the_audit_use_the_last_of_a_fleets_models(project, claude):
    project.commit({"plan.md": "# P\n- Task [model: medium]\n"})
    project.write({"jetpack.toml": '[workers.a]\npreset = "claude"\nmodels = ["small", "medium", "large"]\n'})
    claude(WORKS + """finish '"result": "VERDICT: APPROVE"'""")
    project.run("--plan plan.md --review claude")
    assert project.written("models").split() == ["work:medium", "review:large", "audit:large"]


@pytest.mark.long
def test_attempts_that_are_given_back_do_not_count(project, claude):
    project.add("a", "b", "c")
    claude("exit 1")
    options = "--no-worktrees --preset claude --models small,large --backoff 1m"
    project.run(options, code=1)
    claude(WORKS)
    project.run(options)
    assert project.written("models").split() == ["work:small"] * 3
