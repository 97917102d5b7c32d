"""markdown-it, set up to split a plan into a flat list of blocks.

Its list rule is replaced by one that gives a single token per item and leaves nesting to the outline. This allows
any depth, accepts children that are indented less than CommonMark requires, and is fast on long lists.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

BULLET = r"(?:[-*+•]|\d{1,9}[.)])"
COLOUR_CODE = r"\x1b\[[\d;]*+[mK]"
# A box needs no space after its bullet, and no bullet.
_ITEM = re.compile(rf"({BULLET}|(?=\[[ xX]\] ))(?:[ \t]++|$|(?=\[[ xX]\] ))(.*)")
_FENCE = re.compile(r"(`{3,}+(?!.*`)|~{3,}+)[ \t]*+(\S*)")
_MARKDOWN = frozenset({"markdown", "md", "mdx"})


def _text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _push(state: StateBlock, kind: str, start: int, end: int) -> Token:
    token = Token(kind, "", 0, map=[start, end])
    state.tokens.append(token)
    state.line = end
    return token


def _item(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A bullet and the rest of its first paragraph."""
    item = _ITEM.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start])
    if not item or (item[2][:1] == item[1] and not item[2].strip(item[1] + " \t")):  # "* * *" is a rule
        return False
    if not silent:
        line = start + 1
        while line < end and _continues_item(state, line, end, state.sCount[start]):
            line += 1
        token = _push(state, "item", start, line)
        token.markup, token.content = item.groups()
    return True


def _continues_item(state: StateBlock, line: int, end: int, indent: int) -> bool:
    if state.sCount[line] <= indent:
        return state.src[state.bMarks[line] + state.tShift[line]].islower()
    interruptions = state.md.block.ruler.getRules("paragraph")
    return not state.isEmpty(line) and not any(rule(state, line, end, True) for rule in interruptions)


def _fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    opening = _FENCE.match(_text(state, start))
    if not opening or silent:
        return bool(opening)
    fence = opening[1]
    language = opening[2].lower()
    nests = language in _MARKDOWN and state.env.get("fences_nest", True)
    stop, closed = _fence_end(state, start, end, fence, nests)
    if nests and not closed:
        # Trying again at each later fence would take quadratic time.
        state.env["fences_nest"] = False
        stop, closed = _fence_end(state, start, end, fence, nests=False)
    token = _push(state, "fence" if closed else "unclosed_fence", start, stop)
    token.info = language
    return True


def _fence_end(state: StateBlock, start: int, end: int, fence: str, nests: bool) -> tuple[int, bool]:
    """The line after a fence, and whether the fence was closed."""
    indent = state.sCount[start]
    depth = 1
    for line in range(start + 1, end):
        text = _text(state, line)
        if text.startswith(fence) and state.sCount[line] < indent + 4:
            names_a_language = bool(text.strip(fence[0] + " \t"))
            if not names_a_language:
                depth -= 1
            elif nests:
                depth += 1
            if depth == 0:
                return line + 1, True
        elif state.sCount[line] < indent - 1 and (_ITEM.match(text) or text.startswith("##")):
            return line, False
    return end, False


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    line = start
    while line < end and _text(state, line).startswith(">"):
        if silent:
            return True
        line += 1
    if line > start:
        _push(state, "quote", start, line)
    return line > start


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not _text(state, start).startswith("<!--"):
        return False
    if not silent:
        last = next((line for line in range(start, end) if "-->" in _text(state, line)), None)
        if last is None:
            _push(state, "unclosed_comment", start, end)
        else:
            _push(state, "comment", start, last + 1)
    return True


def _parser() -> MarkdownIt:
    parser = MarkdownIt("zero").enable(["table", "hr", "heading", "lheading"])
    for name, rule in {"item": _item, "code_fence": _fence, "quote": _quote, "comment": _comment}.items():
        parser.block.ruler.before("table", name, rule, {"alt": ["paragraph", "blockquote"]})
    return parser


_PARSER = _parser()


def read_blocks(text: str, first_line: int) -> tuple[list[Token], list[int]]:
    """The blocks from `first_line` on, and every line's indentation in columns."""
    state = StateBlock(text, _PARSER, {}, [])
    _PARSER.block.tokenize(state, first_line, state.lineMax)
    return state.tokens, state.sCount
