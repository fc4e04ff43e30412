"""Folders that a checkout keeps beside the package, and that the wheel carries inside it."""

from functools import cache
from pathlib import Path
from typing import Literal


def bundled(name: Literal["migrations", "examples", "docs", "openapi"]) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


@cache
def contract_json() -> bytes:
    """Return the contract as it was last written, since generating it takes seconds."""
    return (bundled("openapi") / "openapi.json").read_bytes()
