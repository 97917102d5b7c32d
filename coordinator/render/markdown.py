"""Users' and agents' markdown as HTML that can do nothing: no raw HTML, no images, and only links to the web."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup

from coordinator.render.svg.markup import showable

MOST_CHARACTERS = 50_000
WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(WEB_LINK.match(url))


# A result is often a command's output, so its line ends are kept.
_parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")


@lru_cache(maxsize=64)
def to_html(text: str) -> Markup:
    """What lies past the limit is shown as plain text."""
    text = showable(text)
    tokens = _parser.parse(text[:MOST_CHARACTERS])
    for token in (it for block in tokens for it in (block, *(block.children or ()))):
        token.attrs.pop("style", None)  # A table's alignment, which the board's policy forbids inline.
        if token.type == "link_open":
            token.attrs["rel"] = "noreferrer nofollow"
        elif token.type in ("heading_open", "heading_close"):  # Rank its headings below those of the page.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    html = Markup(_parser.renderer.render(tokens, _parser.options, {}))
    rest = text[MOST_CHARACTERS:]
    return html + Markup("<pre>{}</pre>").format(rest) if rest else html
