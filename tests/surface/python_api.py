"""Facts about what packages export, and about every type that a caller can get from them.

A class goes by its name alone, so that its module may move.
"""

import ast
import dataclasses
import inspect
import sys
import textwrap
from functools import cache, cached_property
from types import NoneType, SimpleNamespace, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

from tests.surface.facts import default

PROTOCOLS = ("__enter__", "__exit__", "__iter__", "__len__", "__contains__", "__getitem__", "__call__")
UNKNOWN = inspect.Signature.empty


def describe(packages, never_constructed=()):
    exports = {f"{one.__name__}.{name}": getattr(one, name) for one in packages for name in one.__all__}
    walk = Walk({package.__name__ for package in packages})
    facts = set()
    for path, value in exports.items():
        if inspect.isclass(value):
            walk.meet(value)
            facts |= {(path, f"is the class {value.__name__}"), *bases(value, exports.values())}
            facts.update(() if value in never_constructed else constructor(value))
        else:
            facts.update(walk.member(path, value))
    while walk.waiting:
        facts.update(walk.members(walk.waiting.pop()))
    return facts


class Walk:
    """Follows return annotations and fields to the packages' own classes."""

    def __init__(self, packages):
        self.packages, self.classes, self.waiting = packages, {}, []

    def owns(self, kind):
        return inspect.isclass(kind) and kind.__module__.partition(".")[0] in self.packages

    def meet(self, kind):
        if kind.__name__ not in self.classes:
            self.classes[kind.__name__] = kind
            self.waiting.append(kind)
        assert self.classes[kind.__name__] is kind, f"Two public classes are named {kind.__name__}. Rename the new one."

    def members(self, kind):
        yield kind.__name__, "exists"
        found = {}
        for base in filter(self.owns, reversed(kind.__mro__)):
            fields = attributes(base) | resolve(inspect.get_annotations(base), base.__module__)
            found |= {name: self.member(f"{kind.__name__}.{name}", value) for name, value in vars(base).items()}
            found |= {name: self.gives(f"{kind.__name__}.{name}", hint) for name, hint in fields.items()}
        for name, facts in found.items():
            if name in PROTOCOLS:
                yield f"{kind.__name__}.{name}", "exists"
            elif not name.startswith("_"):
                yield from facts

    def member(self, path, value):
        if isinstance(value, property | cached_property):
            yield from self.gives(path, returns(value.fget if isinstance(value, property) else value.func))
        elif isinstance(value, classmethod | staticmethod):
            yield path, "needs no instance"
            yield from self.function(path, value.__func__)
        elif callable(value):
            yield from self.function(path, value)
        else:
            yield path, "exists"

    def function(self, path, function):
        yield path, "is awaited" if inspect.iscoroutinefunction(function) else "is called"
        yield from parameters(f"{path} ", function)
        yield from self.gives(path, returns(function), "returns")

    def gives(self, path, hint, verb="is"):
        yield path, "exists"
        if hint is not UNKNOWN:
            yield path, f"{verb} {spell(hint)}"
        for part in parts(hint):
            if get_origin(part) is Literal:
                yield from ((path, f"may be {value!r}") for value in get_args(part))
            elif self.owns(part):
                self.meet(part)
                if hasattr(part, "_fields"):  # Callers may unpack what they are given, so it cannot even grow.
                    yield part.__name__, f"unpacks as {', '.join(part._fields)}"


def bases(kind, exported):
    for base in kind.__mro__[1:-1]:
        if base in exported or base.__module__ == "builtins":
            yield kind.__name__, f"inherits {base.__name__}"
    if issubclass(kind, Exception) and hasattr(kind, "code"):
        yield kind.__name__, f"has the code {kind.code}"


def constructor(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    made = {field.name: field.default_factory() for field in fields if callable(field.default_factory)}
    for method in (kind.__new__, kind.__init__):
        if inspect.isfunction(method):
            yield from parameters(f"{kind.__name__}.", method, made)


def parameters(prefix, function, made=None):
    taken = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls", "_cls")]
    for position, one in enumerate(taken):
        name = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, one.name)
        if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD, one.VAR_POSITIONAL):
            yield prefix + name, f"at position {position}"
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
            yield prefix + name, "by name"
        if name != one.name:
            yield prefix + name, "optional"
        elif one.default is one.empty:
            yield prefix + name, "required"
        else:
            yield from default(prefix + name, (made or {}).get(name, one.default))


def attributes(kind):
    """What `__init__` sets on `self`, with its type if it is annotated, an argument or a new instance."""
    init = vars(kind).get("__init__")
    if not inspect.isfunction(init) or dataclasses.is_dataclass(kind):
        return {}
    names, hints, found = namespace(kind.__module__), resolve(init.__annotations__, kind.__module__), {}
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init)))):
        match node:
            case ast.AnnAssign(ast.Attribute(ast.Name("self"), name), annotation) if not name.startswith("_"):
                found |= resolve({name: ast.unparse(annotation)}, kind.__module__)
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], ast.Name(argument)):
                found[name] = hints.get(argument, UNKNOWN)
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], ast.Call(ast.Name(called))):
                found[name] = names[called] if inspect.isclass(names.get(called)) else hints.get(name, UNKNOWN)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                found.setdefault(name, UNKNOWN)
    return found


@cache
def namespace(module):
    """A module's names as a type checker sees them."""
    names = dict(vars(sys.modules[module]))
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            exec(compile(ast.Module(node.body, []), module, "exec"), names)
    return names


def resolve(annotations, module):
    return get_type_hints(SimpleNamespace(__annotations__=annotations), namespace(module), {})


def returns(function):
    return resolve(function.__annotations__, function.__module__).get("return", UNKNOWN)


def parts(hint):
    yield get_origin(hint) if inspect.isclass(get_origin(hint)) else hint
    for argument in hint if isinstance(hint, list) else get_args(hint):
        yield from parts(argument)


def spell(hint):
    """The same however the annotation is written, and on every version of Python."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType, Literal):
        return " | ".join(sorted({spell(type(one) if origin is Literal else one) for one in arguments}))
    if isinstance(hint, list):
        return f"[{', '.join(map(spell, hint))}]"
    if origin:
        return spell(origin) + spell(list(arguments))
    return {NoneType: "None", ...: "..."}.get(hint) or hint.__name__
