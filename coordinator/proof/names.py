"""What a file is, going by its path alone."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?i:tests?|specs?|e2e|cypress|test[_-]?(?:data|suite|cases)|[\w.-]+[._-]tests?|(?:unit|self)tests?)"
    r"|tests[_-]\w+|__(?:tests?|mocks|snapshots|fixtures)__|\w*[a-z]Tests?|step_definitions|features/steps)(?:/|$)"
)
TEST_NAME = re.compile(
    r"(?i:^tests?[._-]|^test(?!imon|ament|if|ing|net)\w*\.py$"
    r"|[._-](?:tests?|spec|unittest|cy|e2e|tftest|test-d)\.\w+$|[._-](?:tests?|spec)\.d\.ts$)"
    r"|(?:Tests?|Spec|TestCase|[a-z]IT)\.(?:java|kt|scala|groovy|cs|fs|vb|swift|php|m|mm|hs|cpp|cc)$"
    r"|^Test[A-Z]\w*\.(?:java|kt|cs|php)$|_SUITE\.erl$|\.(?:t|bats|feature|phpt|robot|test)$"
)
FIXTURE = re.compile(
    r"(?:^|/)fixtures?/"
    r"|\.(?:snap|snapshot|golden|ambr|expected)$|[._-](?:approved|verified|expected|golden)\.\w+$"
    r"|(?:^|/)(?:expected|golden)(?:[._-][^/]*)?\.(?:txt|out|json|csv|html|xml)$"
)
RECORDINGS = re.compile(r"(?:^|/)(?:snapshots|goldens?|cassettes)/")
SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(?:ini|toml)|(?:site|user)customize\.py|noxfile\.py|\.coveragerc|\.?nose2?(?:rc|\.cfg)"
    r"|(?:jest|vitest|ava|playwright|cypress|karma|wdio|web-test-runner)[.-](?:[\w.-]+\.)?"
    r"(?:config|conf|setup|workspace)\.\w+|setupTests\.\w+|\.(?:mocharc|taprc|nycrc|c8rc)(?:\.\w+)?|mocha\.opts"
    r"|jasmine\.json|\.rspec|(?:spec|rails|test)_helper\.\w+|phpunit(?:\.dist)?\.xml(?:\.dist)?|nextest\.toml"
    r"|.*\.runsettings|xunit\.runner\.json|testng\.xml|junit-platform\.properties|CTest(?:Config|Custom)\.cmake"
    r"|dart_test\.yaml|\.busted|\.proverc"
)
PYTHON_TOOLS = ("unittest", "pytest", "_pytest", "pluggy", "doctest", "nose", "nose2", "coverage", "tox", "nox")
SOURCE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|groovy|cs|fs|vb|swift|php|rb|exs?|erl|hs|ml|clj[sc]?|lua|p[lm]|t|[rR]"
    r"|jl|dart|zig|d|nim|c|cc|cpp|cxx|h|hpp|m|mm|sh|bash|zsh|bats|ps1|vue|svelte|rkt)$"
)
MARKUP = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".asciidoc", ".org", ".rdoc", ".textile")
DOCUMENT = re.compile(
    r"(?i)(?:readme|licen[cs]e|copying|notice|authors|contribut(?:ors|ing)|change(?:s|log)|history|news|notes|todo"
    r"|thanks|credits|install)(?:[_-][\w-]+)?(?:\.(?:txt|md|markdown|rst|adoc))?"
)
DOCUMENT_FOLDER = re.compile(r"(?i)(?:^|/)(?:docs?|documentation|manual)/")
IN_DOCUMENT_FOLDER = (".txt", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")
REQUIREMENTS = re.compile(r"(?i)(?:requirements|constraints)[^/]*(?:/[^/]*)?\.(?:txt|in)$")
NOT_PROSE = re.compile(r"(?i)(?:^|/)(?:templates?|prompts?)/|CMakeLists\.txt$")


def is_test_file(path: str, globs: Sequence[str] = ()) -> bool:
    """A test, or a helper or fixture of one. The user's globs take the place of the usual names."""
    if globs:
        return any(matches(path, glob) for glob in globs)
    folder, name = posixpath.split(path)
    is_markup = name.endswith(MARKUP)
    if FIXTURE.search(path) or (RECORDINGS.search(path) and not is_source(path)):
        return True
    if is_markup and (DOCUMENT.fullmatch(name) or not re.search(r"(?i)test", folder) or DOCUMENT_FOLDER.match(path)):
        return False
    if path.startswith(".github/workflows/") or (REQUIREMENTS.search(path) and not TEST_FOLDER.search(folder)):
        return False
    return bool(TEST_FOLDER.search(folder) or TEST_NAME.search(name) or name in ("test", "tests"))


def is_test_settings(path: str) -> bool:
    return bool(SETTINGS.fullmatch(posixpath.basename(path))) or "node_modules/.bin/" in path


def is_source(path: str) -> bool:
    return bool(SOURCE.search(path))


def is_shell(path: str) -> bool:
    """A program with no suffix is taken to be a shell's script."""
    return posixpath.splitext(path)[1] in ("", ".sh", ".bash", ".zsh")


def is_prose(path: str) -> bool:
    name = posixpath.basename(path)
    if NOT_PROSE.search(path) or REQUIREMENTS.search(path) or is_test_file(path):
        return False
    if name.lower().endswith(MARKUP):
        return True
    if DOCUMENT.fullmatch(name):
        return "." in name or name.isupper()  # `install` and `todo` are programs.
    return bool(DOCUMENT_FOLDER.search(path)) and name.endswith(IN_DOCUMENT_FOLDER)


def matches(path: str, glob: str) -> bool:
    """`*` crosses folders, a glob with no slash matches at any depth, and a folder stands for all that it holds."""
    glob = glob.removeprefix("./").strip("/")
    if choice := re.search(r"\{([^{}]*,[^{}]*)\}", glob):
        return any(matches(path, glob.replace(choice[0], it, 1)) for it in choice[1].split(","))
    forms = {glob, glob.replace("**/", "")}
    if "/" not in glob:
        forms.add(f"*/{glob}")
    return any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms)
