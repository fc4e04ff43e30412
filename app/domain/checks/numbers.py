"""Reading a number from a JSON value or from text."""

import re
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from typing import Any

# Around the number may stand punctuation and the marks of Markdown and LaTeX, but no word or digit.
_NUMBER = re.compile(
    r"""(?: ```[a-z]*\n | [\s(*_`"'\u2018\u201c«$] | \\[(\[] | \\(?:boxed|text|textbf|mathbf)\{ )*+
        (?: (?P<sign>[-+\u2212])? (?:(?:[$€£¥₹]|\\\$)\s?)? | [€£¥₹] (?P<late_sign>[-+\u2212]) )
        (?P<digits>
            (?: (?: [1-9][0-9]{0,2} (?:(?:,|\{,\})[0-9]{3})++ | [0-9]++ ) (?:\.[0-9]*+)?
                | \.[0-9]++ )
            (?: [eE][-+]?[0-9]{1,15} )?
        )
        (?P<percent> \s? \\? % )?
        (?: [\s)}*_`"'\u2019\u201d»$€£¥₹.,;:!?。] | \\[)\]] )*+""",
    re.VERBOSE,
)
# Rounding away from zero never brings a difference within a tolerance that it exceeds.
_OUTWARD = Context(prec=40, rounding=ROUND_UP, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


class Percentage(Decimal):
    """The 60 of `60%`. It is kept apart from plain numbers, since it could mean 60 or 0.6."""

    def __str__(self) -> str:
        return f"{super().__str__()}%"


def as_number(value: Any) -> Decimal | None:
    """Read a value as an exact number, or None. A float is read from its shortest decimal form."""
    if type(value) is not str:
        return Decimal(repr(value)) if type(value) in (int, float) else None
    if value.isascii() and value.isdigit():
        return Decimal(value)
    if (match := _NUMBER.fullmatch(value)) is None:
        return None
    sign = "" if (match["sign"] or match["late_sign"] or "+") == "+" else "-"
    digits = match["digits"].replace("{,}", "").replace(",", "")
    return (Percentage if match["percent"] else Decimal)(sign + digits)


def within(a: Decimal, b: Decimal, tolerance: Decimal) -> bool:
    return _OUTWARD.subtract(a, b).copy_abs() <= tolerance
