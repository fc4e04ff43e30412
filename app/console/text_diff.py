"""What differs between two texts, in bounded time. difflib's is cubic on repetitive text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Literal

Mark = Literal["same", "removed", "added"]
Piece = tuple[Mark, str]

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORDS = re.compile(r"(?:[^\W\u3040-\u9fff]+|.)\s*", re.DOTALL)
_SENTENCES = re.compile(r"[^.\n]*[.\n]+|[^.\n]+")
_BEFORE_WORD = re.compile(r"\s(?=\S)")
_UP_TO_LAST_WORD = re.compile(rf".*{_BEFORE_WORD.pattern}", re.DOTALL)
_MAX_TOKENS = 5000


def diff(before: str, after: str) -> list[Piece]:
    """Compare by words. A long stretch that differs is compared by sentences, or as a whole."""
    # The server does not need this library until a page compares two texts.
    from rapidfuzz.distance import Postfix, Prefix

    # Splitting into words takes most of the time, so the ends that both share are set aside.
    found = _UP_TO_LAST_WORD.match(before, 0, Prefix.similarity(before, after))
    head = found[0] if found else ""
    before, after = before.removeprefix(head), after.removeprefix(head)
    found = _BEFORE_WORD.search(before, len(before) - Postfix.similarity(before, after))
    tail = before[found.end() :] if found else ""
    middle = _pieces(before.removesuffix(tail), after.removesuffix(tail), (_WORDS, _SENTENCES))
    pieces: list[Piece] = [("same", head), *middle, ("same", tail)]
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(mark, "".join(text for _, text in run)) for mark, run in runs]


def _pieces(before: str, after: str, grains: Sequence[re.Pattern[str]]) -> list[Piece]:
    if not grains:
        return [("removed", before), ("added", after)]
    old, new = grains[0].findall(before), grains[0].findall(after)
    head = _common_start(old, new)
    old, new = old[len(head) :], new[len(head) :]
    tail = _common_start(old[::-1], new[::-1])[::-1]
    old, new = old[: len(old) - len(tail)], new[: len(new) - len(tail)]
    if max(len(old), len(new)) <= _MAX_TOKENS:
        middle = list(_aligned_from_end(old, new))[::-1]
    else:
        middle = _pieces("".join(old), "".join(new), grains[1:])
    return [("same", "".join(head)), *middle, ("same", "".join(tail))]


def _common_start(old: list[str], new: list[str]) -> list[str]:
    return [a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))]


def _aligned_from_end(old: list[str], new: list[str]) -> Iterator[Piece]:
    """Find a longest common subsequence, holding each row of its table in one integer.

    Bit j of row i is set where `new[j]` adds nothing to the subsequence of `old[:i]`.
    """
    places: dict[str, int] = defaultdict(int)
    for j, token in enumerate(new):
        places[token] |= 1 << j
    rows = [(1 << len(new)) - 1]
    for token in old:
        matches = rows[-1] & places[token]
        rows.append(((rows[-1] + matches) | (rows[-1] - matches)) & rows[0])
    i, j = len(old), len(new)
    while i or j:
        if i and j and old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
            yield "same", old[i]
        elif j and rows[i] >> (j - 1) & 1:
            j -= 1
            yield "added", new[j]
        else:
            i -= 1
            yield "removed", old[i]
