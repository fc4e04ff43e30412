"""Bearer tokens. Only a secret's hash is ever stored."""

import hashlib
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, ConfigDict, Field, FutureDatetime

from app.domain.access import Role
from app.domain.model import Model, Name, View

Expiry = Annotated[AwareDatetime, FutureDatetime, Field(strict=False, lt=datetime(9999, 1, 1))]


class NewToken(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "ci", "role": "submitter"}]})

    name: Name
    role: Role
    expires_at: Expiry | None = None


class Token(View):
    id: str
    name: str
    user: str | None = Field(validation_alias="user_key")
    """The user that it acts as. A Project's own token has none."""
    project: str | None
    role: Role | None
    author: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedToken(Token):
    token: str | None
    """The secret, shown once. It is null in an idempotent replay."""


def new_secret() -> str:
    return f"tb_{secrets.token_urlsafe(32)}"


def hash_secret(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
