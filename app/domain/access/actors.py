"""Who is acting, and what their role allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from app.domain.errors import Forbidden, NotFound

Role = Literal["viewer", "submitter", "editor", "manager"]
ROLES: tuple[Role, ...] = get_args(Role)
rank = ROLES.index


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    """The name that is recorded as the author: a user's key, or `token:NAME`."""
    token_id: str | None = None
    user: str | None = None
    admin: bool = False
    roles: Mapping[str, Role] = field(default_factory=dict)
    narrowed: bool = False
    """Whether the token carries less than its user's whole authority."""
    contribution: str | None = None
    """The one Contribution that a recipient's link opens."""
    address: str | None = None
    expires_at: datetime | None = None
    """When the token expires. No token that it issues may expire later."""
    is_sign_in: bool = False
    """Whether this is a company sign-in. Its short life does not limit what it issues."""

    def role_in(self, project: str) -> Role | None:
        return "manager" if self.admin else self.roles.get(project)

    def can(self, role: Role, project: str) -> bool:
        held = self.role_in(project)
        return held is not None and rank(held) >= rank(role)

    def require(self, role: Role, project: str, thing: tuple[str, str] | None = None) -> None:
        """Refuse a lesser role. To a non-member, `thing` (noun and id) is not found."""
        held = self.role_in(project)
        if held is None:
            raise NotFound(*(thing or ("Project", project)))
        if rank(held) < rank(role):
            detail = f"This needs the {role} role in {project!r}, and this token has {held}."
            raise Forbidden("insufficient_role", detail)

    def require_admin(self) -> None:
        if not self.admin:
            raise Forbidden("admin_required", "Only an instance admin can do this.")


# No user can have this name, since a key cannot hold brackets.
SYSTEM = Actor(name="(trialbook)", admin=True)


def held_roles(
    grants: list[tuple[str, Role]], project: str | None, ceiling: Role | None
) -> dict[str, Role]:
    """Return the highest role in each Project, capped by what the token is narrowed to."""
    best = dict(sorted(grants, key=lambda grant: rank(grant[1])))
    return {
        key: min(role, ceiling or role, key=rank)
        for key, role in best.items()
        if project in (None, key)
    }
