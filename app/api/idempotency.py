"""`Idempotency-Key`: a request is carried out once, however often it is sent."""

import hashlib
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from pydantic_core import to_json
from starlette.datastructures import UploadFile

from app.domain.errors import Malformed
from app.domain.model import Model


def key_of(request: Request, *, required: bool) -> str | None:
    key = request.headers.get("idempotency-key")
    if not key and required:
        raise Malformed(
            "idempotency_key_required",
            "Submitting results needs an `Idempotency-Key` header. Use a new value, such as a "
            "UUID, for each request, and the same one to retry it.",
        )
    if key and not (len(key) <= 255 and key.isascii() and key.isprintable()):
        detail = "`Idempotency-Key` must be at most 255 printable ASCII characters."
        raise Malformed("invalid_idempotency_key", detail)
    return key or None


def digest_request(request: Request, arguments: Mapping[str, Any]) -> str:
    """Of what was asked, not of how it was spelled: spacing and form boundaries do not count."""
    digest = hashlib.sha256(to_json([request.method, request.scope["path"]]))
    for name, value in sorted(arguments.items()):
        if isinstance(value, Model):
            value = value.__pydantic_serializer__.to_json(
                value, exclude_defaults=True, fallback=_file_digest, warnings=False
            )
        elif isinstance(value, Request) or value is None:
            continue
        else:
            value = to_json(value, fallback=_file_digest)
        digest.update(f"{name} {len(value)} ".encode())
        digest.update(value)
    return digest.hexdigest()


def _file_digest(upload: UploadFile) -> str:
    digest = hashlib.sha256(upload.file.read()).hexdigest()
    upload.file.seek(0)
    return digest
