"""Text that a spreadsheet would run, if it stood in a cell as it is."""

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def is_formula(text: str) -> bool:
    return text.lstrip("\0").lstrip().startswith(_FORMULA_STARTS)
