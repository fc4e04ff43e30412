"""The images of one page. They are inside the page, so exactly its readers can see them."""

from typing import Any, NamedTuple

from app.domain.media.images import MOST_IMAGES, Image, Unshowable, read_image
from app.domain.media.parts import Medium, labelled, may_hold_media, text_of_parts

_PAGE_BYTES = 32 * 2**20


class Picture(NamedTuple):
    label: str
    image: Image | None
    fault: str = ""


class Illustrated(NamedTuple):
    content: Any
    """The value, with labels in place of its media."""
    pictures: list[Picture]


def is_illustrated(value: Any) -> bool:
    """Whether a value is a medium, or a message's content that is all text and media."""
    found: list[Medium] = []
    return text_of_parts(labelled(value, found)) is not None and bool(found)


def is_plain_text(value: Any) -> bool:
    """Whether a value is text that is not empty, and surely holds no media."""
    return isinstance(value, str) and bool(value) and not may_hold_media(value)


def plain_turns(value: Any) -> list[tuple[str, str]]:
    """List a chat's roles and texts if it holds nothing else, and no media. Otherwise none."""
    turns = []
    found: list[Medium] = []
    for turn in value if isinstance(value, list) else ():
        match turn:
            case {"role": str(role), "content": str(text)} if text and len(turn) == 2:
                turns.append((role, labelled(text, found)))
            case _:
                return []
    return [] if found else turns


class Pictures:
    def __init__(self) -> None:
        self._bytes_left, self._count_left = _PAGE_BYTES, 2 * MOST_IMAGES

    def of(self, value: Any) -> Illustrated:
        found: list[Medium] = []
        content = labelled(value, found)
        if not found:
            return Illustrated(value, [])
        media = [*dict.fromkeys(found)][: max(self._count_left, 1)]
        return Illustrated(text_of_parts(content) or content, [*map(self._picture, media)])

    def _picture(self, medium: Medium) -> Picture:
        label, size = medium.label if medium.base64 else "", len(medium.base64 or "")
        if size > self._bytes_left or self._count_left <= 0:
            return Picture(label, None, "more media than fit on a page. The API has them all")
        self._bytes_left, self._count_left = self._bytes_left - size, self._count_left - 1
        try:
            return Picture(label, read_image(medium, still=False))
        except Unshowable as fault:
            return Picture(label, None, str(fault))
