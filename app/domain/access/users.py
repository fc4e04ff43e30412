"""Users, their groups, and the roles that Projects give them."""

import re
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from app.domain.access.actors import Role
from app.domain.model import Model, Name, Ref, Slug, View


def _looks_like_email(text: str) -> str:
    # Outside ASCII, two different addresses can be equal once their case is ignored.
    if not re.fullmatch(r"[!-?A-~]+@[!-?A-~]+", text):
        raise ValueError("must be an email address in ASCII, such as lead@example.com")
    return text


Email = Annotated[Name, AfterValidator(_looks_like_email)]


class NewUser(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"key": "support-lead"}]})

    key: Slug
    """The user's permanent key, which is recorded as the author of their changes."""
    name: Name | None = None
    email: Email | None = None
    admin: bool = False
    """Whether the user is an admin, who manages the instance and every Project."""


class UserAmendment(Model):
    """Only the fields that are sent change."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "Support lead"}]})

    name: Name | None = None
    email: Email | None = None
    admin: bool = False
    archived: bool = False
    """Whether the user is archived. Archiving revokes their tokens for good."""


class User(View):
    key: str
    name: str | None
    email: str | None
    issuer: str | None
    """The identity provider that the user signs in with, or null if they use only tokens."""
    subject: str | None
    """The user's id at that provider."""
    admin: bool
    archived: bool
    author: str
    created_at: datetime


class NewGroup(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"key": "support-team"}]})

    key: Slug
    name: Name | None = None


class Group(View):
    key: str
    name: str | None
    author: str
    created_at: datetime


class UserGroup(Group):
    from_provider: bool
    """Whether the user's last sign-in put them in the group, and their next may take them out."""


class Membership(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user": "support-lead", "role": "editor"}]}
    )

    user: Ref | None = None
    group: Ref | None = None
    role: Role

    @model_validator(mode="after")
    def _one_holder(self) -> Self:
        if (self.user is None) == (self.group is None):
            raise ValueError("give exactly one of `user` and `group`")
        return self


class Member(View):
    id: str
    project: str
    user: str | None = Field(validation_alias="user_key")
    group: str | None = Field(validation_alias="group_key")
    role: Role
    author: str
    created_at: datetime


class Me(View):
    """The caller's identity and permissions."""

    name: str
    """The name that is recorded as the author: a user's key, or `token:NAME`."""
    user: str | None
    token_id: str | None
    admin: bool
    roles: dict[str, Role]
    """The caller's role, by Project key. An admin manages every Project, listed or not."""
    narrowed: bool
    """Whether the token is confined to one Project or one Contribution."""
    contribution: str | None
    expires_at: datetime | None
    address: str | None
    """The caller's IP address, as the allowlist sees it."""
