"""The programs that projects check their code with, and how each is told to leave files alone."""

import re
from collections.abc import Iterable

from coordinator.setup.init.calls import Call
from coordinator.setup.init.words import operands

# These find the project's tests by themselves, so two commands that use one of a group run the same tests.
SAME_TESTS = {
    **dict.fromkeys(("pytest", "py.test", "unittest", "tox", "nox", "hatch test", "manage.py test"), "pytest"),
    **dict.fromkeys(("go test", "gotestsum", "richgo test"), "go test"),
    **dict.fromkeys(("cargo test", "cargo nextest", "cargo llvm-cov"), "cargo test"),
}
TEST_RUNNERS = {
    *SAME_TESTS,
    *("jest", "vitest", "mocha", "ava", "tap", "tape", "uvu", "jasmine", "node --test", "bun test", "deno test"),
    *("playwright test", "react-scripts test", "bats", "ctest", "rspec", "rake test", "phpunit", "mix test"),
    *("mvn test", "mvn verify", "mvnw test", "mvnw verify", "gradle test", "gradlew test", "gradlew check"),
    *("dotnet test", "swift test", "dart test", "flutter test"),
}
# Each rewrites files, unless it has one of these arguments.
FORMATTERS = {
    "black": ("--check",),
    "isort": ("--check", "--check-only", "-c"),
    "ruff format": ("--check", "--diff"),
    "cargo fmt": ("--check",),
    "rustfmt": ("--check",),
    "go fmt": (),
    "go fix": (),
    "go generate": (),
    "go get": (),
    "go mod tidy": ("-diff",),
    "golangci-lint fmt": ("--diff",),
    "cargo fix": (),
    "deno fmt": ("--check",),
    "oxfmt": ("--check",),
    "dprint fmt": (),
    "terraform fmt": ("-check",),
    "mix format": ("--check-formatted",),
    "dotnet format": ("--verify-no-changes",),
}
# Each only reads, unless it has an argument that tells it to write.
LINTERS = {
    *("ruff", "flake8", "pylint", "pyflakes", "pycodestyle", "pydocstyle", "bandit", "lint-imports", "codespell"),
    *("mypy", "pyright", "basedpyright", "ty check", "pyrefly check"),
    *("eslint", "prettier", "biome", "oxlint", "standard", "xo", "stylelint", "knip", "next lint", "dprint check"),
    *("tsc", "vue-tsc", "tsd", "svelte-check", "node --check", "deno lint", "deno check"),
    *("gofmt", "gofumpt", "goimports", "go vet", "go build", "golangci-lint", "staticcheck"),
    *("cargo clippy", "cargo check", "cargo doc"),
    *("shellcheck", "shfmt", "yamllint", "markdownlint", "markdownlint-cli2", "actionlint", "clang-format", "rubocop"),
    "terraform validate",
}
# The framework's hooks may mend files, but it then fails. So where it passes, it has changed nothing.
PRE_COMMIT = ("pre-commit run", "prek run")
KNOWN = {*TEST_RUNNERS, *FORMATTERS, *LINTERS, *PRE_COMMIT}
WRITES = re.compile(r"--(fix|fix-only|write|apply|apply-unsafe|in-place|auto-?correct.*|.*snapshots?-?update)(=true)?")
SHORT_WRITES = {
    **dict.fromkeys(("prettier", "gofmt", "gofumpt", "goimports", "shfmt", "codespell"), "-w"),
    **dict.fromkeys(("jest", "vitest"), r"-u|--update.*"),
    **dict.fromkeys(("sed", "perl", "clang-format", "yapf", "autopep8"), r"-p?i.*"),
    "rubocop": "-[aA]",
    "git": "add|commit|apply|update-index",
}
# These say nothing about the code.
PLUMBING = re.compile(
    r"(echo|printf|set|export|exit|true|false|:|for|case|esac|local|shift|trap|mkdir|rm|pwd|dirname|which|command"
    r"|(npm|pnpm|yarn|bun) (ci|install|i)"
    r"|pip3? install|uv (sync|pip)|poetry install|go mod download|cargo fetch)( |$)|$"
)


def name_of(call: Call) -> str | None:
    """The known tool that it runs."""
    if call.is_followed or not call.words or {"--version", "--help"}.intersection(call.words):
        return None
    words = [word for word in call.words if not word.startswith("+")]  # As in `cargo +nightly fmt`.
    if re.fullmatch(r"python[\d.]*", words[0]):
        words = words[1:]
    if not words:
        return None
    program = re.sub(r"(?<=.)@.*", "", words[0].rpartition("/")[2])
    names = [" ".join([program, *words[1:3]]), *(f"{program} {word}" for word in words[1:2] + operands(words)[:1])]
    return next((name for name in (*names, program) if name in KNOWN), None)


def rewrites(call: Call) -> bool:
    name = name_of(call)
    if name in FORMATTERS:
        return not any(word in call.words for word in FORMATTERS[name])
    is_unknown = not (name or call.is_followed or call.file or PLUMBING.match(" ".join(call.words)))
    if is_unknown and len(call.words) > 2 and name_of(call._replace(words=call.words[1:])):
        return rewrites(call._replace(words=call.words[1:]))  # A function or a wrapper may start a formatter.
    short = SHORT_WRITES.get(name or "".join(call.words[:1]))
    arguments = call.words[1:2] if call.words[:1] == ("git",) else call.words[1:]
    return any(WRITES.fullmatch(word) or (short and re.fullmatch(short, word)) for word in arguments)


def watches(calls: Iterable[Call]) -> bool:
    """Such a command never ends."""
    return any(re.search(r"(?<!\S)(watch|--watch(All)?|watchexec|nodemon|ptw)(?!\S)", call.line) for call in calls)


def runs_tests(calls: Iterable[Call]) -> bool:
    return any(name_of(call) in TEST_RUNNERS or re.search(r"(?<![a-z])(tests?|spec)\b", call.name) for call in calls)


def work_of(calls: Iterable[Call]) -> set[tuple[str, ...]]:
    """What the calls check, as a folder, a program and its operands. Options make no other check of it."""
    work: set[tuple[str, ...]] = set()
    for call in calls:
        name = name_of(call)
        if name in SAME_TESTS and not (name in ("tox", "nox") and _names_other_session(call)):
            work.add((call.folder, SAME_TESTS[name]))
        elif name:
            given = [word for word in operands(call.words) if word not in (*name.split(), ".", "./...", "run", "check")]
            work.add((call.folder, name, *given))
        elif not (call.is_followed or PLUMBING.match(" ".join(call.words))):
            work.add((call.folder, *call.words))
    return work


def _names_other_session(call: Call) -> bool:
    return any(not re.match(r"run$|py|test|\d", word) for word in operands(call.words))
