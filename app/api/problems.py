"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from app.api.methods import allowed_methods
from app.domain.errors import Cause, Invalid, Problem, causes_of, describe
from app.domain.model import View

MEDIA_TYPE = "application/problem+json"

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class ProblemDocument(View):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """It is stable, so programs can act on it."""
    detail: str
    """It tells a person what happened and what to do."""
    errors: list[Cause]
    request_id: str
    """It finds this request in the server's log."""


def invalid_request(faults: Sequence[Mapping[str, Any]]) -> Invalid:
    causes = causes_of(faults)
    return Invalid("invalid_request", describe(causes), causes)


def problem_document(request: Request, problem: Problem, status: int = 0) -> ProblemDocument:
    status = status or problem.status
    return ProblemDocument(
        title=HTTPStatus(status).phrase,
        status=status,
        code=problem.code,
        detail=problem.detail,
        errors=problem.causes,
        request_id=request.scope["request_id"],
    )


def problem_response(
    request: Request, problem: Problem, status: int = 0, headers: Mapping[str, str] | None = None
) -> Response:
    document = problem_document(request, problem, status)
    headers = headers or _HEADERS.get(document.status)
    return Response(document.model_dump_json(), document.status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        detail = f"{error.detail}: {request.method} {request.url.path}. See /docs for the routes."
        headers = error.headers
        if error.status_code == 405 and isinstance(request.scope.get("route"), APIRoute):
            headers = {"Allow": ", ".join(allowed_methods(request.app, request.scope["path"]))}
        return problem_response(request, Problem(code, detail), error.status_code, headers)
    if isinstance(error, RequestValidationError):
        error = invalid_request([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
    assert isinstance(error, Problem)
    return problem_response(request, error)
