"""Every request gets an id, a log line and metrics."""

import re
import secrets
import time

from fastapi import Request
from prometheus_client import Gauge, Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.adapters.logs import describe, log
from app.api.problems import problem_response
from app.api.unread_bodies import BodyDrain, may_be_long
from app.domain.errors import Problem

REQUEST_SECONDS = Histogram(
    "trialbook_request_seconds", "Time to answer a request.", ["method", "route", "status"]
)
JOBS = Gauge("trialbook_jobs", "Jobs that are queued or running.", ["lane"])
FAILED_JOBS = Gauge("trialbook_failed_jobs", "Jobs that were given up, and are kept.", ["lane"])

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")


class ObservabilityMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if may_be_long(headers := dict(scope["headers"])):
            drain = BodyDrain(receive, send)
            receive, send = drain.receive, drain.send
        given = headers.get(b"x-request-id", b"")
        request_id = given.decode() if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        scope["request_id"], began, status = request_id, time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            log.error("request failed", request_id=request_id, **describe(error))
            if status:
                # Part of the answer has gone. Breaking the connection shows that it is not whole.
                raise
            problem = Problem("internal_error", "Something went wrong here. The log has the cause.")
            await problem_response(Request(scope), problem)(scope, receive, send_with_id)
        finally:
            # The route's pattern is logged, since its path could hold a secret or a user's text.
            route = getattr(scope.get("route"), "path_format", "unmatched")
            method, seconds = scope["method"], time.perf_counter() - began
            REQUEST_SECONDS.labels(method, route, status).observe(seconds)
            caller = scope.get("state", {}).get("caller")
            log.info(
                "request",
                request_id=request_id,
                method=method,
                route=route,
                status=status,
                ms=round(seconds * 1000, 1),
                token_id=caller and caller.actor.token_id,
            )
