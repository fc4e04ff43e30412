"""Splitting a document's text into passages that are short enough to cite."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from app.domain.errors import Invalid

BLOCK_CHARACTERS = 2000
MAX_BLOCKS = 20_000
_HEADING_CHARACTERS = 200
_MARKDOWN_LINES = 500_000

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)[ \t]*")
_ITEM = re.compile(r"\s*(?:[-*+>|]|\d+[.)])\s")
_FRONT_MATTER = re.compile(r"\A---\n\w[\w-]*:.*\n(?:.+\n){0,100}?---\n")


class Passage(NamedTuple):
    text: str
    page: int | None = None
    heading: str | None = None


def split_text(text: str) -> list[Passage]:
    return _bounded(map(Passage, _BLANK_LINE.split(text)))


def split_pages(pages: Iterable[str]) -> list[Passage]:
    return _bounded(
        Passage(paragraph, page=number)
        for number, page in enumerate(pages, 1)
        for paragraph in _BLANK_LINE.split(page)
    )


def split_markdown(text: str) -> list[Passage]:
    if text.count("\n") > _MARKDOWN_LINES:
        message = f"The limit is {_MARKDOWN_LINES:,} lines a file. Upload it in several parts."
        raise Invalid.at("file", "limit_exceeded", message)
    return _bounded(_markdown_paragraphs(_FRONT_MATTER.sub("", text)))


def _markdown_paragraphs(text: str) -> Iterator[Passage]:
    """Yield paragraphs with their headings. Fenced code stays whole, and holds no heading."""
    titles: dict[int, str] = {}
    lines: list[str] = []
    heading, fence = None, ""
    for line in text.split("\n"):
        level, title = 0, ""
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif opened := _FENCE.match(line):
            fence = opened[1]
        elif marks := _HEADING.match(line):
            level, title = len(marks[1]), line[marks.end() :].strip()
            if (unclosed := title.rstrip("#")).endswith(" "):
                title = unclosed
        elif rule := _UNDERLINE.fullmatch(line):
            if len(lines) == 1 and not _ITEM.match(lines[0]):
                level, title = 1 if "=" in rule[1] else 2, lines.pop()
            elif len(rule[1]) > 2:
                line = ""
        if not level and (fence or line.strip()):
            lines.append(line)
            continue
        if lines:
            yield Passage("\n".join(lines), heading=heading)
            lines = []
        if level:
            titles = {above: name for above, name in titles.items() if above < level}
            titles[level] = title.strip()[:_HEADING_CHARACTERS]
            heading = " > ".join(filter(None, titles.values())) or None
    yield Passage("\n".join(lines), heading=heading)


def _bounded(paragraphs: Iterable[Passage]) -> list[Passage]:
    pieces = (p._replace(text=piece) for p in paragraphs for piece in _pieces(p.text))
    if len(passages := list(islice(pieces, MAX_BLOCKS + 1))) > MAX_BLOCKS:
        message = f"The limit is {MAX_BLOCKS:,} blocks a file. Upload it in several parts."
        raise Invalid.at("file", "limit_exceeded", message)
    return passages


def _pieces(text: str) -> Iterator[str]:
    """Cut a long paragraph after a sentence, or else a line or a word."""
    start = 0
    while start < len(text):
        stop = start + BLOCK_CHARACTERS
        if stop < len(text):
            earliest = stop - BLOCK_CHARACTERS // 2
            ends = (text.rfind(mark, earliest, stop) for mark in (".\n", ". ", "。", "\n", " "))
            stop = next((end + 1 for end in ends if end >= 0), stop)
        if piece := text[start:stop].strip():
            yield "\n".join(line.rstrip() for line in piece.split("\n"))
        start = stop
