"""The check refuses each kind of break and accepts each compatible change, on made-up examples."""

import json
import sys
from importlib import import_module
from typing import Annotated

import pytest
import typer

from tests.surface import facts, fronts, python_api, record

REFUSED, ACCEPTED, TO_RECORD = "refused", "accepted", "accepted once it is recorded"


def verdict(before, after):
    recorded, now = facts.parse(facts.dump(set(before))), set(after)
    return REFUSED if facts.breaks(recorded, now) else TO_RECORD if facts.unrecorded(recorded, now) else ACCEPTED


SHOP = """
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Optional
if TYPE_CHECKING:
    from shop.inner import Receipt
__all__ = ["buy", "Basket", "Coupon", "Error", "Closed", "Shop"]

def buy(item, count=1, *, note="") -> "Receipt | None": ...

@dataclass
class Basket:
    owner: str
    items: list[str] = field(default_factory=list)

class Coupon(NamedTuple):
    word: str
    percent: int = 5

class Error(Exception): ...
class Closed(Error, LookupError):
    code = "closed"

class Till:
    def total(self, tax) -> int: ...

class Shop:
    def __init__(self):
        self.till = Till()
    def __enter__(self): ...
    @property
    def state(self) -> Literal["open", "shut"]: ...
"""
INNER = """
from typing import NamedTuple

class Line:
    def price(self) -> float: ...

class Receipt(NamedTuple):
    number: int
    lines: list["Line"]
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    def describe(name, old="", new=""):
        folder = tmp_path / name / "shop"
        folder.mkdir(parents=True)
        for file, text in {"__init__.py": SHOP, "inner.py": INNER}.items():
            (folder / file.replace(old, new)).write_text(text.replace(old, new))
        monkeypatch.syspath_prepend(folder.parent)
        try:
            return python_api.describe([import_module("shop")])
        finally:
            python_api.namespace.cache_clear()
            for module in [one for one in sys.modules if one.partition(".")[0] == "shop"]:
                del sys.modules[module]

    return describe


PYTHON = {
    "export removed": ('"buy", ', "", REFUSED),
    "parameter removed": (', *, note=""', "", REFUSED),
    "required parameter removed": ("self, tax", "self", REFUSED),
    "parameter renamed": ("count=1", "amount=1", REFUSED),
    "parameter moved": ("count=1", "size=0, count=1", REFUSED),
    "made keyword-only": ("count=1, *", "*, count=1", REFUSED),
    "made positional-only": ("item, count", "item, /, count", REFUSED),
    "default changed": ("count=1", "count=2", REFUSED),
    "default removed": ("count=1", "count", REFUSED),
    "required argument added": ('note=""', 'note="", shop', REFUSED),
    "required argument added to a constructor": ("__init__(self)", "__init__(self, name)", REFUSED),
    "required field added": ("=list)", "=list)\n    size: int = field(kw_only=True)", REFUSED),
    "default of a field changed": ("=list)", "=dict)", REFUSED),
    "error code changed": ('"closed"', '"shut"', REFUSED),
    "base class lost": ("Error, LookupError", "Error", REFUSED),
    "taken tuple reordered": ("word: str\n    percent: int = 5", "percent: int\n    word: str", REFUSED),
    "returned tuple reordered": (
        'number: int\n    lines: list["Line"]',
        'lines: list["Line"]\n    number: int',
        REFUSED,
    ),
    "returned tuple grown": ('list["Line"]', 'list["Line"]\n    paid: bool = False', REFUSED),
    "return type changed": ("-> int", "-> str", REFUSED),
    "type of a returned field changed": ("number: int", "number: str", REFUSED),
    "method of a type within a returned type renamed": ("def price", "def cost", REFUSED),
    "attribute renamed": ("self.till", "self.desk", REFUSED),
    "property made a method": ("    @property\n", "", REFUSED),
    "returned value renamed": ('"shut"', '"away"', REFUSED),
    "context manager lost": ("__enter__", "_enter", REFUSED),
    "keyword added": ('note=""', 'gift=False, note=""', ACCEPTED),
    "trailing positional added": ("count=1", "count=1, size=0", ACCEPTED),
    "default added": ("self, tax", "self, tax=0", ACCEPTED),
    "keyword made positional too": ("*, note", "note", ACCEPTED),
    "dataclass grown": ("=list)", "=list)\n    size: int = 0", ACCEPTED),
    "taken tuple grown": ("int = 5", "int = 5\n    once: bool = True", ACCEPTED),
    "inner module moved": ("inner", "papers", ACCEPTED),
    "annotation respelt": ('"Receipt | None"', 'Optional["Receipt"]', ACCEPTED),
    "private method added": ("class Till:", "class Till:\n    def _lock(self, key): ...", ACCEPTED),
    "method added": ("class Till:", "class Till:\n    def lock(self, key): ...", TO_RECORD),
    "returned type exported": ('"Shop"]', '"Shop", "Till"]', TO_RECORD),
    "returned value added": ('"shut"', '"shut", "away"', TO_RECORD),
}


@pytest.mark.parametrize(("old", "new", "expected"), PYTHON.values(), ids=PYTHON)
def test_a_change_to_python(shop, old, new, expected):
    assert old in SHOP + INNER
    assert verdict(shop("before"), shop("after", old, new)) == expected


def command(function):
    app = typer.Typer(add_completion=False)
    app.command()(function)
    return fronts.command("buy", typer.main.get_command(app))


def with_required_option(item, shop: Annotated[str, typer.Option()], count=1): ...


COMMANDS = {
    "option removed": (lambda item: None, REFUSED),
    "option renamed": (lambda item, amount=1: None, REFUSED),
    "default changed": (lambda item, count=2: None, REFUSED),
    "argument removed": (lambda count=1: None, REFUSED),
    "required argument added": (lambda item, shop, count=1: None, REFUSED),
    "required option added": (with_required_option, REFUSED),
    "option added": (lambda item, count=1, note="": None, ACCEPTED),
    "argument renamed": (lambda thing, count=1: None, ACCEPTED),
}


@pytest.mark.parametrize(("changed", "expected"), COMMANDS.values(), ids=COMMANDS)
def test_a_change_to_a_command(changed, expected):
    assert verdict(command(lambda item, count=1: None), command(changed)) == expected


TAKES = """{"type": "object", "required": ["item"], "properties": {
    "item": {"type": "string"}, "count": {"type": "integer", "default": 1}, "size": {"enum": ["S", "L"]}}}"""
DOCUMENT = """{
  "paths": {"/orders": {"post": {
    "parameters": [],
    "requestBody": {"content": {"application/json": {"schema": TAKES}}},
    "responses": {"201": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Receipt"}}}}}}}},
  "components": {"schemas": {
    "Receipt": {"required": ["lines"], "properties": {"lines": {"items": {"$ref": "#/components/schemas/Line"}}}},
    "Line": {"properties": {"price": {"type": "number"}}}}}
}""".replace("TAKES", TAKES)

REQUESTS = {
    "field renamed": ('"count"', '"amount"', REFUSED),
    "field made required": ('["item"]', '["item", "count"]', REFUSED),
    "required field added": ('"item"], "properties": {', '"item", "shop"], "properties": {"shop": {},', REFUSED),
    "default changed": ('"default": 1', '"default": 2', REFUSED),
    "type changed": ('"integer"', '"boolean"', REFUSED),
    "choice removed": ('"S", ', "", REFUSED),
    "field added": ('"size":', '"note": {}, "size":', ACCEPTED),
    "optional object added": ('"size":', '"to": {"required": ["a"], "properties": {"a": {}}}, "size":', ACCEPTED),
    "object allowed too": (
        '"type": "integer"',
        '"anyOf": [{"type": "integer"}, {"type": "object", "required": ["a"], "properties": {"a": {}}}]',
        ACCEPTED,
    ),
    "field made optional": ('["item"]', "[]", ACCEPTED),
    "choice opened": ('"enum": ["S", "L"]', '"type": "string"', ACCEPTED),
}
ROUTES = REQUESTS | {
    "route renamed": ("/orders", "/sales", REFUSED),
    "status changed": ("201", "200", REFUSED),
    "required query added": ("[]", '[{"name": "shop", "in": "query", "required": true, "schema": {}}]', REFUSED),
    "reply field renamed": ('"price"', '"cost"', REFUSED),
    "reply type changed": ('"number"', '"string"', REFUSED),
    "reply field not always sent": ('["lines"]', "[]", REFUSED),
    "query added": ("[]", '[{"name": "shop", "in": "query", "required": false, "schema": {}}]', ACCEPTED),
    "schema renamed": ("Line", "Row", ACCEPTED),
    "reply field added": ('"price":', '"tax": {}, "price":', TO_RECORD),
}


@pytest.mark.parametrize(("old", "new", "expected"), REQUESTS.values(), ids=REQUESTS)
def test_a_change_to_a_tool(old, new, expected):
    assert old in TAKES
    before, after = (fronts.request("tool buy", json.loads(text), {}) for text in (TAKES, TAKES.replace(old, new)))
    assert verdict(before, after) == expected


@pytest.mark.parametrize(("old", "new", "expected"), ROUTES.values(), ids=ROUTES)
def test_a_change_to_a_route(old, new, expected):
    assert old in DOCUMENT
    before, after = (fronts.routes(json.loads(text)) for text in (DOCUMENT, DOCUMENT.replace(old, new)))
    assert verdict(before, after) == expected


BUY, SELL = ("buy", "exists"), ("sell", "exists")


@pytest.fixture
def records(tmp_path):
    (tmp_path / "released").mkdir()
    (tmp_path / "released/1.txt").write_text("buy: exists\n")
    (tmp_path / "added.txt").touch()
    return tmp_path


@pytest.mark.parametrize("removed", [BUY, SELL], ids=["released", "added"])
def test_recording_does_not_hide_a_removal(records, removed):
    record.add({BUY, SELL}, records, ["1"])
    with pytest.raises(SystemExit, match=f"{removed[0]}: no longer exists"):
        record.add({BUY, SELL} - {removed}, records, ["1"])
    assert record.check({BUY, SELL} - {removed}, records, ["1"])[1]
    assert (records / "released/1.txt").read_text() == "buy: exists\n"
    assert (records / "added.txt").read_text() == "sell: exists\n"


def test_a_later_line_does_not_excuse_a_required_argument(records):
    (records / "added.txt").write_text("buy shop: required\n")
    assert record.check({BUY, ("buy shop", "required")}, records, ["1"])[1] == {("buy shop", "newly required")}
