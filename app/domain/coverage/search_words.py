"""Preparing text for PostgreSQL's full-text search.

Under the C locale PostgreSQL lowers only ASCII, and takes every other character for a letter,
typographic quotes included. So case and word boundaries are settled here, for any locale.
"""

import unicodedata

import regex

_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}\p{Han} ]+")
# Chinese and Japanese have no spaces, so each character is a word and a term is a phrase.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]+")
_TERM = regex.compile(r'(-?)("[^"]*"|\S+)')
_MAX_ALTERNATIVES = 100


def words_of(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    # A soft hyphen is invisible, and folding the Turkish İ leaves a dot that nobody types.
    folded = folded.replace("\xad", "").replace("i\u0307", "i")
    # By default `regex` gives up the GIL at each match, and on a busy server waits to get it back.
    words = _NOT_WORDS.sub(" ", folded, concurrent=False)
    if not words.isascii():
        words = _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", words, concurrent=False)
    return " ".join(words.split())


def query_of(typed: str) -> str:
    """Convert a user's query into input for `websearch_to_tsquery`."""
    return " ".join(
        "or" if term.lower() == "or" else f'{minus}"{words}"'
        for minus, term in _TERM.findall(typed)
        if (words := words_of(term))
    )


def any_word_of(text: str) -> str:
    """Build a query that matches blocks with any word of the text."""
    return " or ".join(list(dict.fromkeys(words_of(text).split()))[:_MAX_ALTERNATIVES])
