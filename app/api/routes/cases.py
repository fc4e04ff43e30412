from fastapi import APIRouter

from app.api.asset_routes import add_asset_routes
from app.api.route import Route
from app.domain.benchmarks.cases import CASES
from app.services.benchmarks.cases import publish_cases

router = APIRouter(tags=["Cases"], route_class=Route)
add_asset_routes(router, CASES, publish_cases)
