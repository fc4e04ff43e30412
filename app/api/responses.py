"""Answers: a model as JSON, and the tag that spares a client from fetching one again."""

import hashlib
from typing import Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from app.domain.model import Model


class ModelResponse(Response):
    media_type = "application/json"

    def __init__(self, model: Model, status_code: int = 200) -> None:
        super().__init__(model.__pydantic_serializer__.to_json(model), status_code)
        self.model = model


def text_responses(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """Describe a route's answers that are not JSON, for its `responses`."""
    return {200: {"content": {media: {"schema": {"type": "string"}} for media in media_types}}}


def apply_etag(request: Request, response: Response) -> Response:
    """Tag the answer, and replace it with a 304 if the client already holds it."""
    if "etag" not in response.headers:
        if isinstance(response, StreamingResponse):
            return response
        response.headers["etag"] = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    headers = {"etag": response.headers["etag"], "cache-control": "private, no-cache"}
    known = request.headers.get("if-none-match", "").split(",")
    if {tag.strip().removeprefix("W/") for tag in known} & {headers["etag"], "*"}:
        return Response(status_code=304, headers=headers)
    response.headers.update(headers)
    return response
