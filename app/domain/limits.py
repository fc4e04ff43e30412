"""The stated limits. Each is a setting, and a refusal names it."""

from typing import Annotated

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt

from app.domain.errors import Invalid, Problem, TooLarge
from app.domain.model import Params

Size = Annotated[ByteSize, Field(gt=0)]


class TooSlow(Problem):
    status = 408


class Limits(Params):
    import_bytes: Size = ByteSize(10 * 2**20)
    # This exceeds a spreadsheet's row count, since one may be saved with all of its empty rows.
    import_lines: PositiveInt = 1_500_000
    unpacked_bytes: Size = ByteSize(64 * 2**20)
    body_bytes: Size = ByteSize(32 * 2**20)
    form_bytes: Size = ByteSize(2 * 2**20)
    body_pause_seconds: PositiveFloat = 30
    body_bytes_a_second: Size = ByteSize(8 * 2**10)
    json_values: PositiveInt = 2_000_000
    request_items: PositiveInt = 10_000
    # The JSON parser stops at 200 levels, the request's own among them.
    nesting: int = Field(100, ge=1, le=190)
    version_cases: PositiveInt = 200_000
    version_pairs: PositiveInt = 2_000_000
    run_trials: int = Field(100, ge=1, le=1000)
    matrix_columns: PositiveInt = 20
    progress_streams: PositiveInt = 250

    def enforce(self, name: str, amount: int, what: str, location: str) -> None:
        """Refuse `amount` of `what` when it is past the limit called `name`."""
        if amount <= (limit := getattr(self, name)):
            return
        message = f"The limit is {limit:,} {what} (TRIALBOOK_LIMITS__{name.upper()})."
        if name.endswith("_bytes"):
            raise TooLarge("too_large", f"{message} Send it in smaller parts.")
        raise Invalid.at(location, "limit_exceeded", f"{message} This would make {amount:,}.")
