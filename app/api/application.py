"""The ASGI application."""

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app.api import problems
from app.api.bodies import Bodies
from app.api.cors import ApiCorsMiddleware
from app.api.observing import ObservabilityMiddleware
from app.api.progress_streams import OpenStreams
from app.api.router import router
from app.api.version_names import VersionNameMiddleware
from app.bundled import contract_json
from app.domain.errors import Problem
from app.services.runtime import Runtime


def create_app(runtime: Runtime) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI's own telemetry would pass request bodies to whatever exporter is installed.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.runtime, app.state.bodies = runtime, Bodies(runtime.settings.limits)
    app.state.streams = OpenStreams()
    app.add_middleware(VersionNameMiddleware)
    app.add_middleware(ObservabilityMiddleware)
    if runtime.settings.cors_origins:
        # The last to be added is the outermost, so a 500 gets its headers too.
        app.add_middleware(ApiCorsMiddleware, origins=runtime.settings.cors_origins)
    for kind in (Problem, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, problems.handle)
    app.include_router(router)

    @app.get("/openapi.json")
    async def get_contract() -> Response:
        return Response(contract_json(), media_type="application/json")

    return app
