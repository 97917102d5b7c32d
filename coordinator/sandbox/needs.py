"""What programs need of the user's home folder and environment."""

from pathlib import Path
from typing import Any, NamedTuple


class Needs(NamedTuple):
    """Paths are relative to the home folder."""

    reads: tuple[str, ...] = ()
    """Toolchains and settings. These may be patterns."""
    keeps: tuple[str, ...] = ()
    """Caches and sessions. They outlive the process, in a folder of jetpack's own. A folder's name ends in a slash."""
    logins: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """Patterns for the names that it gets, although they look secret."""
    copies: tuple[str, ...] = ()
    """Settings that it also writes to. What it writes is thrown away. These may be patterns."""
    files: tuple[Path, ...] = ()
    """What it reads by an absolute path."""

    def plus(self, other: "Needs") -> "Needs":
        joined: list[Any] = [(*ours, *theirs) for ours, theirs in zip(self, other, strict=True)]
        return Needs(*joined)


TOOLCHAINS = Needs(
    reads=(
        *(".pyenv", ".local/lib", ".local/bin", ".local/share/uv/python/*-*", ".python-version"),
        *(".nvm", ".volta", ".bun/bin", ".deno/bin", ".local/share/fnm", ".nvmrc"),
        *(".rustup", ".cargo/bin", ".cargo/env", "go/bin", "sdk/go*"),
        *(".rbenv", ".rvm", ".sdkman/candidates", ".ghcup", ".opam", ".dotnet", ".m2/toolchains.xml"),
        *(".asdf", ".tool-versions", ".local/share/mise/installs", ".nix-profile"),
        *(".cache/ms-playwright/*-*", "Library/Caches/ms-playwright/*-*", ".cache/puppeteer/*", ".cache/Cypress/*"),
        *(".config/git/ignore", ".config/git/attributes", ".local/share/fonts", ".fonts"),
    ),
    keeps=(
        *(".cache/pip/", ".cache/uv/", ".cache/pypoetry/artifacts/", ".cache/pypoetry/cache/", ".cache/pre-commit/"),
        *(".npm/", ".cache/yarn/", ".yarn/berry/", ".local/share/pnpm/store/", ".cache/node/", ".bun/install/"),
        *(".cargo/registry/", ".cargo/git/", ".cargo/.package-cache", ".cargo/.package-cache-mutate"),
        *("go/pkg/", ".cache/go-build/", ".m2/repository/", ".gradle/caches/", ".gradle/wrapper/", ".nuget/packages/"),
        *("Library/Caches/pip/", "Library/Caches/go-build/", "Library/Caches/Yarn/", "Library/pnpm/store/"),
    ),
)
# They say where packages come from. Only a setup gets the credentials in them.
REGISTRY_SETTINGS = (
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/pypoetry/config.toml", ".condarc"),
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".cargo/config.toml", ".cargo/config", ".config/go/env"),
    *(".bundle/config", ".gradle/gradle.properties", ".m2/settings.xml", ".config/mise/config.toml"),
)
REGISTRY_LOGINS = (".config/pypoetry/auth.toml", ".cargo/credentials.toml")
# Each of these variables moves a part of the home folder elsewhere.
MOVED = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "GEMINI_CLI_HOME": ".gemini",
    "CURSOR_CONFIG_DIR": ".cursor",
}
