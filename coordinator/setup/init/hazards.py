"""Tells, before a command is tried, whether it does more than check. When in doubt, it says that it does."""

import re
from collections.abc import Collection, Sequence

from coordinator.checkouts.environments.project_files import ProjectFiles
from coordinator.sandbox.variables import is_secret
from coordinator.setup.init import tools
from coordinator.setup.init.calls import Call, is_test
from coordinator.setup.init.words import operands

REWRITES = "it rewrites files"
SHIPS = r"deploy|publish|release|upload|push"
SHIPPING_NAME = re.compile(rf"(?i)(?<![a-z])({SHIPS}|ship)(?![a-z])")
SHIPPING_VERB = re.compile(rf"([\w-]+:)?({SHIPS}|apply|s3)(:[\w:-]+)?")
SHIPPING_PROGRAMS = {
    *("scp", "ansible-playbook", "serverless", "vercel", "netlify", "firebase", "flyctl", "heroku", "surge"),
    *("gh-pages", "goreleaser", "np", "codecov", "coveralls", "chromatic", "sonar-scanner"),
}
OUTWARD_PROGRAMS = {
    *("curl", "wget", "ssh", "rsync", "sudo", "docker", "docker-compose", "podman", "gh", "glab", "snyk", "fly"),
    *("aws", "gcloud", "gsutil", "az", "kubectl", "helm", "terraform", "pulumi", "wrangler", "apt", "apt-get", "brew"),
}
TAKE_TASKS = ("tox", "nox", "mvn", "mvnw", "gradle", "gradlew", "rake")
ONLY_READS = {
    *("echo", "printf", "grep", "test", "[", "[[", "cat", "ls", "diff", "cmp", "find"),
    *("for", "command", "which"),
}
# For programs that are not shell scripts, of which only the text is known.
SHIPS_IN_CODE = re.compile(rf"""\b(npm|pnpm|yarn|git|docker|twine|cargo|gh|uv|poetry)["', \[]+({SHIPS})\b""")
VARIABLE = re.compile(r"""(?:\$[{(]?|process\.env\.|(?:environ|getenv|env|ENV)(?:\.get)?[\[(]["'])([A-Z][A-Z\d_]*)""")


def of(files: ProjectFiles, calls: Sequence[Call], secrets: Collection[str] = ()) -> str | None:
    """Why it must not be picked. `secrets` are the variables that CI fills from its secrets."""
    return ships(files, calls) or reaches_out(calls) or needs_secret(files, calls, secrets) or rewrites(calls)


def ships(files: ProjectFiles, calls: Sequence[Call]) -> str | None:
    for call in calls:
        if not call.words or call.words[0] in ONLY_READS or _is_plain_tool(call) or is_test(call.file):
            continue
        program = call.words[0].rpartition("/")[2]
        # A name such as check-release-notes is that of a check.
        by_name = any(SHIPPING_NAME.search(it) and not re.search("check|lint|test", it) for it in (program, call.name))
        by_verb = not call.is_followed and any(map(SHIPPING_VERB.fullmatch, operands(call.words)[:3]))
        if by_name or by_verb or program in SHIPPING_PROGRAMS or SHIPS_IN_CODE.search(_code(files, call)):
            return f"it may deploy or publish, with `{call.line}`"
    return None


def _is_plain_tool(call: Call) -> bool:
    """Its arguments are paths and options, and not the names of further things to do."""
    name = tools.name_of(call)
    return bool(name and name.split()[0] not in TAKE_TASKS)


def reaches_out(calls: Sequence[Call]) -> str | None:
    for call in calls:
        program = "".join(call.words[:1]).rpartition("/")[2]
        if program in OUTWARD_PROGRAMS and not tools.name_of(call):
            return f"it reaches outside the checkout, with {program}"
    return None


def needs_secret(files: ProjectFiles, calls: Sequence[Call], secrets: Collection[str] = ()) -> str | None:
    for call in calls:
        for name in VARIABLE.findall(f"{call.line}\n{_code(files, call)}"):
            if name in secrets or is_secret(name, ""):
                return f"it needs the secret {name}"
    return None


def rewrites(calls: Sequence[Call]) -> str | None:
    for call in calls:
        if tools.rewrites(call):
            return f"{REWRITES}, with `{call.line}`"
    # A formatter that is not known changes nothing in a trial either, if the code is formatted already.
    names = [call.name or " ".join(call.words[:3]) for call in calls if not ONLY_READS.intersection(call.words[:1])]
    only_checks = any(_is_plain_tool(call) or re.search("check|diff|dry-run|^!? ?grep", call.line) for call in calls)
    if re.search(r"(?<![a-z-])(fmt|format|fix)(?![a-z])", " ".join(names)) and not only_checks:
        return f"{REWRITES}, to judge by its name"
    return None


def _code(files: ProjectFiles, call: Call) -> str:
    return files.text(call.file) if call.file and not (call.is_followed or is_test(call.file)) else ""
