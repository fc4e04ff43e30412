"""Bearer tokens. Only a secret's hash is ever stored."""

import hashlib
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, ConfigDict, Field, FutureDatetime

from app.domain.access.actors import Actor, Role
from app.domain.errors import Forbidden, Invalid
from app.domain.model import Model, Name, Ref, View

LOGIN_PAGE = "/console/command-line"

Expiry = Annotated[AwareDatetime, FutureDatetime, Field(strict=False, lt=datetime(9999, 1, 1))]


class NewToken(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "ci", "role": "submitter"}]})

    name: Name
    role: Role
    expires_at: Expiry | None = None
    """When the new token expires. The default is the calling token's expiry, if it has one."""


class NewUserToken(Model):
    """A request for a user's token. Omitted limits are inherited from the calling token."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "laptop"}]})

    name: Name
    project: Ref | None = None
    """Confine the token to this Project."""
    role: Role | None = None
    """The highest role that the token has in `project`, whatever its user's role."""
    expires_at: Expiry | None = None

    def within(self, issuer: Actor) -> "NewUserToken":
        """Return this request, narrowed to the authority of the token that makes it."""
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
    """The user that the token acts as, or null for a Project's own token."""
    project: str | None
    role: Role | None
    author: str
    issuer_id: str | None
    """The id of the narrowed token that issued this one. Revoking it revokes this one too."""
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


def confirmation_code(token_hash: bytes) -> str:
    """Return the digits that `trialbook login` shows, and that the person types in the console."""
    digits = f"{int.from_bytes(token_hash) % 10**8:08}"
    return f"{digits[:4]}-{digits[4:]}"
