"""An uploaded document's name, format and text."""

import io
import re
import unicodedata
from pathlib import PureWindowsPath

from app.domain.coverage.passages import Passage, split_markdown, split_pages, split_text
from app.domain.coverage.references import Format
from app.domain.errors import Invalid
from app.domain.files.text import encoding_of

_FORMATS: dict[str, Format] = {".md": "markdown", ".markdown": "markdown", ".mdx": "markdown"}
_MARKED_UP = {".rtf", ".html", ".htm", ".doc", ".docx", ".odt"}
# A PDF's fonts can yield control characters and lone surrogates, which PostgreSQL cannot hold.
# A terminal's colour code goes whole, or its digits would stay in the text.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\ufeff\ud800-\udfff]")


def file_name(sent: str) -> str:
    """Clean an uploaded file's name, and drop the folders that some browsers send with it."""
    name = "".join(filter(str.isprintable, PureWindowsPath(sent).name))
    return unicodedata.normalize("NFC", name)[-255:].strip() or "untitled"


def default_key(name: str) -> str:
    key = "-".join(PureWindowsPath(name).stem.split())
    # Dropping letters instead could make two files into generations of each other.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,199}", key):
        message = f"The name {name!r} makes no key. Give a `key` of letters, digits and `_.:-`."
        raise Invalid.at("key", "key_required", message)
    return key


def format_of(name: str, data: bytes) -> Format:
    ending = PureWindowsPath(name).suffix.lower()
    if ending in _MARKED_UP:
        raise _unreadable()
    is_pdf = ending == ".pdf" or data.startswith(b"%PDF-")
    return "pdf" if is_pdf else _FORMATS.get(ending, "text")


def read_text(data: bytes, form: Format, named: str | None = None) -> list[Passage]:
    file = io.BytesIO(data)
    try:
        encoding = encoding_of(file, named)
        file.seek(0)
        text = io.TextIOWrapper(file, encoding).read()
    except UnicodeError:
        raise _unreadable() from None
    if "\0" in text:
        message = "This file holds U+0000, so it is not text. Export it as a PDF, or as UTF-8 text."
        raise Invalid.at("file", "unreadable_file", message)
    split = split_markdown if form == "markdown" else split_text
    if not (passages := split(_printable(text))):
        raise Invalid.at("file", "empty_file", "This file has no text, apart from any headings.")
    return passages


def read_pdf_pages(pages: list[str]) -> list[Passage]:
    if not (passages := split_pages(map(_printable, pages))):
        message = "This PDF has no text, so it may be a scan. Run OCR on it, and upload the result."
        raise Invalid.at("file", "pdf_without_text", message)
    return passages


def _printable(text: str) -> str:
    for line_break in ("\r\n", "\r", "\f", "\v"):
        text = text.replace(line_break, "\n")
    return _UNPRINTABLE.sub("", text).replace("\xa0", " ")


def _unreadable() -> Invalid:
    message = "This is not text, Markdown or a PDF. Export it as a PDF, or as text in UTF-8."
    return Invalid.at("file", "unreadable_file", message)
