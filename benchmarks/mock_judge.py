"""A chat-completions server that takes 200 ms to decide whether a response confirms its count.

It runs in a process of its own. Its verdict depends on the prompt, so a product that mixes up its
responses or verdicts gets the wrong score. Under /caching it speaks both protocols, and bills by a
simulated prompt cache.
"""

import asyncio
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

from aiohttp import web

from benchmarks.data import CONFIRMATION
from benchmarks.processes import HOST, Server, free_port
from benchmarks.prompt_cache import PromptCache

DELAY_SECONDS = 0.2
MODEL = "mock-judge"
CRITERION = "The response says that its count was confirmed."


def judge_server(folder: Path) -> Server:
    port = free_port()
    command = [sys.executable, "-m", __name__, str(port)]
    return Server(command, port=port, ready_path="/calls", folder=folder, settings={})


def _verdict(prompt: str) -> str:
    met = CONFIRMATION in prompt
    if "GRADE:" in prompt:  # Inspect's grader asks for this form.
        return f"GRADE: {'C' if met else 'I'}"
    if "<pattern>" in prompt:  # A request to draft a Case.
        return json.dumps({"input": f"How many crates are in aisle {time.monotonic_ns()}?"})
    return json.dumps({"rationale": "Looked for the confirmation.", "met": met})


def _embedding(text: str) -> list[float]:
    """It has 384 numbers, as a small model's does. Its cosine with a confirmation's is 1 or 0."""
    return [0.051031036, 0.051031036 if CONFIRMATION in text else -0.051031036] * 192


def _add_caching_routes(app: web.Application) -> None:
    caches: defaultdict[str, PromptCache] = defaultdict(PromptCache)

    async def complete(request: web.Request) -> web.Response:
        kind, text = request.match_info["kind"], _verdict(await request.text())
        lookup = caches[kind].look_up(await request.json())
        await asyncio.sleep(DELAY_SECONDS)
        caches[kind].store(lookup)
        if kind == "anthropic":
            content = [{"type": "text", "text": text}]
            return web.json_response({"content": content, "stop_reason": "end_turn"})
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice]})

    async def bill(request: web.Request) -> web.Response:
        cache = caches[request.match_info["kind"]]
        return web.json_response({"tokens": cache.tokens, "cost": cache.cost})

    app.router.add_post("/caching/{kind}/v1/chat/completions", complete)
    app.router.add_post("/caching/{kind}/v1/messages", complete)
    app.router.add_get("/caching/{kind}/bill", bill)


def _serve(port: int) -> None:
    calls = 0

    async def complete(request: web.Request) -> web.Response:
        nonlocal calls
        calls += 1
        message = {"role": "assistant", "content": _verdict(await request.text())}
        await asyncio.sleep(DELAY_SECONDS)
        completion = {
            "id": "chatcmpl-mock",
            "object": "chat.completion",
            "created": 0,
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010},
        }
        return web.json_response(completion)

    async def embed(request: web.Request) -> web.Response:
        nonlocal calls
        calls += 1
        texts = (await request.json())["input"]
        await asyncio.sleep(DELAY_SECONDS)
        data = [{"index": n, "embedding": _embedding(text)} for n, text in enumerate(texts)]
        return web.json_response({"data": data})

    async def count(_: web.Request) -> web.Response:
        return web.json_response(calls)

    async def receive_event(_: web.Request) -> web.Response:
        return web.Response(status=204)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_post("/v1/embeddings", embed)
    app.router.add_get("/calls", count)
    app.router.add_post("/hooks", receive_event)
    _add_caching_routes(app)
    web.run_app(app, host=HOST, port=port, access_log=None, backlog=1024)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
