"""Embeddings in the protocols that have them: OpenAI's and Ollama's."""

from typing import Any

import httpx

from app.adapters.providers.protocols import Anthropic, Ollama, OpenAI, beside
from app.adapters.providers.tokens import SMALLEST_EMBEDDED_CONTEXT, fewest_tokens
from app.domain.models.embeddings import Embedding, Vector, unit_vectors
from app.domain.models.providers import CallFailed, Transient

Wire = OpenAI | Anthropic | Ollama


def embedding_request(wire: Wire, call: Embedding) -> tuple[httpx.URL, dict[str, Any]]:
    """The address, which is beside the one for chat, and the body."""
    body: dict[str, Any] = {"model": call.model, "input": call.texts}
    chat, embed = "/chat/completions", "/embeddings"
    if isinstance(wire, Ollama):
        # Otherwise Ollama drops what does not fit the context.
        chat, embed, body["truncate"] = "/api/chat", "/api/embed", False
    return beside(wire.url, chat, embed), body


def read_embeddings(wire: Wire, call: Embedding, answer: Any, tokens: int) -> list[Vector]:
    """The vectors in the order of the texts. `tokens` is what the provider says that it read."""
    try:
        if isinstance(wire, Ollama):
            rows = list(enumerate(answer["embeddings"]))
        else:
            # A server that leaves out `index` keeps the order.
            rows = [(x.get("index", n), x["embedding"]) for n, x in enumerate(answer["data"])]
        rows.sort(key=lambda row: row[0])
        if [index for index, _ in rows] != list(range(len(call.texts))):
            raise LookupError
        vectors = unit_vectors([row for _, row in rows])
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        detail = f"Provider {call.provider!r} answered 200, but not with each text's embedding."
        raise Transient(detail) from None
    # Some servers cut a text that does not fit, and answer as if all were well.
    fewest = [fewest_tokens(text) for text in call.texts]
    if max(fewest) > SMALLEST_EMBEDDED_CONTEXT and 0 < tokens < sum(fewest):
        raise CallFailed(
            f"Provider {call.provider!r} read {tokens:,} tokens of at least {sum(fewest):,}, so it "
            "cut the text. Choose a model with a longer context, or `select` less."
        )
    return vectors
