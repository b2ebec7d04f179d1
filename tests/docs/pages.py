"""The manual's pages, and the blocks of code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}

_BLOCK = re.compile(r"(?:Save this as `([^`]+)`[^`]*)?```(\w*)\n(.*?)```", re.DOTALL)
_NOT_RUN = re.compile(r"<!-- not run: [^\n]+ -->\n```.*?```", re.DOTALL)


def text_of(page):
    return PAGES[page].read_text()


def blocks(text):
    """For each block but those marked as not run: the file to save it as, its language and text."""
    return _BLOCK.findall(_NOT_RUN.sub("", text))


def rows(page, heading=None):
    """The cells of each table row, on the whole page or under one heading."""
    text = text_of(page)
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| `")]


def names_in(page, heading):
    """The names in the first column."""
    return {name for row in rows(page, heading) for name in re.findall(r"`([\w.]+)", row[0])}
