"""Detecting text that a spreadsheet would run as a formula."""

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def is_formula(text: str) -> bool:
    return text.lstrip("\0").lstrip().startswith(_FORMULA_STARTS)
