"""What a compiled check answers, and the form in which it is compiled."""

from collections.abc import Callable
from typing import Any, Final, Literal

# The check was neither met nor shown to be unmet, through the response's own fault. Its Rubric
# fails, whether it rewards or penalizes, so that withholding something never earns a pass.
FAILS_EITHER_WAY: Final = "fails_either_way"
Met = bool | Literal["fails_either_way"]

# Whether the check was met, or None for a judge error, and the rationale.
Finding = tuple[Met | None, str]

# A check as JSON, without its defaults.
Spec = dict[str, Any]
# Decides a narrowed response against the value to compare with, if its type has one.
Test = Callable[[Any, Any], Finding]


class Undecidable(Exception):
    """The check lacks something that it needs, which is no fault of the response."""
