"""Reads the user's git settings, and writes those of a repository of jetpack's own."""

from collections.abc import Iterable
from typing import NamedTuple

LIST = ("config", "--list", "-z", "--show-scope")
FILTER_STEPS = ("clean", "smudge", "process")


class Setting(NamedTuple):
    key: str
    value: str
    scope: str = "local"


def parse(listed: str) -> list[Setting]:
    """Takes the output of `LIST`."""
    parts = listed.split("\0")
    settings = []
    for scope, entry in zip(parts[::2], parts[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        settings.append(Setting(key, value if has_value else "true", scope))
    return settings


def value_of(settings: Iterable[Setting], key: str) -> str | None:
    values = [setting.value for setting in settings if setting.key == key]
    return values[-1] if values else None


def is_on(settings: Iterable[Setting], key: str) -> bool:
    return (value_of(settings, key) or "").lower() in ("true", "yes", "on", "1")


def named(settings: Iterable[Setting], section: str, name: str) -> dict[str, str]:
    """The value of each `section.X.name`, by its X."""
    found = {}
    for key, value, _ in settings:
        first, subsection, last = _split(key)
        if subsection is not None and (first, last) == (section, name):
            found[subsection] = value
    return found


def hooks_off(settings: Iterable[Setting]) -> list[str]:
    """`core.hooksPath` does not switch off the hooks that are set in the configuration."""
    return [f"hook.{name}.enabled=false" for name in named(settings, "hook", "event")]


def as_file(settings: Iterable[Setting]) -> str:
    lines = []
    for key, value, _ in settings:
        section, subsection, name = _split(key)
        lines.append(f"[{section}]" if subsection is None else f"[{section} {_quoted(subsection)}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    return "".join(f"{line}\n" for line in lines)


def _split(key: str) -> tuple[str, str | None, str]:
    section, _, rest = key.partition(".")
    subsection, has_subsection, name = rest.rpartition(".")
    return section, subsection if has_subsection else None, name


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
