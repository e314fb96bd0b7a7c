"""The manual's pages as lists of examples, each with what the page quotes or supplies directly below it."""

from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@dataclass
class Block:
    line: int  # Of the opening fence.
    language: str
    text: str
    below: "Block | None" = None  # The next block, if no prose stands between.


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found, previous = [], None
    for token in tokens(page):
        block = None
        if token.type in ("fence", "code_block"):
            language = token.info.partition(" ")[0] or ("bayes" if " ~ " in token.content else "text")
            found.append(block := Block(token.map[0] + 1, language, token.content))
            if previous:
                previous.below = block
        previous = block
    return found


def links(page):
    """The targets of links and pictures within the repository."""
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    return [target for target in targets if target and ":" not in target]
