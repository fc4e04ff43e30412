"""Bearer tokens. Only a secret's hash is ever stored."""

import hashlib
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, ConfigDict, Field, FutureDatetime

from app.domain.access.actors import Actor, Role
from app.domain.errors import Forbidden, Invalid
from app.domain.model import Model, Name, Ref, View

Expiry = Annotated[AwareDatetime, FutureDatetime, Field(strict=False, lt=datetime(9999, 1, 1))]


class NewToken(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "ci", "role": "submitter"}]})

    name: Name
    role: Role
    expires_at: Expiry | None = None
    """The default is when the token that asks for it expires, if ever."""


class NewUserToken(Model):
    """What is left out is as in the token that asks for it."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "laptop"}]})

    name: Name
    project: Ref | None = None
    """Confine it to this Project."""
    role: Role | None = None
    """The most that it may do in that Project, whatever its user's role."""
    expires_at: Expiry | None = None

    def within(self, issuer: Actor) -> "NewUserToken":
        """This request, no wider than the token that makes it."""
        project = self.project or (next(iter(issuer.roles), None) if issuer.narrowed else None)
        if project is None:
            if issuer.narrowed:
                raise Forbidden("narrowed_token", "This token has no role left to pass on.")
            if self.role:
                raise Invalid.at("project", "missing", "Name the Project that the role is in.")
            return self
        issuer.require(self.role or "viewer", project)
        ceiling = issuer.role_in(project) if issuer.narrowed else None
        return self.but(project=project, role=self.role or ceiling)


class Token(View):
    id: str
    name: str
    user: str | None = Field(validation_alias="user_key")
    """The user that it acts as. A Project's own token has none."""
    project: str | None
    role: Role | None
    author: str
    issuer_id: str | None
    """The narrowed token that issued it, whose revocation ends this one too."""
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedToken(Token):
    token: str | None
    """The secret, shown once. It is null in an idempotent replay."""


def expiry_within(issuer: Actor, wanted: datetime | None) -> datetime | None:
    if wanted and issuer.expires_at and wanted > issuer.expires_at:
        detail = (
            f"This token expires at {issuer.expires_at.isoformat()}, and cannot issue one that "
            "lives longer. Ask for an earlier `expires_at`, or leave it out."
        )
        raise Forbidden("outlives_issuer", detail)
    return wanted or issuer.expires_at


def new_secret() -> str:
    return f"tb_{secrets.token_urlsafe(32)}"


def hash_secret(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
