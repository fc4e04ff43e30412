"""Company sign-in: how the operator describes the provider, and what it says of a person."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, TypeAdapter, ValidationError

from app.domain.access.users import Email
from app.domain.errors import Unauthenticated
from app.domain.ids import digest_of
from app.domain.model import Name, Params, Slug

CALLBACK = "/console/sign-in/callback"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _private_in_transit(url: str) -> str:
    parts = urlsplit(url)
    schemes = ("https", "http") if _is_loopback(parts.hostname or "") else ("https",)
    if not parts.hostname or parts.scheme not in schemes or parts.query or parts.fragment:
        raise ValueError("must be an https:// URL with no query; http:// is only for loopback")
    if re.search(r"\s", url) or parts.port == 0:
        raise ValueError("must have no white space, and a port only from 1 to 65535")
    return url


def _issuer(url: str) -> str:
    if "/.well-known/" in url:
        raise ValueError("must end before /.well-known/, as the `issuer` in that document does")
    return url


def _origin(url: str) -> str:
    if (parts := urlsplit(url)).path.strip("/"):
        raise ValueError("must have no path, as in https://trialbook.example.com")
    return f"{parts.scheme}://{parts.netloc}"


def _with_openid(scopes: str) -> str:
    if "openid" not in scopes.split():
        raise ValueError("must include `openid`")
    return scopes


# It is kept as text, since an issuer is compared exactly, down to a last slash.
_Url = Annotated[str, AfterValidator(_private_in_transit)]


class Identity(NamedTuple):
    """A person whom the provider has vouched for."""

    issuer: str
    subject: str
    email: str | None
    """It is None unless it is verified."""
    name: str | None
    groups: frozenset[str]
    """These are the keys of the groups that the operator has mapped their claim to."""

    def user_keys(self) -> list[str]:
        """Suggest a new user's key, best first. Its domain tells a colleague from a stranger."""
        unique = digest_of([self.issuer, self.subject])[:12]
        readable = re.sub(r"[^a-z0-9_.-]", "-", (self.email or "").lower().replace("@", "-at-"))
        if readable[:1].isalnum() and len(readable) <= 180:
            return [readable, f"{readable}-{unique}"]
        return [f"user-{unique}"]


class OidcSettings(Params):
    issuer: Annotated[_Url, AfterValidator(_issuer)]
    client_id: Name
    client_secret: SecretStr = Field(min_length=16)
    console_url: Annotated[_Url, AfterValidator(_origin)]
    """Where browsers reach Trialbook. A request's own host may be a proxy's, or forged."""
    label: Name = "your company account"
    scopes: Annotated[str, AfterValidator(_with_openid)] = "openid email profile"
    groups_claim: Name = "groups"
    groups: dict[str, Slug] = Field(default_factory=dict)
    """For each value of the claim that counts, the key of a group."""
    session_hours: float = Field(12, gt=0, le=168)
    create_users: bool = True
    link_by_email: bool = False
    trust_email: bool = False
    """Whether an email counts as verified when the provider does not say either way."""

    @property
    def metadata_url(self) -> str:
        return f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"

    @property
    def callback_url(self) -> str:
        return self.console_url + CALLBACK

    def groups_in(self, claims: Mapping[str, Any]) -> list[Any] | None:
        """Read the claim, whose name may be a path such as `realm_access.roles`."""
        found: Any = claims
        path = [self.groups_claim] if self.groups_claim in claims else self.groups_claim.split(".")
        for step in path:
            found = found.get(step) if isinstance(found, Mapping) else None
        return found if found is None or isinstance(found, list) else [found]

    def identity_of(self, claims: Mapping[str, Any]) -> Identity:
        if (subject := _if_valid(Name, claims.get("sub"))) is None:
            raise Unauthenticated("sign_in_refused", "The provider sent no usable subject.")
        # Amazon Cognito sends the flag as text.
        is_verified = claims.get("email_verified", self.trust_email) in (True, "true")
        values = [value for value in self.groups_in(claims) or () if isinstance(value, str)]
        return Identity(
            self.issuer,
            subject,
            _if_valid(Email, claims.get("email")) if is_verified else None,
            _if_valid(Name, claims.get("name")),
            frozenset(self.groups[value] for value in values if value in self.groups),
        )


def _if_valid(kind: Any, value: object) -> str | None:
    try:
        return TypeAdapter[str](kind).validate_python(value)
    except ValidationError:
        return None
