"""The one HTTP client. Paths begin after `/v1`, and documents are plain JSON values.

httpx is imported where it is used, since `trialbook --help` loads this module.
"""

import json
import random
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from trialbook.client.errors import Refused, TrialbookError, Unreachable

if TYPE_CHECKING:
    import httpx

Document = dict[str, Any]

# These add up to enough for a server restart. One that has never answered gets the first two.
_PAUSES = (0.2, 0.5, 1, 2, 4, 8, 15)
_TRANSIENT = frozenset({408, 429, 502, 503, 504})
_LONGEST_PAUSE = 60


def segment(key: str) -> str:
    """Quote a user's key as one segment of a path. A bare `..` would be read as a step up."""
    return quote(key, safe="").replace(".", "%2E")


def _given(fields: Mapping[str, Any]) -> Document:
    return {name: value for name, value in fields.items() if value is not None}


class Client:
    def __init__(self, url: str, token: str, patience: float = 0) -> None:
        """Once the server has answered, a request is retried for at least `patience` seconds."""
        import httpx

        self.url, self._has_answered, self._patience = url, False, patience
        self._http = httpx.Client(
            base_url=f"{url}/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(300, connect=10),
            # Plain HTTP has no certificate to verify, and loading the authorities is slow.
            verify=url.startswith("https:"),
            # A proxy cannot reach this machine's loopback, and should not see its token.
            trust_env=httpx.URL(url).host not in ("localhost", "127.0.0.1", "::1"),
        )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def redact(self, text: str) -> str:
        return text.replace(self._http.headers["Authorization"].removeprefix("Bearer "), "[token]")

    def get(self, path: str, /, **query: Any) -> Any:
        """GET a document. A parameter that is None is left out, and a list is repeated."""
        return self._document(self.send("GET", path, query=query))

    def find(self, path: str) -> Any:
        """GET a document, or return None if there is no such thing."""
        try:
            return self.get(path)
        except Refused as refusal:
            if refusal.code != "not_found":
                raise
            return None

    def post(self, path: str, body: Document | bytes | None = None, key: str | None = None) -> Any:
        """POST a body. Every attempt carries the same idempotency key: `key`, or a new one."""
        return self._document(self.send("POST", path, body, key=key))

    def upload(self, path: str, file: Path, fields: Document) -> Any:
        """POST a file in a form. A field that is None is left out, and a list is repeated."""
        try:
            content = file.open("rb")
        except OSError as error:
            raise TrialbookError(f"Cannot read {file}: {error.strerror}.") from None
        with content:
            form = {"data": _given(fields), "files": {"file": (file.name, content)}}
            return self._document(self.send("POST", path, form=form))

    def items(self, path: str, /, **query: Any) -> Iterator[Document]:
        query = {"limit": 1000} | query
        while True:
            page = self.get(path, **query)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]

    def download(self, path: str, /, **query: Any) -> Iterator[bytes]:
        import httpx

        with closing(self.send("GET", path, query=query, stream=True)) as response:
            try:
                yield from response.iter_bytes()
            except httpx.RequestError as error:
                raise Unreachable(f"The download from {self.url} broke off: {error}") from None

    def lines(self, path: str) -> Iterator[bytes]:
        """Yield JSON Lines. httpx's own splitting would also cut at a U+2028 inside a string."""
        unfinished: list[bytes] = []
        for chunk in self.download(path):
            *ended, rest = chunk.split(b"\n")
            if ended:
                ended[0], unfinished = b"".join([*unfinished, ended[0]]), []
                yield from ended
            unfinished.append(rest)
        if last := b"".join(unfinished):
            yield last

    def send(
        self,
        method: str,
        path: str,
        body: Document | bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        key: str | None = None,
        stream: bool = False,
        form: Document | None = None,
    ) -> "httpx.Response":
        """Send a request, retrying transient failures, and return the successful response."""
        import httpx

        headers = {"Idempotency-Key": key or secrets.token_hex(16)} if method == "POST" else {}
        if body is not None:
            headers["Content-Type"] = "application/json"
        request = self._http.build_request(
            method,
            path,
            params=_given(query or {}),
            content=json.dumps(body).encode() if isinstance(body, dict) else body,
            headers=headers,
            **form or {},
        )
        attempt, patient_until = 0, time.monotonic() + self._patience
        while True:
            failure: TrialbookError
            try:
                response = self._http.send(request, stream=stream)
                self._has_answered = True
                if response.is_success:
                    # The stream refers back to the response. That would keep each batch that was
                    # sent in memory until the next garbage collection.
                    if not stream:
                        response.stream = httpx.ByteStream(response.content)
                    return response
                response.read()
            except httpx.RequestError as error:
                reason = str(error) or type(error).__name__
                failure, asked = Unreachable(f"Cannot reach {self.url}: {reason}"), ""
            else:
                failure, asked = self._refusal(response), response.headers.get("retry-after", "")
                if response.status_code not in _TRANSIENT:
                    raise failure
            is_patient = self._has_answered and time.monotonic() < patient_until
            if attempt >= (len(_PAUSES) if self._has_answered else 2) and not is_patient:
                raise failure
            pause = _PAUSES[min(attempt, len(_PAUSES) - 1)] * random.uniform(0.75, 1.25)
            time.sleep(min(max(pause, int(asked) if asked.isdecimal() else 0), _LONGEST_PAUSE))
            attempt += 1

    def _document(self, response: "httpx.Response") -> Any:
        try:
            return json.loads(response.content) if response.content else None
        except ValueError:
            raise TrialbookError(f"{self.url} did not answer in JSON. Is it Trialbook?") from None

    def _refusal(self, response: "httpx.Response") -> Refused:
        status = response.status_code
        try:
            problem = response.json()
            code, detail, causes = problem["code"], problem["detail"], problem["errors"]
        except (ValueError, KeyError, TypeError):
            moved = response.headers.get("location")
            advice = f"It points to {moved}: use that address." if moved else "Is it Trialbook?"
            detail = f"{self.url} answered {status} {response.reason_phrase}. {advice}"
            return Refused(status, "not_trialbook", detail)
        # The server's own words say when a token expired, and what to do.
        if status == 401 and code != "token_expired":
            detail = (
                f"{self.url} does not accept this token. "
                "Run `trialbook login`, or check TRIALBOOK_TOKEN."
            )
        return Refused(status, code, detail, causes)
