"""Keeps gh's token from the jobs of a run with `--pr`, also where no sandbox does. They work on what others wrote."""

from coordinator.github.gh import without_login
from coordinator.runner.settings import Settings

# opencode reaches Copilot's models with it.
FOR_OPENCODE = "GITHUB_TOKEN"


def for_jobs(variables: dict[str, str], settings: Settings) -> dict[str, str]:
    if settings.sandboxed or not settings.pr:
        return variables
    has_opencode = any(crew and crew.preset == "opencode" for crew in (*settings.crews, settings.reviewer))
    return without_login(variables, [FOR_OPENCODE] if has_opencode else [])
