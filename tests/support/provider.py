"""A local model server that speaks every protocol, and answers as each test tells it to."""

import asyncio
import inspect
import json
import re
import socket
import threading
import uuid
from dataclasses import dataclass, field

from aiohttp import web

API_KEY = "sk-test-0123456789abcdef"

# The names under which the suite's server knows this one, by protocol.
PROTOCOLS = ["local", "anthropic", "ollama"]


def verdict(met=True, rationale="Because."):
    return json.dumps({"rationale": rationale, "met": met})


def error(status, headers=None, **fields):
    return web.json_response({"error": fields}, status=status, headers=headers)


def completion(content, finish_reason="stop", prompt_tokens=100_000, **message):
    choice = {"finish_reason": finish_reason, "message": {"content": content, **message}}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10}
    return web.json_response({"choices": [choice], "usage": usage})


def anthropic_message(blocks, stop_reason="end_turn", **usage):
    usage = {"input_tokens": 100, "output_tokens": 10} | usage
    return web.json_response({"content": blocks, "stop_reason": stop_reason, "usage": usage})


def ollama_chat(content, done_reason="stop", prompt_eval_count=100):
    message = {"role": "assistant", "content": content}
    usage = {"prompt_eval_count": prompt_eval_count, "eval_count": 10}
    return web.json_response({"message": message, "done": True, "done_reason": done_reason} | usage)


@dataclass
class Call:
    body: dict
    headers: dict
    url: object
    number: int
    """Counting from 1, for its model."""
    at: float

    @property
    def prompt(self):
        """The text of every message, the system prompt first."""
        texts = [self.body.get("system", "")]
        for message in self.body["messages"]:
            content = message["content"]
            texts += [content] if isinstance(content, str) else [p.get("text", "") for p in content]
        return "".join(texts)

    @property
    def images(self):
        """The base64 of every image, in order."""
        found = []
        for message in self.body["messages"]:
            found += message.get("images", [])
            for part in [] if isinstance(message["content"], str) else message["content"]:
                if part["type"] == "image_url":
                    found.append(part["image_url"]["url"].partition(";base64,")[2])
                elif part["type"] == "image":
                    found.append(part["source"]["data"])
        return found

    @property
    def is_probe(self):
        return self.prompt == "Reply with brief JSON."

    def reply(self, text, tokens=None, **ending):
        """A response in this call's protocol. Give `reason` for another ending than the usual."""
        tokens, reason = tokens or len(self.prompt) // 3 + 255 * len(self.images), ending.values()
        if self.url.path.endswith("/messages"):
            return anthropic_message([{"type": "text", "text": text}], *reason, input_tokens=tokens)
        if self.url.path.endswith("/api/chat"):
            return ollama_chat(text, *reason, prompt_eval_count=tokens)
        return completion(text, *reason, prompt_tokens=tokens)

    def section(self, tag):
        """The value that the judge's prompt quotes under a tag."""
        return json.loads(re.search(f"<{tag}>\n(.*)\n</{tag}>", self.prompt)[1])


@dataclass
class FakeModel:
    name: str
    answer: object
    """From a Call to the reply's text or a whole response. It may be async, and be replaced."""
    calls: list = field(default_factory=list)
    in_flight: int = 0
    peak: int = 0

    def settings(self, provider="local", **more):
        return {"provider": provider, "model": self.name, **more}


class FakeProvider:
    def __init__(self):
        self._models = {}
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        threading.Thread(target=self._serve, daemon=True).start()

    def model(self, answer=lambda call: verdict(), name=None):
        model = FakeModel(name or f"model-{uuid.uuid4().hex[:8]}", answer)
        self._models[model.name] = model
        return model

    def settings(self, **more):
        """For TRIALBOOK_PROVIDERS."""
        return {"kind": "openai", "base_url": self.url, "api_key": API_KEY, "backoff": 0.01} | more

    def _serve(self):
        app = web.Application(client_max_size=2**26)
        paths = "/v1/chat/completions", "/v1/messages", "/api/chat", "/v1/embeddings", "/api/embed"
        azure = "/openai/deployments/{name}/chat/completions"
        app.add_routes([web.post(path, self._answer) for path in (*paths, azure)])
        app.add_routes([web.get(path, self._list) for path in ("/v1/models", "/api/tags")])
        options = {"print": None, "access_log": None, "handler_cancellation": True}
        web.run_app(app, sock=self._listener, handle_signals=False, **options)

    async def _list(self, request):
        if not any(API_KEY in value for value in request.headers.values()):
            return error(401, message="Incorrect API key.")
        listing, field = ("models", "name") if request.path == "/api/tags" else ("data", "id")
        return web.json_response({listing: [{field: name} for name in self._models]})

    async def _answer(self, request):
        body = await request.json()
        if (model := self._models.get(body["model"])) is None:
            return error(404, message="The model does not exist.", code="model_not_found")
        now = asyncio.get_running_loop().time()
        call = Call(body, request.headers, request.url, len(model.calls) + 1, now)
        model.calls.append(call)
        model.in_flight += 1
        model.peak = max(model.peak, model.in_flight)
        try:
            answer = model.answer(call)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            model.in_flight -= 1
        return call.reply(answer) if isinstance(answer, str) else answer
