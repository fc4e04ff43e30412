"""The methods that a path takes. FastAPI knows only those of the first route that matches it."""

from fastapi import FastAPI
from starlette.routing import Match

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def allowed_methods(app: FastAPI, path: str) -> list[str]:
    def is_routed(method: str) -> bool:
        scope = {"type": "http", "method": method, "path": path, "headers": []}
        return any(route.matches(scope)[0] is Match.FULL for route in app.routes)

    methods = list(filter(is_routed, METHODS))
    return sorted([*methods, "HEAD"] if "GET" in methods else methods)
