"""Just enough GraphQL to answer gh, which refuses an answer with a field that it did not ask for.

An object is a dict. A field is a value, or a function of its arguments. A field that is missing is null."""

import json
import re

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\.\.\.|-?\w+|[^\s,]')
CONSTANTS = {"true": True, "false": False, "null": None}


class Refusal(Exception):
    """Becomes an entry of `errors`."""

    def __init__(self, message, kind="UNPROCESSABLE"):
        super().__init__(message)
        self.kind = kind


def connection(nodes, page_size=100):
    """A field that is read in pages."""

    def page(first=None, last=None, after=None, **_):
        start = max(0, len(nodes) - last) if last else int(after or 0)
        end = start + min(first or last or page_size, page_size)
        info = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": nodes[start:end], "totalCount": len(nodes), "pageInfo": info}

    return page


def execute(root, query, variables):
    document = Document(query, variables or {})
    try:
        return {"data": document.answer(root, document.operation)}
    except Refusal as refusal:
        return {"data": None, "errors": [{"type": refusal.kind, "message": str(refusal)}]}


class Document:
    def __init__(self, query, variables):
        self._tokens = TOKEN.findall(query)[::-1]
        self._variables = variables
        self._fragments = {}
        while self._tokens:
            heading = self._heading()
            if heading[:1] == ["fragment"]:
                self._fragments[heading[1]] = self._selections()
            else:
                self.operation = self._selections()

    def _heading(self):
        """Skips what comes before a definition's fields, and gives variables their defaults."""
        words = []
        while self._tokens[-1] != "{":
            if self._takes("="):
                name = words[len(words) - words[::-1].index("$")]
                self._variables.setdefault(name, self._value())
            else:
                words.append(self._tokens.pop())
        return words

    def _takes(self, token):
        if self._tokens[-1] != token:
            return False
        self._tokens.pop()
        return True

    def _selections(self):
        """Each is (key, name, arguments, selections). A fragment's key is "..."."""
        if not self._takes("{"):
            return None
        found = []
        while not self._takes("}"):
            key = name = self._tokens.pop()
            if key == "...":
                self._takes("on")
                name = self._tokens.pop()
            elif self._takes(":"):
                name = self._tokens.pop()
            arguments = self._pairs(")") if self._takes("(") else {}
            found.append((key, name, arguments, self._selections()))
        return found

    def _pairs(self, end):
        pairs = {}
        while not self._takes(end):
            name = self._tokens.pop()
            self._takes(":")
            pairs[name] = self._value()
        return pairs

    def _value(self):
        token = self._tokens.pop()
        if token == "$":
            return self._variables.get(self._tokens.pop())
        if token == "{":
            return self._pairs("}")
        if token == "[":
            values = []
            while not self._takes("]"):
                values.append(self._value())
            return values
        if token[0] in '"-0123456789':
            return json.loads(token)
        return CONSTANTS.get(token, token)

    def answer(self, value, selections):
        if value is None or selections is None:
            return value
        if isinstance(value, list):
            return [self.answer(it, selections) for it in value]
        answered = {}
        for key, name, arguments, inner in selections:
            if key != "...":
                field = value.get(name)
                answered[key] = self.answer(field(**arguments) if callable(field) else field, inner)
            elif inner is None:
                answered |= self.answer(value, self._fragments[name])
            elif value.get("__typename", name) == name:
                answered |= self.answer(value, inner)
        return answered
