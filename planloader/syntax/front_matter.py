"""The block between two `---` lines at the top of a file."""

import re
from typing import Any, NamedTuple

_BLOCK = re.compile(
    r"\s*+---[ \t]*+\n(?=(?:\s*+# .*+\n)?\s*+[\w-]++[ \t]*+:)"
    r"((?:(?!---|\.\.\.|##|- \[.\]).*+\n)*+)(?:---|\.\.\.)[ \t]*+$",
    re.M,
)
_EXACT = re.compile(r"^jetpack: *exact *$", re.M)
_MOST_CHARACTERS = 500_000
_MOST_LEVELS = 20


class Mapping(dict[str, Any]):
    """A YAML mapping that knows where it is. Its values are strings, lists and mappings."""

    start = 0
    """An index into the file's lines."""
    lines: dict[str, int]
    """The same for each key."""

    def text(self, key: str) -> str:
        value = self.get(key)
        return " ".join(value.split()) if isinstance(value, str) else ""


class FrontMatter(NamedTuple):
    text: str = ""
    start: int = 0
    """The index of the first line of `text`."""
    end: int = 0
    """The index of the first line after the block."""

    @property
    def exact(self) -> bool:
        return bool(_EXACT.search(self.text))

    def value(self, key: str) -> str | None:
        """One of our own keys. Its value is the rest of its line, since a title need not be valid YAML."""
        found = re.search(rf"^{key}: (.+)", self.text, re.M)
        return found[1] if found else None

    def line_of(self, key: str) -> int | None:
        found = re.search(rf"^{key}[ \t]*+:", self.text, re.M)
        return self.start + self.text.count("\n", 0, found.start()) + 1 if found else None

    def data(self) -> Mapping:
        """The block as YAML, or a ValueError. Only the parser's events are used, so no tag or alias is expanded."""
        import yaml

        if len(self.text) > _MOST_CHARACTERS:
            raise ValueError(f"the front matter is over {_MOST_CHARACTERS:,} characters")
        # Each collection that is still open: its line, and its values with theirs.
        open_lists: list[tuple[int, list[tuple[int, Any]]]] = [(0, [])]
        try:
            for event in yaml.parse(self.text, yaml.SafeLoader):
                if isinstance(event, yaml.AliasEvent) or len(open_lists) > _MOST_LEVELS:
                    raise ValueError("the front matter has an alias, or is nested too deeply")
                line = self.start + (event.start_mark.line if event.start_mark else 0)
                if isinstance(event, yaml.CollectionStartEvent):
                    open_lists.append((line, []))
                elif isinstance(event, yaml.CollectionEndEvent):
                    line, values = open_lists.pop()
                    is_list = isinstance(event, yaml.SequenceEndEvent)
                    collection = [value for _, value in values] if is_list else _mapping(values, line)
                    open_lists[-1][1].append((line, collection))
                elif isinstance(event, yaml.ScalarEvent):
                    # A YAML escape can give a NUL or a lone surrogate, which the stores refuse.
                    open_lists[-1][1].append((line, event.value.encode(errors="replace").decode().replace("\0", "")))
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f" on line {self.start + mark.line + 1}" if mark else ""
            raise ValueError(f"the front matter is not valid YAML{place}") from None
        return next((value for _, value in open_lists[0][1] if isinstance(value, Mapping)), Mapping())


def _mapping(keys_and_values: list[tuple[int, Any]], start: int) -> Mapping:
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    mapping = Mapping()
    mapping.start = start
    mapping.lines = {}
    for (line, key), (_, value) in pairs:
        if isinstance(key, str):
            mapping[key] = value
            mapping.lines[key] = line
    return mapping


def read_front_matter(text: str) -> FrontMatter:
    if not (block := _BLOCK.match(text)):
        return FrontMatter()
    return FrontMatter(block[1], text.count("\n", 0, block.start(1)), block[0].count("\n") + 1)
