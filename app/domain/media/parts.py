"""Finding the media in a JSON value: data URLs, bare base64 images, and the parts of messages."""

import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app.domain.ids import digest_of

# A PNG, a JPEG (in both base64 alphabets), a GIF and a WebP or WAV file begin like this.
SIGNATURES = ("iVBORw0KGgo", "/9j/", "_9j_", "R0lGOD", "UklGR")
BASE64 = "[A-Za-z0-9+/_-]"
LABEL = re.compile(r"(\[[a-z]+ [0-9a-f]{12}\])")

_HEADER = r"data:([\w.+-]{1,50}/[\w.+-]{1,100})?(?:;[\w.+=-]{1,100}){0,5};base64,"
# Base64 may be broken into short lines. After a long line, what follows is other text.
_WHOLE_URL = re.compile(rf"{_HEADER}((?:{BASE64}{{1,120}}\r?\n)*+[^\s,]*\s*)", re.IGNORECASE)
_FULL_LINES = "|".join(rf"(?:{BASE64}{{{width}}}\r?\n)++" for width in (76, 64, 60))
# Inside other text, a shorter one is an example of the syntax.
_URL_IN_TEXT = re.compile(rf"{_HEADER}(?={BASE64}{{48}})((?:{_FULL_LINES})?{BASE64}*=*)")
# TIFF, PDF, MP3, Ogg and FLAC files begin like this. No model must get them as text.
_OTHER_SIGNATURES = {
    **dict.fromkeys(("SUkqA", "TU0AK"), "image"),
    "JVBERi0": "file",
    **dict.fromkeys(("SUQzA", "SUQzB", "T2dnUw", "ZkxhQw"), "audio"),
}
_ALL_SIGNATURES = (*SIGNATURES, *_OTHER_SIGNATURES)
_SHORTEST_IN_TEXT = 128
# A tool's answer is often JSON text, with an image's base64 as one of its strings.
_BARE_IN_TEXT = re.compile(
    rf"(?<!{BASE64})(?<!;base64,)(?={'|'.join(_ALL_SIGNATURES)})"
    rf"{BASE64}{{{_SHORTEST_IN_TEXT},}}=*"
)
_BARE = re.compile(r"[A-Za-z0-9+/_\r\n-]{48,}=*\s*")
_ADDRESS = re.compile(r"[^\s.:]*[.:]\S")

# These are the types of parts, with the fields that may hold each one's content or address.
_SOURCES = ("source", "url", "data", "base64", "file_id")
_PARTS = {
    "image_url": ("image", ("image_url",)),
    "input_image": ("image", ("image_url", "file_id")),
    "computer_screenshot": ("image", ("image_url", "file_id")),
    "image": ("image", ("image", *_SOURCES)),
    "image-url": ("image", ("url",)),
    "file-url": ("file", ("url",)),
    "file-data": ("file", ("data",)),
    "media": ("file", ("data",)),
    "input_audio": ("audio", ("input_audio",)),
    "audio_url": ("audio", ("audio_url",)),
    "audio": ("audio", ("audio", *_SOURCES)),
    "video_url": ("video", ("video_url",)),
    "video": ("video", ("video", *_SOURCES)),
    "input_file": ("file", ("file_data", "file_id", "file_url")),
    "file": ("file", ("file", *_SOURCES)),
    "document": ("file", ("document", "source")),
    "blob": ("file", ("content",)),
    "uri": ("file", ("uri",)),
}
_MEDIA_TYPE_FIELDS = ("media_type", "mediaType", "mime_type", "mimeType", "modality")
_CONTENT_FIELDS = ("url", "data", "bytes", "file_data")
_POINTER_FIELDS = {"file_id", "file_uri", "fileUri", "s3Location"}
# These say nothing that the medium itself does not.
_TECHNICAL_FIELDS = {
    *_MEDIA_TYPE_FIELDS,
    *("type", "format", "source_type", "cache_control", "providerOptions", "id"),
}
# These fields do so only with these values, and may otherwise be a user's own.
_TECHNICAL_VALUES = {"detail": ("auto", "low", "high", "original"), "thought": (False,)}


