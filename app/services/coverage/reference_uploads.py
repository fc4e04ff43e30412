"""Turning an uploaded file into a new generation of a Reference Material."""

import asyncio
from collections.abc import Sequence

from app.adapters.pdf import read_pages
from app.domain.assets import Publishing
from app.domain.coverage.documents import (
    default_key,
    file_name,
    format_of,
    read_pdf_pages,
    read_text,
)
from app.domain.coverage.passages import Passage
from app.domain.coverage.references import MATERIALS, Material, MaterialGeneration, MaterialUpload
from app.domain.coverage.search_words import words_of
from app.domain.errors import Invalid
from app.domain.ids import digest_of
from app.services.assets import publish
from app.services.runtime import Tx
from app.storage import assets
from app.storage.coverage import references


async def upload_material(
    tx: Tx,
    project: str,
    name: str,
    data: bytes,
    upload: MaterialUpload,
    *,
    may_replace_another_file: bool = True,
) -> MaterialGeneration:
    """Store the file as a new generation, unless the current one is the same, and return it."""
    name = file_name(name)
    key, form, pages = upload.key or default_key(name), format_of(name, data), []
    if form == "pdf":
        pages = await read_pages(data)
        passages = await asyncio.to_thread(read_pdf_pages, pages)
    else:
        passages = await asyncio.to_thread(read_text, data, form, upload.encoding)
    digest = await asyncio.to_thread(digest_of, passages)

    await assets.lock(tx, project)
    before = await assets.find(tx, project, MATERIALS, key)
    if before and before.file != name and not may_replace_another_file:
        message = (
            f"The Material {key!r} holds {before.file!r}. "
            f"Give {key!r} as the `key` to replace that file, or another to keep both."
        )
        raise Invalid.at("key", "key_required", message)
    material = Material(
        key=key,
        file=name,
        format=form,
        language=upload.language or (before.language if before else "english"),
        text_digest=digest,
        block_count=len(passages),
        pages_without_text=sorted({*range(1, len(pages) + 1)} - {p.page for p in passages}),
    )
    publication = await publish(tx, project, MATERIALS, [material], Publishing(note=upload.note))
    (generation,) = await assets.revisions(tx, MATERIALS, [publication.items[0]["id"]])
    if not publication.unchanged:
        words = await asyncio.to_thread(_search_words, passages)
        await references.add(tx, project, generation, passages, words)
    return generation


def _search_words(passages: Sequence[Passage]) -> list[str]:
    return [words_of(f"{passage.heading or ''} {passage.text}") for passage in passages]
