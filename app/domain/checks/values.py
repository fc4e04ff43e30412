"""How checks read, compare and quote JSON values."""

import json
import math
import re
from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from typing import Any, Final

# What was not there at all, as opposed to a null that was.
NOTHING: Final[Any] = object()

_NUMBER = re.compile(
    r"""(?: (?P<sign>[-+\u2212])? (?:[$€£¥₹]\ ?)? | [$€£¥₹] (?P<late_sign>[-+\u2212]) )
        (?P<digits>
            (?: (?: [1-9][0-9]{0,2} (?:,[0-9]{3})++ | [0-9]++ ) (?:\.[0-9]*+)? | \.[0-9]++ )
            (?: [eE][-+]?[0-9]{1,15} )?
        ) \.?""",
    re.VERBOSE,
)
# Rounding away from zero never brings a difference within a tolerance that it exceeds.
_OUTWARD = Context(prec=40, rounding=ROUND_UP, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def parse_text(text: str) -> Any:
    """The JSON value that `text` spells, or NOTHING."""
    try:
        return _decode(text.strip())
    except ValueError:
        return NOTHING


def as_text(value: Any) -> str:
    return value if type(value) is str else _encode(value)


def as_number(value: Any) -> Decimal | None:
    """The exact number that a value is or spells. A float stands for its shortest spelling."""
    if type(value) is not str:
        return Decimal(repr(value)) if type(value) in (int, float) else None
    if value.isascii() and value.isdigit():
        return Decimal(value)
    if (match := _NUMBER.fullmatch(value.strip())) is None:
        return None
    number = Decimal(match["digits"].replace(",", ""))
    return number if (match["sign"] or match["late_sign"] or "+") == "+" else number.copy_negate()


def within(a: Decimal, b: Decimal, tolerance: Decimal) -> bool:
    return _OUTWARD.subtract(a, b).copy_abs() <= tolerance


def same(found: Any, wanted: Any, fold: Callable[[str], str], *, subset: bool = False) -> bool:
    """Compare as JSON does: 1 is 1.0, but not true. With `subset`, extra keys are allowed."""
    if type(found) is not type(wanted):
        numbers = {type(found), type(wanted)} == {int, float}
        return numbers and as_number(found) == as_number(wanted)
    if type(wanted) is str:
        return fold(found) == fold(wanted)
    if type(wanted) is list:
        return len(found) == len(wanted) and all(
            same(a, b, fold, subset=subset) for a, b in zip(found, wanted, strict=True)
        )
    if type(wanted) is dict:
        return (subset or len(found) == len(wanted)) and all(
            key in found and same(found[key], item, fold, subset=subset)
            for key, item in wanted.items()
        )
    return bool(found == wanted)


def brief(text: str, limit: int = 80) -> str:
    """Shorten text to one printable line."""
    if not (text := text[: limit + 1]).isprintable():
        text = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote(value: Any) -> str:
    return f'"{brief(value)}"' if type(value) is str else brief(_encode(value))
