"""Every refusal. Each says what happened and what to do, under a stable `code`."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.domain.model import PATTERN_MESSAGES, View

_MAX_CAUSES = 10_000
# An unknown field's name can be as long as the body.
_LONGEST_STEP = 255
_MESSAGES = {
    "missing": "This field is required.",
    "extra_forbidden": "There is no such field. Check its spelling against /docs.",
    "model_type": "This must be a JSON object.",
}


class Cause(View):
    """One fault, and where it is."""

    location: str
    """A path into the request, such as `results[3].case_id`, or a line of a file."""
    code: str
    message: str


class Problem(Exception):
    status = 500

    def __init__(self, code: str, detail: str, causes: Sequence[Cause] = ()) -> None:
        super().__init__(detail)
        self.code, self.detail, self.causes = code, detail, list(causes)


class Malformed(Problem):
    status = 400


class Unauthenticated(Problem):
    status = 401


class LinkEnded(Unauthenticated):
    """An expert's link was revoked or has expired. They have no other way to sign in."""


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404

    def __init__(self, noun: str, name: object) -> None:
        # An outsider gets the same answer whether or not the thing exists.
        super().__init__("not_found", f"There is no {noun} {name!r} that this token can see.")


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class WrongMediaType(Problem):
    status = 415


class Invalid(Problem):
    status = 422

    @classmethod
    def at(cls, location: str, code: str, message: str) -> "Invalid":
        return cls(code, message, [Cause(location=location, code=code, message=message)])

    @classmethod
    def of(cls, causes: Sequence[Cause]) -> "Invalid":
        """Refuse a whole request. It takes the causes' code when they all share one."""
        codes = {cause.code for cause in causes}
        return cls(codes.pop() if len(codes) == 1 else "invalid_request", describe(causes), causes)


class TooBusy(Problem):
    status = 429


class Unavailable(Problem):
    status = 503


class DatabaseReadOnly(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "database_read_only",
            "The database is read-only, so nothing can be saved. Reading still works. Ask the "
            "operator whether it is a standby or has `default_transaction_read_only` on.",
        )


class DatabaseFull(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "database_full",
            "The database's disk is full, so nothing can be saved. Reading still works. Ask the "
            "operator to make room, then send the request again.",
        )


def describe(causes: Sequence[Cause]) -> str:
    first = f"{causes[0].location}: {causes[0].message}"
    return first if len(causes) == 1 else f"{len(causes):,} faults. The first is at {first}"


def causes_of(faults: Sequence[Mapping[str, Any]]) -> list[Cause]:
    """Reword Pydantic's findings, without the input, which may be large or private."""
    return [
        Cause(
            # Pydantic also names the branch of a union that it tried, which users never wrote.
            location=locate([s for s in fault["loc"] if "[" not in str(s)]) or "body",
            code=fault["type"],
            message=_MESSAGES.get(fault["type"])
            or PATTERN_MESSAGES.get(fault.get("ctx", {}).get("pattern"))
            or fault["msg"].removeprefix("Value error, "),
        )
        for fault in faults[:_MAX_CAUSES]
    ]


def locate(path: Sequence[str | int]) -> str:
    """Write a path as `results[3].case_id`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_STEP]}" for step in path)
    return "".join(steps).lstrip(".")
