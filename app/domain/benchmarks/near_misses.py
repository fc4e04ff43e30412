"""Finding the values that a misspelt one was probably meant to be."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from unicodedata import normalize

_ACCENTS = re.compile("[\u0300-\u036f]")
# A separator between two digits is kept, since it tells 1.11 from 11.1.
_SEPARATORS = re.compile(r"(?<!\d)[\s_.-]+|[\s_.-]+(?!\d)")
_PLURAL = re.compile(r"(?<=[a-z]{5})s$")
# Short words are skipped, since one edit turns `de` into the equally valid `da`.
_WORD = re.compile(r"[^\W\d_]{3,}")
_FEWEST_LETTERS = 4


def _bare(value: str) -> str:
    return _ACCENTS.sub("", normalize("NFKD", value.casefold()))


def _skeleton(value: str) -> str:
    return _PLURAL.sub("", _SEPARATORS.sub("", _bare(value)))


class Spellings:
    """Known values. They are indexed on first use, since most scopes name them exactly."""

    def __init__(self, values: Collection[str]) -> None:
        self._values = values
        self._corrections = lru_cache(maxsize=4096)(self._known_edits)

    def alike(self, value: str) -> list[str]:
        """List the values that differ only in case, accents, separators or a plural s."""
        return self._by_skeleton.get(_skeleton(value), [])

    def variants(self) -> list[list[str]]:
        """Group the known values that are alike, leaving out those with one spelling."""
        return [values for values in self._by_skeleton.values() if len(values) > 1]

    def near(self, value: str) -> Iterator[str]:
        """Yield the values that are alike, and then those that are one typo away."""
        yield from self.alike(value)
        for word in _WORD.finditer(value := _bare(value)):
            for correction in self._corrections(word[0]):
                yield from self.alike(value[: word.start()] + correction + value[word.end() :])

    @cached_property
    def _by_skeleton(self) -> dict[str, list[str]]:
        values = defaultdict(list)
        for value in self._values:
            values[_skeleton(value)].append(value)
        return values

    @cached_property
    def _words(self) -> set[str]:
        return {word for value in self._values for word in _WORD.findall(_bare(value))}

    @cached_property
    def _letters(self) -> set[str]:
        return set("".join(self._words))

    def _known_edits(self, word: str) -> list[str]:
        """List the known words that are one insertion, deletion, change or swap away."""
        edits = set()
        for place in range(len(word) + 1):
            head, tail = word[:place], word[place:]
            tried = [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
            tried += [head + letter + rest for letter in self._letters for rest in (tail, tail[1:])]
            edits |= self._words.intersection(tried)
        return sorted(e for e in edits - {word} if max(len(e), len(word)) >= _FEWEST_LETTERS)
