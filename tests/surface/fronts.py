"""Facts about commands, routes and tools. A JSON shape goes by where it is sent, never by the name of its schema."""

from tests.surface.facts import default


def command(path, given):
    yield path, "exists"
    arguments = [one for one in given.params if one.param_type_name == "argument"]
    for one in given.params:
        # Nobody types the name of an argument.
        names = [f"<{arguments.index(one) + 1}>"] if one in arguments else [*one.opts, *one.secondary_opts]
        for subject in (f"{path} {name}" for name in names):
            yield from [(subject, "required")] if one.required else default(subject, one.default)
            yield from ((subject, claim) for claim in usage(one))
    for word, inner in getattr(given, "commands", {}).items():
        yield from command(f"{path} {word}", inner)


def usage(parameter):
    if getattr(parameter, "is_flag", False):
        yield "takes no value"
    elif choices := getattr(parameter.type, "choices", ()):
        yield from (f"accepts {choice!r}" for choice in choices)
    else:
        yield "accepts string"
    if parameter.multiple or parameter.nargs == -1:
        yield "repeats"
    if parameter.envvar:
        yield f"reads {parameter.envvar}"


def routes(document):
    shapes = document.get("components", {}).get("schemas", {})
    for path, methods in document["paths"].items():
        for method, described in methods.items():
            route = f"{method.upper()} {path}"
            yield route, "exists"
            for one in described.get("parameters", ()):
                yield from field(f"{route} {one['in']}:{one['name']}", one["schema"], one["required"], shapes)
            for media, body in described.get("requestBody", {}).get("content", {}).items():
                yield route, f"takes {media}"
                yield from request(route, body["schema"], shapes)
            for status, response in described["responses"].items():
                subject = f"{route} -> {status if status < '400' else 'error'}"
                for media, body in response["content"].items():
                    yield subject, f"comes as {media}"
                    yield from reply(subject, body["schema"], shapes)


def forms(schema, shapes):
    """The alternatives that a schema allows."""
    if "$ref" in schema:
        return forms(shapes[schema["$ref"].rpartition("/")[2]], shapes)
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return [form for one in alternatives for form in forms(one, shapes)]
    return [schema]


def values(form):
    return [form["const"]] if "const" in form else form.get("enum", [])


def elements(form):
    return [form[key] for key in ("items", "additionalProperties") if isinstance(form.get(key), dict)]


def field(subject, schema, required, shapes):
    yield from [(subject, "required")] if required else default(subject, schema.get("default"))
    yield from request(subject, schema, shapes)


def request(subject, schema, shapes):
    for form in forms(schema, shapes):
        yield from ((subject, f"accepts {one}") for one in [*map(repr, values(form))] or [form.get("type", "any")])
        for name, inner in form.get("properties", {}).items():
            yield from field(f"{subject} {name}", inner, name in form.get("required", ()), shapes)
        for inner in elements(form):
            yield from request(f"{subject} *", inner, shapes)


def reply(subject, schema, shapes, within=()):
    allowed = forms(schema, shapes)
    if schema:
        yield subject, f"is {' | '.join(sorted({form.get('type', 'any') for form in allowed}))}"
    for form in (form for form in allowed if form not in within):
        yield from ((subject, f"may be {value!r}") for value in values(form))
        for name, inner in form.get("properties", {}).items():
            yield f"{subject}.{name}", "exists"
            if name in form.get("required", ()):
                yield f"{subject}.{name}", "is always sent"
            yield from reply(f"{subject}.{name}", inner, shapes, (*within, form))
        for inner in elements(form):
            yield from reply(f"{subject}.*", inner, shapes, (*within, form))
