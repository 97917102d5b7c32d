"""Asks a check for JUnit XML, and believes a failure in it over an exit status of 0."""

import re
import shlex
from pathlib import Path

from coordinator.checkouts.folders import remove
from coordinator.git.repository import Repository
from coordinator.processes.shell import CommandResult, Shell, plain_text
from coordinator.proof import junit
from coordinator.proof.junit import Case, Status
from datalayer.model.flags import named

VARIABLE = "JETPACK_JUNIT"
SETTINGS_OF_PYTEST = ("*.ini", "*.toml", "*.cfg")
NEWS_OF_REPORT = re.compile(r"(?m)^-* ?generated xml file: .*\n?")


def may_ask_pytest(repository: Repository, verify: str, options: str) -> bool:
    """A project that has its own use for pytest's one report keeps it. `options` are the user's for pytest."""
    if re.search("junit-?xml", f"{verify} {options}"):
        return False
    paths = [f":(top){pattern}" for pattern in SETTINGS_OF_PYTEST]
    return not repository.answer("grep", "-l", "-E", "junit-?xml", "HEAD", "--", *paths)


def asking(shell: Shell, report: Path, *, asks_pytest: bool) -> Shell:
    remove(report.parent)
    report.parent.mkdir()
    environment = {**shell.environment, VARIABLE: str(report)}
    if asks_pytest:
        option = shlex.quote(f"--junitxml={report}")
        environment["PYTEST_ADDOPTS"] = f"{environment.get('PYTEST_ADDOPTS', '')} {option}".lstrip()
    return shell._replace(environment=environment).writing(report.parent)


def corrected(result: CommandResult, cases: list[Case] | None) -> CommandResult:
    result = result._replace(output=NEWS_OF_REPORT.sub("", result.output))
    failed = junit.named(cases, Status.FAILED)
    if not failed or result.failure:
        return result
    why = plain_text(f"exited with status 0, though its own report says that these tests fail: {named(failed)}")
    return result._replace(ended=result.ended._replace(cut_short=why[:1000]))
