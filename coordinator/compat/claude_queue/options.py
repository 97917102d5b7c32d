"""Reads options as claude-queue does: before the command, and with errors of its own."""

from datalayer import Invalid

VALUED = {"--project": "a directory", "--state-dir": "a directory", "--db": "a path or a URL", "--org": "a name"}

Options = dict[str, str]


def read_command(words: list[str], options: Options) -> tuple[str, list[str]]:
    """The command and its words. `options` holds those read so far, even if a later one is refused."""
    words = list(words)
    while words and words[0].startswith("-") and words[0] != "--":
        _take(words, options)
    name, *rest = words[words[:1] == ["--"] :] or ["help"]
    return name, rest if name == "add" else without_jetpacks(rest, options)  # To add, everything is the message.


def without_jetpacks(words: list[str], options: Options) -> list[str]:
    """As in jetpack's other commands, these may come last."""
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
    if option in VALUED:
        if not (joined or words):
            raise Invalid(f"{option} requires {VALUED[option]}")
        options[option] = value if joined else words.pop(0)
    elif word in ("--shared", "--json", "--help", "-h", "--version", "-V"):
        options[word] = ""
    else:
        raise Invalid(f"unknown global option: {word}")
