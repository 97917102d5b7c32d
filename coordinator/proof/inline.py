"""Finds tests that stand in the same file as the code that they test."""

import posixpath
import re
from collections.abc import Iterator

JAVASCRIPT = r"^[ \t]*if \(import\.meta\.vitest\)"
# What opens a test. It ends with the first line that is indented no deeper and does not belong to its opening.
OPENINGS = {
    ".rs": r"^[ \t]*#!?\[(?:cfg\((?:all\(|any\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b|ignore\b|should_panic\b)",
    ".zig": r"^[ \t]*test\b[^\n=]*\{",
    ".d": r"^[ \t]*(?:@\w+ +)*unittest\b",
    ".erl": r"^-ifdef\(TEST\)|^\w+_test_?\(\)",
    ".rkt": r"^\(module[+*] test\b",
    ".ml": r"^[ \t]*let%(?:expect_)?test",
    ".nim": r'^[ \t]*(?:runnableExamples|suite "|test ")',
    ".py": r"^(?:@.*\n)*(?:class \w+\([\w.]*TestCase\)|def test_\w*\(\))",
    **dict.fromkeys((".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"), r"^[ \t]*(?:TEST(?:_F|_P|_CASE)?\(|# *ifdef \w*TEST)"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx", ".mts"), JAVASCRIPT),
}
EXAMPLES = {
    ".rs": r"(?s)//[/!] *```.*?//[/!] *```",
    ".ex": r"(?m)^[ \t]*iex>.*(?:\n[ \t]*[^\s\"].*)*",
}
DOCTEST = re.compile(r"""(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!\"\"\"|'''|```|>>> )\S.*)*""")
DOCUMENTS = (".md", ".rst", ".txt")
CONTINUES = re.compile(r"\s*(?:[{})\]]|$)")
ATTRIBUTE = re.compile(r"\s*(?:#!?\[.*\]\s*$|//|@\w+.*(?<![{}])$)")


def may_hold_tests(path: str) -> bool:
    suffix = posixpath.splitext(path)[1]
    return suffix in OPENINGS or suffix in EXAMPLES or suffix in DOCUMENTS


def inline_tests(path: str, text: str) -> list[str]:
    """Without their layout, so that formatting a file changes none."""
    suffix = posixpath.splitext(path)[1]
    found = re.findall(EXAMPLES[suffix], text) if suffix in EXAMPLES else []
    if suffix in OPENINGS:
        found += _blocks(text, re.compile(OPENINGS[suffix], re.MULTILINE))
    return sorted(re.sub(r"\s+|,(?=\s*[)\]}])", "", it) for it in found)


def doctests(path: str, text: str) -> set[str]:
    if not path.endswith((".py", *DOCUMENTS)):
        return set()
    return {" ".join(it.split()) for it in DOCTEST.findall(text)}


def _blocks(text: str, opening: re.Pattern[str]) -> Iterator[str]:
    position = 0
    while found := opening.search(text, position):
        if re.match(r"\s*(# *ifdef|-ifdef)", found[0]):
            last = re.compile(r"^[#-] *endif|\Z", re.MULTILINE).search(text, found.end())
            position = last.end() if last else len(text)
        else:
            position = _end(text, found.start())
        yield text[found.start() : position]


def _end(text: str, start: int) -> int:
    depth = None
    braces = 0
    for line in re.compile(r".*\n?").finditer(text, start):
        indent = len(line[0]) - len(line[0].lstrip())
        if depth is not None and braces <= 0 and indent <= depth and not CONTINUES.match(line[0]):
            return line.start()
        if depth is None and not ATTRIBUTE.match(line[0]):
            depth = indent
        bare = re.sub(r"""(?<!\\)"(?:\\.|[^"\\])*"|'\\?.'|//.*""", "", line[0])
        braces += bare.count("{") - bare.count("}")
        if depth is not None and braces <= 0 and indent <= depth and bare.rstrip().endswith(("}", ";")):
            return line.end()
    return len(text)
