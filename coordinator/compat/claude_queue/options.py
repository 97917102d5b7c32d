"""Parses options as claude-queue does: before the command, and with its error messages."""

from datalayer import Invalid

VALUE_OPTIONS = {"--project": "a directory", "--state-dir": "a directory", "--db": "a path or a URL", "--org": "a name"}

Options = dict[str, str]


def read_command(words: list[str], options: Options) -> tuple[str, list[str]]:
    """The command and its arguments. `options` is filled in place, so that --json applies to a parse error too."""
    words = list(words)
    while words and words[0].startswith("-") and words[0] != "--":
        _take(words, options)
    if words[:1] == ["--"]:
        words = words[1:]
    name, *rest = words or ["help"]
    if name != "add":  # Every word after `add` is part of the message.
        rest = take_common_options(rest, options)
    return name, rest


def take_common_options(words: list[str], options: Options) -> list[str]:
    """Move jetpack's common options, which may also follow the command, into `options`. Return the other words."""
    words = list(words)
    rest = []
    while words:
        if words[0].partition("=")[0] in ("--json", "--db", "--org", "--help", "-h"):
            _take(words, options)
        else:
            rest.append(words.pop(0))
    return rest


def _take(words: list[str], options: Options) -> None:
    word = words.pop(0)
    option, joined, value = word.partition("=")
    if option in VALUE_OPTIONS:
        if not (joined or words):
            raise Invalid(f"{option} requires {VALUE_OPTIONS[option]}")
        if not joined:
            value = words.pop(0)
        options[option] = value
    elif word in ("--shared", "--json", "--help", "-h", "--version", "-V"):
        options[word] = ""
    else:
        raise Invalid(f"unknown global option: {word}")
