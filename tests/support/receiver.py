"""A server on loopback that receives webhooks, and answers as each test tells it to."""

import json
import threading
import uuid
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from app.domain.webhooks.events import EVENT_TYPES
from tests.support.processes import eventually

LOOPBACK = ["127.0.0.1/32"]
_receivers = {}


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = _receivers[self.path.split("/")[1]]
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver.requests.append(Received(self.path, headers, body))
        receiver.may_answer.wait()
        self.send_response(receiver.status)
        for name, value in ({"content-length": "0"} | receiver.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@cache
def _port():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


@dataclass
class Receiver:
    status: int = 204
    headers: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    may_answer: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self):
        _receivers[name := uuid.uuid4().hex] = self
        self.url = f"http://127.0.0.1:{_port()}/{name}/"
        self.may_answer.set()

    def subscribe(self, project, events=EVENT_TYPES, **more):
        request = {"url": self.url, "events": list(events)} | more
        self.api, created = project.api, project.api.post(f"{project.path}/webhooks", request)
        self.id, self.secret = created["id"], created["secret"]
        self.path = f"/v1/webhooks/{self.id}"
        return self

    def deliveries(self):
        """Oldest first."""
        return self.api.all(f"{self.path}/deliveries")[::-1]

    def attempted(self, times=1):
        """The newest delivery, once it has been tried this often."""
        eventually(lambda: len(self.deliveries()[-1]["attempts"]) >= times)
        return self.deliveries()[-1]

    def events(self, event_type):
        """The data of each event of a type that has been committed, once it has been received."""
        committed = [found for found in self.deliveries() if found["type"] == event_type]

        def received():
            return {request.headers["webhook-id"]: request for request in self.requests}

        eventually(lambda: {found["event_id"] for found in committed} <= received().keys())
        payloads = [received()[found["event_id"]].verified(self.secret) for found in committed]
        assert json.dumps(payloads) == json.dumps([found["payload"] for found in committed])
        return [payload["data"] for payload in payloads]
