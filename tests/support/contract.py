"""The operations of the contract, for tests that must cover every route."""

import json
import re
from dataclasses import dataclass
from functools import cache

from tests.support.data import ROOT

CONTRACT = ROOT / "openapi" / "openapi.json"


@cache
def document():
    return json.loads(CONTRACT.read_bytes())


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    name: str
    role: str
    described: dict

    @property
    def parameters(self):
        return re.findall(r"{(\w+)}", self.path)

    def at(self, values):
        """Its path, with `absent` for any parameter that has no value."""
        return self.path.format(**{name: values.get(name, "absent") for name in self.parameters})


def routes():
    return [
        Route(method.upper(), path, described["operationId"], described["x-role"], described)
        for path, methods in document()["paths"].items()
        for method, described in methods.items()
        if path.startswith("/v1/")
    ]