@dataclass(frozen=True)
class Medium:
    kind: str
    """What it is said to be: `image`, `audio`, `video` or `file`."""
    base64: str | None
    """Its content, or None if the value only says where it is."""

    @cached_property
    def digest(self) -> str:
        return digest_of((self.base64 or "").encode())

    @property
    def label(self) -> str:
        """Its name in text. No candidate can guess the label of a reference's image."""
        return f"[{self.kind} {self.digest[:12]}]"


def labelled(value: Any, found: list[Medium]) -> Any:
    """Copy a value with a label in place of each medium's content. Add its media to `found`."""
    if type(value) is str:
        return _labelled_text(value, found) if may_hold_media(value) else value
    if type(value) is list:
        return [labelled(item, found) for item in value]
    if type(value) is not dict:
        return value
    if (part := _part(value)) is None:
        return {name: labelled(inner, found) for name, inner in value.items()}
    field, medium = part
    found.append(medium)
    if medium.base64 is None:
        return value
    # Whatever else the part says is kept, also beside the content, as a caption may be.
    holder = value[field] if type(value[field]) is dict and _bytes_in(value[field]) is None else {}
    if beside := _remarks(holder, "source", *_CONTENT_FIELDS):
        shown: Any = labelled(beside, found) | {"data": medium.label}
    elif _remarks(value, field):
        shown = medium.label
    else:
        return medium.label
    return {name: shown if name == field else labelled(v, found) for name, v in value.items()}


def is_medium(part: Any) -> bool:
    return type(part) is dict and _part(part) is not None


def text_of_parts(parts: Any) -> str | None:
    """Join the labelled content of a message, or return None unless it is all text and media."""
    if not isinstance(parts, list) or not parts:
        return parts if isinstance(parts, str) else None
    texts = []
    for part in parts:
        match part:
            case str() if LABEL.fullmatch(part):
                texts.append(part)
            case {"text": str(text)} if not _remarks(part, "text"):
                texts.append(text)
            case _:
                return None
    return "\n".join(texts)


def _remarks(part: dict[str, Any], *content_fields: str) -> dict[str, Any]:
    """Pick the fields that say something beyond the part's content. `false` and 0 do."""
    return {
        name: value
        for name, value in part.items()
        if name not in content_fields
        and name not in _TECHNICAL_FIELDS
        and value not in (None, "", [], {})
        and value not in _TECHNICAL_VALUES.get(name, ())
    }


def may_hold_media(text: str) -> bool:
    """Rule out ordinary prose, far sooner than a search for each signature would."""
    if ";base64," in text or text.startswith(_ALL_SIGNATURES):
        return True
    # Base64 has no spaces, and the shortest that counts fills one of these stretches.
    stretch = _SHORTEST_IN_TEXT // 2
    for start in range(0, len(text) - stretch + 1, stretch):
        if text.find(" ", start, start + stretch) < 0:
            return True
    return False


def _labelled_text(text: str, found: list[Medium]) -> str:
    def label(written: str, media_type: str | None, content: str) -> str:
        if (kind := _kind(media_type or "", content)) is None:
            return written
        found.append(Medium(kind, content))
        return found[-1].label

    if text.startswith(_ALL_SIGNATURES) and _BARE.fullmatch(text):
        return label(text, None, text)
    if ";base64," in text:
        if whole := _WHOLE_URL.fullmatch(text):
            return label(text, whole[1], whole[2])
        text = _URL_IN_TEXT.sub(lambda url: label(url[0], url[1], url[2]), text)
    if len(text) < _SHORTEST_IN_TEXT or not any(map(text.__contains__, _ALL_SIGNATURES)):
        return text
    return _BARE_IN_TEXT.sub(lambda bare: label(bare[0], None, bare[0]), text)


