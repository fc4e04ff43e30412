"""`Idempotency-Key`: a request is carried out once, however often it is sent."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import Depends, Request
from pydantic_core import to_json
from starlette.datastructures import UploadFile

from app.domain.errors import Malformed
from app.domain.model import Model


@dataclass(frozen=True)
class IdempotencyKey:
    """Reads the header. Every POST that takes a `WriteTx` honours it without declaring this."""

    required: bool = False
    secret: str | None = None
    """This field of the answer is never stored, so it is null in a replay."""

    async def __call__(self, request: Request) -> str | None:
        key = request.headers.get("idempotency-key")
        if not key and self.required:
            raise Malformed(
                "idempotency_key_required",
                "Submitting results needs an `Idempotency-Key` header. Use a new value, such as a "
                "UUID, for each request, and the same one to retry it.",
            )
        if key and not (len(key) <= 255 and key.isascii() and key.isprintable()):
            detail = "`Idempotency-Key` must be at most 255 printable ASCII characters."
            raise Malformed("invalid_idempotency_key", detail)
        return key or None


KEY_REQUIRED = Depends(IdempotencyKey(required=True))


def shown_once(field: str) -> Any:
    return Depends(IdempotencyKey(secret=field))


def digest_request(request: Request, arguments: Mapping[str, Any]) -> str:
    """Digest what was asked, whatever its spacing or form boundaries.

    Stored digests cover the names of an endpoint's path and body parameters, so those must stay.
    """
    digest = hashlib.sha256(to_json([request.method, request.scope["path"]]))
    for name, value in sorted(arguments.items()):
        if isinstance(value, Model):
            value = value.__pydantic_serializer__.to_json(
                value, exclude_defaults=True, fallback=_file_digest, warnings=False
            )
        else:
            value = to_json(value, fallback=_file_digest)
        digest.update(f"{name} {len(value)} ".encode())
        digest.update(value)
    return digest.hexdigest()


def _file_digest(upload: UploadFile) -> str:
    upload.file.seek(0)
    digest = hashlib.sha256(upload.file.read()).hexdigest()
    upload.file.seek(0)
    return digest
