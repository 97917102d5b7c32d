"""Which of the user's environment variables a sandboxed process does not get."""

import re

# These mean a secret wherever they stand in a name, as in PGPASSWORD.
SECRET_PART = re.compile(r"TOKEN(?!S|I[SZ]ER)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)KEY|WEBHOOK")
# These only as a whole word, or AUTH would match GIT_AUTHOR_NAME.
SECRET_WORDS = {
    *("KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "AUTHORIZATION", "BEARER", "JWT", "CREDS"),
    *("COOKIE", "SESSION", "DSN", "SALT", "PRIVATE"),
}
NOT_SECRET = re.compile(r"PWD|JETPACK_TOKEN|(XDG|TERM|ITERM|DESKTOP)_SESSION.*|GIT_CONFIG_KEY_\d+")
PASSWORD_IN_VALUE = re.compile(r"(?i)://[^/\s:@]*:[^/\s]+@|\b(password|pwd|accountkey)=[^\s;&]|PRIVATE KEY-----")
# Without these there may be no network, so they stay even with a login in them.
PROXIES = re.compile(r"(?i)(https?|all|no)_proxy")
# Each leads to a socket or a program that acts with the user's rights.
DOORS = re.compile(
    r"SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|(GIT|SUDO)_ASKPASS|GPG_AGENT_INFO|DBUS_.*|(DOCKER|CONTAINER)_(HOST|CONTEXT)"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|TMUX|STY|VSCODE_.*|KUBECONFIG"
)
REGISTRIES = re.compile(
    r"(?i)(PIP|UV|POETRY_HTTP_BASIC|PDM|NPM|PNPM|YARN|BUN|COREPACK|CARGO_REGISTRIES|BUNDLE|COMPOSER)_(?!PUBLISH).*"
    r"|NODE_AUTH_TOKEN|GO(PROXY|AUTH)"
)


def is_secret(name: str, value: str) -> bool:
    if PASSWORD_IN_VALUE.search(value):
        return True
    name = name.upper()
    if NOT_SECRET.fullmatch(name):
        return False
    return bool(SECRET_PART.search(name)) or not SECRET_WORDS.isdisjoint(re.split(r"[^A-Z]+", name))


def is_hidden(name: str, value: str) -> bool:
    if PROXIES.fullmatch(name):
        return False
    return is_secret(name, value) or bool(DOORS.fullmatch(name))
