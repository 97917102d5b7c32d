"""Mutations that the referee of a short night must notice. Each takes a night, which is about two minutes."""

from benchmarks.mutations import delivery, evidence, runs, sandbox

# Quicker tests notice these too. Here they show that the referee does.
FROM_OTHER_TABLES = (
    "verdict: an alarm calls nobody",
    "verdict: tests that pass without it prove it",
    "sandbox: variables are not hidden",
    "secrets: a command's output is not masked",
    "delivery: an unrecorded reply is sent again",
    "delivery: no box is ticked",
    "delivery: it stays a draft",
)
_TABLES = (delivery, evidence, runs, sandbox)
_BY_NAME = {name: code for table in _TABLES for rows in table.BY_TEST.values() for name, *code in rows}

BY_TEST = {
    "test_a_short_night_breaks_no_rule": [
        (
            "night: a change lands unchecked",
            "if check and (kind is Kind.WORK or check.scope is Scope.PROJECT):",
            "if False:",
        ),
        ("night: a change undoes what has landed meanwhile", "if commit.parent == onto:", "if True:"),
        ("night: a secret lands", 'return "it looks secret" if by_content or', "return None if by_content or"),
        ("night: a resumed session is paid for twice", "own[field] -= before", "own[field] -= 0"),
        (
            "night: a budget is ten times as large",
            "round(bounds.budget * MILLION)",
            "round(bounds.budget * MILLION * 10)",
        ),
        *((f"night: {name.partition(': ')[2]}", *_BY_NAME[name]) for name in FROM_OTHER_TABLES),
    ],
}
