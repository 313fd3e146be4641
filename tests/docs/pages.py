"""Reads the project's Markdown pages."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from harness import SOURCE

FOLDERS = ("adapters", "bridge", "cli", "config", "docs", "mappings", "packaging", "scripts", "tests")


@dataclass
class Block:
    """A fenced block of code, with the paragraph that comes before it."""
    language: str
    text: str
    introduction: str
    line: int


class Page:
    def __init__(self, name):
        self.name = str(name)
        self.path = SOURCE / name
        self.text = self.path.read_text()
        self._tokens = MarkdownIt().enable("table").parse(self.text)

    def _spans(self):
        return [span for token in self._tokens for span in token.children or []]

    def links(self):
        return [span.attrs.get("href") or span.attrs["src"] for span in self._spans()
                if span.type in ("link_open", "image")]

    def anchors(self):
        """The names that GitHub gives the headings."""
        headings = [self._tokens[at + 1] for at, token in enumerate(self._tokens) if token.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", heading.content.lower()).replace(" ", "-") for heading in headings}

    def code(self):
        """The text of each span of code that stands within a line."""
        return [span.content for span in self._spans() if span.type == "code_inline"]

    def blocks(self):
        for at, token in enumerate(self._tokens):
            if token.type == "fence":
                follows_text = self._tokens[at - 1].type == "paragraph_close"
                introduction = " ".join(self._tokens[at - 2].content.split()) if follows_text else ""
                yield Block(token.info, token.content, introduction, token.map[0] + 1)


def all_pages():
    paths = [*SOURCE.glob("*.md"), *(path for folder in FOLDERS for path in (SOURCE / folder).rglob("*.md"))]
    return [Page(path.relative_to(SOURCE)) for path in sorted(paths)]
