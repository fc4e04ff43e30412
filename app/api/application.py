"""The ASGI application."""

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app.api import health, problems
from app.api.bodies import Bodies
from app.api.contract import contract_json
from app.api.observing import Observed
from app.api.operations import all_operations
from app.api.serving import add_operation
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
    app.add_middleware(Observed)
    for kind in (Problem, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, problems.handle)
    # Routes are tried in order, and those that take results are called far the most often.
    for operation in sorted(all_operations(), key=lambda operation: not operation.needs_key):
        add_operation(app, operation)
    app.include_router(health.router)

    @app.get("/openapi.json")
    async def get_contract() -> Response:
        return Response(contract_json(), media_type="application/json")

    return app
