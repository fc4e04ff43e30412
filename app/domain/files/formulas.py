"""Detecting text that a spreadsheet would run as a formula."""

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def is_formula(text: str) -> bool:
    return text.lstrip("\0").lstrip().startswith(_FORMULA_STARTS)


def unescaped(cell: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running an exported cell."""
    return cell[1:] if cell[:1] == "'" and is_formula(cell[1:]) else cell
