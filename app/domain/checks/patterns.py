"""Finds out quickly whether Python can compile a user's pattern."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache

from app.domain.checks.values import brief

_FIRST_WIDE = 0x100
# The last branch consumes other escapes, so that an escaped backslash does not begin one.
_WIDE_CHARACTER = re.compile(
    r"\\?(?P<literal>[^\x00-\xff])"
    r"|(?P<escape>\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[\w -]+\}))"
    r"|\\."
)


@lru_cache(maxsize=1024)
def vet_pattern(pattern: str) -> None:
    """Raise ValueError, with the fix, for a pattern that cannot be used."""
    if re.search(r"\[\^?\[:[a-z]+:\]", pattern):
        raise ValueError(r"uses a POSIX class, which Python lacks; write \d, \s, \w or [A-Za-z]")
    try:
        _try_compiling(pattern)
    except RecursionError:
        raise ValueError("is nested too deeply; use fewer groups") from None
    except (re.error, OverflowError, ValueError) as error:
        raise ValueError(
            f"is not a valid Python pattern ({brief(str(error), 160)}); "
            "correct it, or put a backslash before a character that is meant literally"
        ) from None


def _try_compiling(pattern: str) -> None:
    try:
        re.compile(_with_short_ranges(pattern))
    except re.error as error:
        if error.pos is None:
            raise
        # A syntax error is found before any range is visited. This one quotes the user's own text.
        re.compile(pattern)
    finally:
        # The module would keep hundreds of compiled patterns, and one can take half a megabyte.
        re.purge()


def _with_short_ranges(pattern: str) -> str:
    """Return a pattern that is valid exactly if this one is, but whose ranges are short.

    Compiling visits every character of every range, which can take seconds. So each character
    beyond Latin-1 that stands beside a hyphen is replaced by its rank among them, which keeps the
    order of a range's ends.
    """
    ends: dict[int, int] = {}
    for found in _WIDE_CHARACTER.finditer(pattern):
        start, end = found.span()
        if found.lastgroup and "-" in (pattern[start - 1 : start], pattern[end : end + 1]):
            # An escape that names no character stays, to be refused by the compiler.
            with suppress(ValueError):
                character = found["literal"] or codecs.decode(found["escape"], "unicode_escape")
                if ord(character) >= _FIRST_WIDE:
                    ends[start] = ord(character)
    ranks = {code: chr(rank) for rank, code in enumerate(sorted({*ends.values()}), _FIRST_WIDE)}

    def replace(found: re.Match[str]) -> str:
        return ranks[ends[found.start()]] if found.start() in ends else found[0]

    return _WIDE_CHARACTER.sub(replace, pattern)
