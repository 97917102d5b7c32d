"""Parses options as claude-queue does: before the command, and with its error messages."""

from datalayer import Invalid

VALUE_OPTIONS = {"--project": "a directory", "--state-dir": "a directory", "--db": "a path or a URL", "--org": "a name"}

Options = dict[str, str]


def read_command(words: list[str], options: Options) -> tuple[str, list[str]]:
    """The command and its arguments. `options` is filled in place, so that --json applies to a parse error too."""
    words = list(words)
    while words and words[0].startswith("-") and words[0] != "--":
        _take(words, options)
    name, *rest = words[words[:1] == ["--"] :] or ["help"]
    # Every word after `add` is part of the message.
    return name, rest if name == "add" else take_common_options(rest, options)


def take_common_options(words: list[str], options: Options) -> list[str]:
    """Move jetpack's common options, which may also follow the command, into `options`. Return the other words."""
    words, rest = list(words), []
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
        options[option] = value if joined else words.pop(0)
    elif word in ("--shared", "--json", "--help", "-h", "--version", "-V"):
        options[word] = ""
    else:
        raise Invalid(f"unknown global option: {word}")
