"""Reads the commands that a project's CI runs on a pull request or a push."""

import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from coordinator.checkouts.environments.project_files import ProjectFiles, table_at
from coordinator.setup.init.words import moved

WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
OTHER_FILES = (
    *(".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml"),
    *(".buildkite/pipeline.yml", ".woodpecker.yml", ".drone.yml"),
)
COMMAND_KEYS = ("script", "run", "command", "commands", "bash")
EVENTS = ("pull_request", "pull_request_target", "merge_group", "workflow_call", "push")
EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
SECRET = re.compile(r"\bsecrets[.\[]|github\.token")
# With one of these, a line means something only together with the lines round it.
COMPOUND = re.compile(r"(?m)^\s*(if|for|while|case|export|\w+\(\)|\w+=(\S*|\$\(.*\)|\".*\")\s*$)(?!\S)|<<|[{(|&]\s*$")
SHIPPING_JOB = re.compile("deploy|publish|release|pages")
MAY_FAIL = "CI lets it fail"
HAS_SECRET = "CI gives it a secret"


class Command(NamedTuple):
    text: str
    folder: str
    file: str
    job: str
    name: str
    """That of its step, if it has one."""
    objection: str | None = None
    """What CI itself says against it."""
    secrets: tuple[str, ...] = ()
    """The variables of its job that hold secrets."""


def files_of(files: ProjectFiles) -> list[str]:
    return list(filter(is_pipeline, files.committed))


def is_pipeline(path: str) -> bool:
    return bool(WORKFLOW.fullmatch(path)) or path in OTHER_FILES


def commands(files: ProjectFiles) -> Iterator[Command]:
    for file in files_of(files):
        document = read_yaml(files, file)
        steps = _of_workflow(document, file) if WORKFLOW.fullmatch(file) else _anywhere(document, file, "", set())
        for step in steps:
            yield from _lines(step)


def read_yaml(files: ProjectFiles, name: str) -> dict[str, Any]:
    """Every value stays text, so that the key `on` is no boolean, and a tag such as `!reference` is no error."""
    try:
        return table_at(yaml.load(files.text(name), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        files.warn(f"{name} cannot be read, so nothing is proposed from it: {' '.join(str(error).split())}")
        return {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _of_workflow(workflow: dict[str, Any], file: str) -> Iterator[Command]:
    events = workflow.get("on")
    is_for_shipping = SHIPPING_JOB.search(file) and "pull_request" not in str(events)
    if is_for_shipping or not _checks_changes(events):
        return
    for name, job in table_at(workflow, "jobs").items():
        job = table_at(job)
        ships = "environment" in job or "refs/tags" in str(job.get("if")) or SHIPPING_JOB.match(name)
        if ships or "windows" in str(job.get("runs-on")):
            continue
        defaults = table_at(workflow, "defaults", "run") | table_at(job, "defaults", "run")
        variables = table_at(workflow, "env") | table_at(job, "env")
        secrets = tuple(key for key, value in variables.items() if SECRET.search(str(value)))
        for step in map(table_at, listed(job.get("steps"))):
            step = {"continue-on-error": job.get("continue-on-error")} | defaults | step
            if not isinstance(step.get("run"), str) or not re.match(r"(ba)?sh\b", str(step.get("shell", "sh"))):
                continue
            names = f"{name} {job.get('name', '')}", str(step.get("name", ""))
            for folder in _values(str(step.get("working-directory", "")), job):
                for text in _values(step["run"], job):
                    text = _with_variables(text.strip(), table_at(step, "env"))
                    yield Command(text, moved("", folder), file, *names, _objection(step, text + folder), secrets)


def _checks_changes(events: Any) -> bool:
    """Not so a workflow that runs for a release, on a schedule or by hand."""
    names = list(events) if isinstance(events, dict) else listed(events)
    push = table_at(events, "push")
    if "tags" in push and "branches" not in push:
        names.remove("push")
    return any(name in EVENTS for name in names)


def _values(text: str, job: dict[str, Any]) -> list[str]:
    """The text with each value of the one list in the job's matrix that it names."""
    found = re.search(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}", text)
    values = table_at(job, "strategy", "matrix").get(found[1]) if found else None
    if not (found and isinstance(values, list)):
        return [text]
    return [text.replace(found[0], value) for value in values if isinstance(value, str)]


def _with_variables(text: str, variables: dict[str, Any]) -> str:
    plain = {key: str(value) for key, value in variables.items() if re.fullmatch(r"\w+", key) and "$" not in str(value)}
    settings = " ".join(f"{key}={shlex.quote(value)}" for key, value in plain.items())
    if not settings:
        return text
    return f"export {settings}\n{text}" if re.search(r"[\n&;|$]", text) else f"{settings} {text}"


def _objection(step: dict[str, Any], text: str) -> str | None:
    if SECRET.search(f"{text} {step.get('env')}"):
        return HAS_SECRET
    if step.get("continue-on-error") == "true":
        return MAY_FAIL
    return None


def _anywhere(node: Any, file: str, job: str, seen: set[int]) -> Iterator[Command]:
    """The other services nest their jobs in many ways, but name a command in few."""
    if id(node) in seen or not isinstance(node, dict | list):
        return
    seen.add(id(node))  # An anchor lets a part be used many times, or hold itself.
    if isinstance(node, list):
        for item in node:
            yield from _anywhere(item, file, job, seen)
        return
    ships = "script" in node and {"environment", "deployment", "release"}.intersection(node)
    if ships or node.get("when") == "manual":
        return
    name = str(node.get("name") or node.get("displayName") or "")
    objection = MAY_FAIL if "true" in (node.get("allow_failure"), node.get("continueOnError")) else None
    folder = node.get("working_directory") or node.get("workingDirectory")
    folder = moved("", folder) if isinstance(folder, str) and not folder.startswith(("~", "/")) else ""
    for key, value in node.items():
        lines = [line for line in listed(value) if isinstance(line, str)] if key in COMMAND_KEYS else []
        if lines:
            moves = [it for it in listed(node.get("before_script")) if isinstance(it, str) and it.startswith("cd ")]
            yield Command("\n".join([*moves, *lines]), folder, file, job, name, objection)
        elif not SHIPPING_JOB.match(key):
            yield from _anywhere(value, file, job if key in ("steps", "run") else key, seen)


def _lines(step: Command) -> Iterator[Command]:
    """A step's commands one by one, so that an install or an upload does not cost the check beside it."""
    text = " ".join(map(str.strip, re.split(r"\\\r?\n", step.text)))
    if COMPOUND.search(text):
        yield step._replace(text=f"bash -ec {shlex.quote(text)}")
        return
    folder = step.folder
    for line in map(str.strip, text.splitlines()):
        if not re.search(r"""["']""", line):
            line = re.sub(r"(^|\s+)#.*", "", line)
        is_plain = not re.search(r"""["'(;`]|\|\|""", line)
        for part in map(str.strip, line.split("&&")) if is_plain else [line]:
            if entered := re.match(r"""cd ["']?([^"'&;]+?)["']?\s*($|&&)""", part):
                folder = moved(folder, entered[1])
                part = part[entered.end() :].strip()
            objection = MAY_FAIL if re.search(r"\|\|\s*(true|:)\s*$|--exit-zero", part) else step.objection
            if EXPRESSION.search(part + folder):
                objection = objection or "it needs a value that only CI has"
            elif re.search(r"[;#]|\|\||\[\[|<\(", part):  # Joined to others as it is, it could hide their failure.
                part = f"bash -ec {shlex.quote(part)}"
            if part:
                yield step._replace(text=part, folder=folder, objection=objection)