def _kind(media_type: str, content: str = "") -> str | None:
    """Classify by a media type, or return None for text and for data of a program's own."""
    family = media_type.lower().partition("/")[0]
    if family in ("image", "audio", "video"):
        return family
    if content.startswith(SIGNATURES):
        return "image"
    if re.search("pdf|officedocument|msword", media_type.lower()):
        return "file"
    kinds = (kind for start, kind in _OTHER_SIGNATURES.items() if content.startswith(start))
    return None if family == "text" else next(kinds, None)


def _part(part: dict[str, Any]) -> tuple[str, Medium] | None:
    """If this is a message's part that holds a medium, give the field that does, and the medium."""
    if type(kind := part.get("type")) is str and kind in _PARTS:
        said, fields = _PARTS[kind]
        media = [(f, m) for f in fields if part.get(f) and (m := _medium(said, part, part[f]))]
        if not media:
            return None
        # A part may hold a medium and also say where it came from.
        field, medium = min(media, key=lambda each: each[1].base64 is None)
        # Users' own records have such types too, as a search result with a `url` and a title does.
        is_plain_link = medium.base64 is None and type(part[field]) is str and kind.isalpha()
        return None if is_plain_link and not _links_to_medium(part, field) else (field, medium)
    for field, holder in part.items():
        if type(holder) is dict and (untyped := _untyped_medium(field, holder)):
            return field, untyped
    return None


def _links_to_medium(part: dict[str, Any], field: str) -> bool:
    if not part.keys().isdisjoint(_MEDIA_TYPE_FIELDS) or field == "file_id":
        return True
    is_file = part["type"] in ("file", "document")
    return not is_file and not _remarks(part, field)


def _untyped_medium(field: str, holder: dict[str, Any]) -> Medium | None:
    """Gemini's and Bedrock's parts have no type, and nor has the audio of an OpenAI message."""
    match field, holder:
        case "inline_data" | "inlineData" | "file_data" | "fileData", _:
            is_part = not holder.keys().isdisjoint({*_MEDIA_TYPE_FIELDS, *_POINTER_FIELDS})
            return _medium("file", holder, holder) if is_part else None
        case "image" | "audio" | "video" | "document", {"format": str(), "source": dict(source)}:
            return _medium("file" if field == "document" else field, holder, source)
        case "audio", {"data": str(), "transcript": _}:
            return _medium("audio", holder, holder)
    return None


def _medium(said: str, part: dict[str, Any], source: Any) -> Medium | None:
    """Read a part's `source`, which is base64, a URL, or an object that holds one of them."""
    fields = source if type(source) is dict else {}
    if fields.get("type") in ("text", "content"):
        return None
    media_type = next(filter(None, map((part | fields).get, _MEDIA_TYPE_FIELDS)), "")
    content = next(filter(None, map(fields.get, _CONTENT_FIELDS)), None) if fields else source
    kind = _kind(str(media_type)) or said
    if raw := _bytes_in(source) or _bytes_in(content):
        content = b64encode(raw).decode()
    if type(content) is not str:
        points = fields.keys() & _POINTER_FIELDS or fields.get("type") == "reference"
        return Medium(kind, None) if points else None
    if url := _WHOLE_URL.fullmatch(content):
        return Medium(_kind(url[1] or "", url[2]) or kind, url[2])
    if _BARE.fullmatch(content):
        # A WAV file begins as a WebP file does.
        is_image = kind == "file" and content.startswith(SIGNATURES)
        return Medium("image" if is_image else kind, content)
    if _ADDRESS.match(content) or content == part.get("file_id"):
        return Medium(kind, None)
    # Without a media type, this is a user's own record, such as {"type": "image", "data": "cat"}.
    is_declared = media_type or fields or "_" in part["type"]
    return Medium(kind, content) if is_declared else None


def _bytes_in(value: Any) -> bytes | None:
    """Read a Buffer or a Uint8Array, as JavaScript writes them in JSON."""
    match value:
        case {"type": "Buffer", "data": list(numbers)} | list(numbers):
            pass
        case {"0": int()}:
            numbers = [*value.values()]
        case _:
            return None
    with suppress(TypeError, ValueError):
        # A short list is a user's own record, as no file is so small.
        return bytes(numbers) if len(numbers) >= 36 else None
    return None
