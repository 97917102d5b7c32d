"""Mutations of the rules of a run that the referee of a short night must notice."""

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
    ],
}
