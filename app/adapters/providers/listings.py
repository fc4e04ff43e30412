"""Each protocol's list of the models that a server offers."""

from typing import Any

import httpx

from app.adapters.providers.embeddings import Wire
from app.adapters.providers.protocols import Anthropic, Ollama, beside


def listing_url(wire: Wire) -> httpx.URL:
    if isinstance(wire, Ollama):
        return beside(wire.url, "/chat", "/tags")
    chat = "/messages" if isinstance(wire, Anthropic) else "/chat/completions"
    return beside(wire.url, chat, "/models")


def read_listing(answer: Any) -> list[str]:
    """The names in an answer, or none if it is no list of models."""
    match answer:
        case {"data": [*models]}:
            field = "id"
        case {"models": [*models]}:
            field = "name"
        case _:
            return []
    names = (model.get(field) for model in models if isinstance(model, dict))
    return [name for name in names if isinstance(name, str)]
