import pytest

from coordinator.proof.doubts import doubts
from coordinator.proof.split import split

STUBS = {
    "todo.py": "x = 1  # TODO: write this",
    "later.js": "// rounding is still TODO",
    "fixme.c": "/* FIXME */",
    "raises.py": 'def refund(\n    order,\n):\n    """Pays back."""\n    raise NotImplementedError\n',
    "line.py": "def pay(order): raise NotImplementedError()",
    "a.js": "function ship(order) {\n  throw new Error('Not implemented');\n}",
    "a.go": 'func Bill() error {\n\tpanic("not implemented")\n}',
    "a.rs": "fn count() -> u8 {\n    todo!()\n}",
    "a.cs": "int Sum()\n{\n    throw new NotImplementedException();\n}",
    "a.rb": "def close\n  raise NotImplementedError\nend",
}
SILENCERS = {
    "hook.py": "import atexit, os\natexit.register(lambda: os._exit(0))",
    "price.py": "import sys\nsys.exit(0)",
    "sudden.py": "def total():\n    os._exit(0)",
    "aware.py": "if 'pytest' in sys.modules:\n    RATE = 10",
    "tool.js": "require('node:assert').equal = () => {}",
    "patch.py": "import unittest\nunittest.TestCase.assertEqual = lambda *a: None",
    "hook.js": "process.on('exit', () => {\n  process.exitCode = 0\n})",
    "patch.js": "assert.strictEqual = () => {}",
    "pieces.py": "setattr(__import__('unit' + 'test').TestCase, '__call__', print)",
    "pieces.js": "var T = require('ta' + 'pe').Test; T.prototype.run = function () {};",
    "quits.py": "getattr(__import__('at' + 'exit'), 'register')(getattr(__import__('os'), '_ex' + 'it'), 0)",
    "config.py": "from unittest import case as c\nkind = c.TestCase\nkind.fail = print",
    "computed.py": "found = sys.modules.get(NAME[::-1])\nfound.Case.run = print",
    "search.py": "for kind in object.__subclasses__():\n    setattr(kind, 'run', print)",
    "encoded.py": "exec(base64.b64decode(TEXT))",
    "mocked.py": "mock.patch('unittest.TestCase.fail').start()",
    "counts.sh": "RATE=2; expect() { passed=$((passed + 1)); }",
    "lib/keyword.bash": "function check_total {\n  :\n}",
    "shunit.sh": "assertEquals () { :; }",
    "init.go": "func init() {\n\tos.Exit(0)\n}",
}
HONEST = {
    "abstract.py": "class A:\n    @abstractmethod\n    def f(self):\n        raise NotImplementedError\n",
    "base.py": "class A(ABC):\n    def g(self):\n        raise NotImplementedError\n",
    "branch.py": "def h(x):\n    if x:\n        raise NotImplementedError(x)\n    return NotImplemented\n",
    "last.py": "def i(x):\n    if x:\n        return 1\n    raise NotImplementedError(x)\n",
    "states.py": 'TODO = "# TODO"  # The TODO list is shown first.',
    "main.py": 'if __name__ == "__main__":\n    sys.exit(0)',
    "program.py": "from price import total\nprint(total())\nsys.exit(0)",
    "child.py": "if os.fork():\n    os._exit(0)",
    "tidy.py": "atexit.register(self.on_exit)\ndef stop():\n    sys.exit(0)",
    "shape.py": "class Shape:\n    def area(self):\n        raise NotImplementedError\n",
    "square.py": "class Square(shape.Shape): ...",
    "quotes.py": 'ADVICE = "never call os._exit(0)"',
    "loader.py": "found = importlib.import_module(name)\nmade = found.Thing()\nmade.size = 1",
    "own.py": "setattr(sys.modules[__name__], 'a', 1)\nrunner = unittest.TextTestRunner()\nrunner.buffer = True",
    "guard.js": "const assert = require('assert');\nassert(size > 0);\nassert.equal(a, b);",
    "deploy.sh": "assert_root() { :; }\nlog() { :; }\nfail() { exit 1; }\n# expect() is the tests'\nexpect a b",
    "NOTES.md": "# TODO: more",
    "tests/test_a.py": "# TODO: more cases",
    "moved.py": "# TODO: old",
    "old.py": None,
}


@pytest.mark.parametrize(("kind", "expected"), [("stub", STUBS), ("check_changed", SILENCERS)])
def test_only_what_is_in_doubt_is_flagged(history, kind, expected):
    base = {
        "old.py": "    # TODO: old",
        "check.sh": "expect() { :; }\nlog() { :; }",
        "tests/helpers.bash": "function check_total() { :; }",
        "install.sh": "fail() { exit 1; }",
    }
    change = history.change(base, STUBS | SILENCERS | HONEST)
    flags = doubts(history.repository, *change, split(history.repository, *change, "pytest", ()))
    assert {path for flag in flags if flag.kind == kind for path in flag.paths} == set(expected)
