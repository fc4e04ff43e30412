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


def send_example(api, name, values):
    (route,) = (route for route in routes() if route.name == name)
    schema = route.described["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    body = document()["components"]["schemas"][schema.rpartition("/")[2]]["examples"][0]
    return api.send(route.method, route.at(values), body).raise_for_status().json()
