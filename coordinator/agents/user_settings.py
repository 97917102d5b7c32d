"""Reads an agent's settings, to learn what it needs in a sandbox. A file that cannot be read counts as empty."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from coordinator.agents.fields import Fields
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.needs import Needs
from coordinator.setup import json_settings
from datalayer import Invalid

AWS = Needs(reads=(".aws/config", ".aws/credentials"), logins=(".aws/sso/cache/*.json",), variables=("AWS_*",))
AWS_FILES = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE")
GOOGLE_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
GOOGLE = Needs(reads=(".config/gcloud/application_default_credentials.json",), variables=(GOOGLE_FILE,))
AZURE = Needs(variables=("AZURE_CLIENT_*", "AZURE_FEDERATED_TOKEN_FILE"))
CLOUDS = {
    "aws": (AWS, AWS_FILES),
    "google": (GOOGLE, (GOOGLE_FILE,)),
    "azure": (AZURE, ("AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE")),
}


def cloud(name: str, environment: Mapping[str, str]) -> Needs:
    """The login of a cloud that serves the model. It opens much else, so ask for it only if that cloud is used."""
    needs, naming_files = CLOUDS[name]
    return needs._replace(files=tuple(Path(environment[it]) for it in naming_files if environment.get(it)))


def named_files(home: UsersHome, names: Iterable[str]) -> Needs:
    """For paths in settings. A relative one is in the checkout, and a folder that holds the whole home is not given."""
    paths = [home.folder / name.removeprefix("~/") for name in names if name.startswith(("/", "~/"))]
    paths = [Path(os.path.normpath(path)) for path in paths]
    paths = [path for path in paths if not home.folder.is_relative_to(path)]
    in_home = [str(path.relative_to(home.folder)) for path in paths if path.is_relative_to(home.folder)]
    return Needs(reads=tuple(in_home), files=tuple(paths))


def is_on(value: object) -> bool:
    return str(value).strip().lower() in ("1", "true", "yes", "on")


def under(folder: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for name in names)


def read_text(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():  # To read a pipe would never end.
            return path.read_text("utf-8-sig")
    return ""


def read_json(path: Path) -> Fields:
    with suppress(ValueError, Invalid, RecursionError):
        return Fields(json_settings.parse(read_text(path)))
    return Fields()


def read_toml(path: Path) -> Fields:
    with suppress(ValueError, RecursionError):
        return Fields(tomllib.loads(read_text(path)))
    return Fields()
