"""Why someone can or cannot act, check by check."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from app.domain.access.actors import Actor, Role
from app.domain.access.users import Member
from app.domain.model import Params, Ref, View


class Intent(Params):
    role: Role = "viewer"
    """The role that the action needs, which the contract gives as each route's `x-role`."""
    contribution_id: Ref | None = None
    """Ask about working on this Contribution instead, which takes no role."""


class OwnAccessQuery(Intent):
    project: Ref


class AccessQuery(Intent):
    """Without `user` or `token_id`, the subject is the Contribution's link, or the caller."""

    user: Ref | None = None
    token_id: Ref | None = None
    """The id of the Project token whose access is to be explained."""
    address: Ref | None = None
    """The IP address that they connect from. Without it the allowlist cannot be checked."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if self.user and self.token_id:
            raise ValueError("give `user` or `token_id`, not both")
        return self


class AccessCheck(View):
    check: Literal["ip", "token", "membership", "role", "recipient", "task_readiness"]
    passed: bool | None
    """Whether the check passed, or null if it could not be made."""
    detail: str


class Explanation(View):
    name: str
    """The name of the user, token or link whose access is explained."""
    allowed: bool | None
    """Whether the action is allowed. It is null if no check failed but one could not be made."""
    reason: str
    """The detail of the deciding check, which is the first to fail if any did."""
    checks: list[AccessCheck]

    @classmethod
    def from_checks(cls, name: str, checks: list[AccessCheck]) -> Self:
        not_passed = [c for c in checks if c.passed is False] + [c for c in checks if not c.passed]
        decisive = not_passed[0] if not_passed else checks[-1]
        return cls(name=name, allowed=decisive.passed, reason=decisive.detail, checks=checks)


def ip_check(address: str | None, admitted: bool) -> AccessCheck:
    if address is None and not admitted:
        detail = "An IP allowlist is in force. Pass `address` to check it too."
        return AccessCheck(check="ip", passed=None, detail=detail)
    detail = (
        f"{address or 'Every address'} is {'admitted' if admitted else 'not on the allowlist'}."
    )
    return AccessCheck(check="ip", passed=admitted, detail=detail)


def role_checks(
    actor: Actor, project: str, needed: Role, memberships: Sequence[Member]
) -> list[AccessCheck]:
    if (held := actor.role_in(project)) is None:
        if actor.contribution:
            detail = "A recipient's link opens its Contribution and nothing else."
        elif actor.narrowed:
            detail = f"This narrowed token has no role in {project!r}."
        else:
            detail = f"{actor.name} is not a member of {project!r}. A manager can add them."
        return [AccessCheck(check="membership", passed=False, detail=detail)]
    grants = [
        f"{m.role} through the group {m.group!r}" if m.group else f"{m.role} by name"
        for m in memberships
    ]
    if actor.admin:
        grants = ["an instance admin"]
    membership = f"{actor.name} is {' and '.join(grants) or 'admitted by this token'}."
    role = f"This needs {needed}, and {'the token' if actor.narrowed else actor.name} has {held}."
    return [
        AccessCheck(check="membership", passed=True, detail=membership),
        AccessCheck(check="role", passed=actor.can(needed, project), detail=role),
    ]
