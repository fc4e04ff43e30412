"""Text as PostgreSQL's search is given it.

Under the C locale PostgreSQL lowers only ASCII, and takes every other character for a letter,
typographic quotes included. So case and word boundaries are settled here, for any locale.
"""

import unicodedata

import regex

# Chinese and Japanese have no spaces, so each character is a word and a term is a phrase.
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+",
    regex.VERSION1,
)
_TERM = regex.compile(r'(-?)("[^"]*"|\S+)')
_MOST_ALTERNATIVES = 100


def words_of(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    # A soft hyphen is invisible, and folding the Turkish İ leaves a dot that nobody types.
    return " ".join(_WORD.findall(folded.replace("\xad", "").replace("i\u0307", "i")))


def query_of(typed: str) -> str:
    """What a user typed, for `websearch_to_tsquery`."""
    return " ".join(
        "or" if term.lower() == "or" else f'{minus}"{words}"'
        for minus, term in _TERM.findall(typed)
        if (words := words_of(term))
    )


def any_word_of(text: str) -> str:
    """A search for the blocks that share any word with some prose."""
    return " or ".join(list(dict.fromkeys(words_of(text).split()))[:_MOST_ALTERNATIVES])
