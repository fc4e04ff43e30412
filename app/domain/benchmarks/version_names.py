"""A Version's name, such as `shop/main@3`, which can stand wherever its id does."""

import re
from typing import NamedTuple, Self

VERSION_ID = re.compile(r"ver_[0-9a-f]{25}")
_NAME = re.compile(r"([^/@]+)/([^/@]+)(?:@(?:latest|([0-9]{1,9})))?")


class VersionName(NamedTuple):
    project: str
    benchmark: str
    number: int | None
    """It is None for the newest Version."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (parts := _NAME.fullmatch(text)):
            return None
        return cls(parts[1], parts[2], int(parts[3]) if parts[3] else None)
