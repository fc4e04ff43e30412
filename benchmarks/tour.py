"""Calling the contract's operations by name, and timing each."""

import io
import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import aiohttp

from benchmarks.timing import timed
from benchmarks.trialbook import Trialbook
from benchmarks.web import Query, encode


class Tour:
    def __init__(self, trialbook: Trialbook, contract: Any, names: Mapping[str, str]) -> None:
        self.trialbook, self._schemas = trialbook, contract["components"]["schemas"]
        self._operations = {
            operation["operationId"]: (method.upper(), path, operation)
            for path, methods in contract["paths"].items()
            for method, operation in methods.items()
        }
        self.names = dict(names)
        """Values for the parameters that operations require."""
        self.seconds: dict[str, float] = {}
        """Each operation's longest call."""
        self._credentials: dict[str, str] = {}

    @contextmanager
    def acting_as(self, token: str) -> Iterator[None]:
        self._credentials = {"Authorization": f"Bearer {token}"}
        yield
        self._credentials = {}

    @property
    def untimed(self) -> set[str]:
        return self._operations.keys() - self.seconds.keys()

    async def call(self, name: str, body: object = None, /, **names: str) -> Any:
        """The answer's JSON. With no `body`, the contract's example is sent."""
        content = self._operations[name][2].get("requestBody", {}).get("content")
        if content and body is None:
            schema = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
            body = self._schemas[schema]["examples"][0]
        data = aiohttp.BytesPayload(encode(body), content_type="application/json")
        return json.loads(await self._send(name, data if content else None, names) or "null")

    async def upload(
        self, name: str, file: bytes, filename: str = "rows.jsonl", /, **fields: str
    ) -> Any:
        form = aiohttp.FormData(fields)
        form.add_field("file", io.BytesIO(file), filename=filename)
        return json.loads(await self._send(name, form, {}))

    async def read_all(self) -> None:
        """Make every GET for which `names` has all that it requires."""
        for name, (method, _, operation) in self._operations.items():
            wanted = {p["name"] for p in operation.get("parameters", ()) if p["required"]}
            if method == "GET" and wanted <= self.names.keys():
                await self._send(name, None, {})

    async def time_read(self, name: str, given: Query) -> float:
        """The seconds of an operation that changes nothing. A POST is sent an empty object."""
        empty = aiohttp.BytesPayload(b"{}", content_type="application/json")
        data = empty if self._operations[name][0] == "POST" else None
        return (await self._timed(name, data, given))[0]

    async def _send(self, name: str, data: object, names: Mapping[str, str]) -> bytes:
        seconds, answer = await self._timed(name, data, [*names.items()])
        self.seconds[name] = max(seconds, self.seconds.get(name, 0))
        return answer

    async def _timed(self, name: str, data: object, given: Query) -> tuple[float, bytes]:
        (method, path, operation), names = self._operations[name], self.names | dict(given)
        taken = [p for p in operation.get("parameters", ()) if p["in"] == "query"]
        required = {p["name"] for p in taken if p["required"]}
        optional = {p["name"] for p in taken} - required
        query = [(n, names[n]) for n in required] + [(n, v) for n, v in given if n in optional]
        sending = self.trialbook.request(
            method,
            path.format(**names),
            params=query,
            data=data,
            headers={"Idempotency-Key": secrets.token_hex(16)} | self._credentials,
        )
        return await timed(sending)
