from app.api.asset_routes import add_asset_routes
from app.api.operations import Routes
from app.domain.benchmarks.cases import CASES
from app.services.benchmarks.cases import publish_cases

routes = Routes("Cases")
add_asset_routes(routes, CASES, publish_cases)
