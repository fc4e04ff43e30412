"""Vetting a pattern agrees with compiling it, without visiting long ranges."""

import random
import re

import pytest

from app.domain.checks.patterns import vet_pattern

PIECES = [
    *"[]--^()|*>#aÿяж\\",
    *(r"\я", r"\\", r"\w", r"\u0500", r"\u0041", r"\U00110000", r"\N{EM DASH}", r"\N{NONE}"),
    *("(?<=", "(?P<", "(?#", "(?x)"),
]


def accepts(vet, pattern):
    try:
        vet(pattern)
    except (re.error, ValueError):
        return False
    return True


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_pattern_is_accepted_exactly_if_it_compiles():
    chance = random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 6)))
        for pattern in (text, f"[{text}]"):
            assert accepts(vet_pattern, pattern) == accepts(re.compile, pattern), pattern


def test_a_refusal_quotes_the_pattern_as_it_was_written():
    with pytest.raises(ValueError, match="bad character range я-ж at position 16"):
        vet_pattern(r"[\u0400-\uffff][я-ж]")


@pytest.mark.parametrize("end", ["\uffff", "\\\uffff", r"\uffff", r"\U0010ffff", r"\N{EM DASH}"])
def test_a_long_range_is_not_compiled(monkeypatch, end):
    compiled = []
    monkeypatch.setattr(re, "compile", compiled.append)
    vet_pattern.__wrapped__(f"[a-{end}]")
    assert compiled == ["[a-\u0100]"]
