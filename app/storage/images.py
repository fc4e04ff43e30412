"""Storing each image once in a Project.

In the stored JSON of a Case or a result, an image's base64 text gives way to a zero byte and its
digest. JSON never holds a zero byte, so no user can write such a reference. The row's `image_bytes`
is what the JSON lost by this. Nothing outside the storage layer sees a reference.
"""

import re
from typing import Any

import sqlalchemy as sa

from app.domain.ids import digest_of
from app.domain.media.parts import BASE64, SIGNATURES
from app.storage.database import Db
from app.storage.queries import among
from app.storage.tables.images import images

# Every media type has a slash, and so has all but the shortest base64. A search for one byte takes
# a small part of the time that a search for the signatures does.
SLASH = ord("/")

_SIGNATURES = [signature.encode() for signature in SIGNATURES]
_IMAGE = re.compile(rf'(?<=[",])(?:{"|".join(SIGNATURES)}){BASE64}{{128,}}'.encode())
_REFERENCE = re.compile(rb"\0([0-9a-f]{64})")


class Extraction:
    """The images that were taken out of the documents of one write."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}

    def take_from(self, document: bytes) -> tuple[bytes, int | None]:
        """Return the document to store, and its `image_bytes`."""
        if SLASH not in document or not any(map(document.__contains__, _SIGNATURES)):
            return document, None
        stored = _IMAGE.sub(self._reference, document)
        return stored, len(document) - len(stored) or None

    def _reference(self, image: re.Match[bytes]) -> bytes:
        self._contents[digest := digest_of(image[0])] = image[0]
        return b"\0" + digest.encode()

    async def save(self, db: Db, project: str) -> None:
        if await self._absent(db, project):
            # Writers take turns, since two that add the same images could wait for each other.
            await db.lock("images", project)
            absent = await self._absent(db, project)
            rows = [(digest, project, self._contents[digest]) for digest in absent]
            await db.copy(images, ["digest", "project", "content"], rows)

    async def _absent(self, db: Db, project: str) -> set[str]:
        if not self._contents:
            return set()
        held = sa.select(images.c.digest).where(among(images.c.digest, [*self._contents]))
        return self._contents.keys() - set(await db.scalars(held.filter_by(project=project)))


async def restore(db: Db, values: list[Any]) -> list[Any]:
    """Put the images back into those of these values that are stored documents."""
    referring = {n: value for n, value in enumerate(values) if type(value) is bytes and 0 in value}
    if not referring:
        return values
    digests = {d.decode() for document in referring.values() for d in _REFERENCE.findall(document)}
    # One digest has one content, in whichever Project.
    select = sa.select(images.c.digest, images.c.content).distinct(images.c.digest)
    rows = await db.execute(select.where(among(images.c.digest, [*digests])))
    contents = {digest.encode(): content for digest, content in rows}
    restored = list(values)
    for n, document in referring.items():
        restored[n] = _REFERENCE.sub(lambda reference: contents[reference[1]], document)
    return restored


def left_out(document: bytes) -> bytes:
    """Return a stored document as JSON in which each image is empty."""
    return _REFERENCE.sub(b"", document) if 0 in document else document


async def any_in(db: Db, project: str) -> bool:
    return bool(await db.scalar(sa.select(sa.exists().where(images.c.project == project))))
