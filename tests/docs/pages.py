"""The project's Markdown pages, and the code blocks in them."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/**/*.md", "[!.]*/README.md")
    for path in ROOT.glob(pattern)
)
TOO_SLOW = "<!-- too slow for the tests -->"


@dataclass
class Block:
    language: str
    text: str
    line: int
    too_slow: bool


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def tokens(text):
    return MarkdownIt().enable("table").parse(text)


def blocks(text):
    """The fenced blocks; indented ones are synopses. The rule gives each a token before it."""
    return [
        Block(token.info, token.content, token.map[0], before.content.strip() == TOO_SLOW)
        for before, token in pairwise(tokens(f"---\n{text}"))
        if token.type == "fence"
    ]


def listings(page, *languages):
    return [block.text for block in blocks(read(page)) if block.language in languages]
