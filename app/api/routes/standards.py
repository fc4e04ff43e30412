from app.api.asset_routes import add_asset_routes
from app.api.operations import Routes
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.evaluation.previews import RubricPreview, RubricTrial
from app.services.benchmarks.standards import publish_rubrics
from app.services.evaluation import previews
from app.services.runtime import Caller

routes = Routes("Policies and Rubrics")
add_asset_routes(routes, POLICIES)
add_asset_routes(routes, RUBRICS, publish_rubrics)


@routes.post("/v1/projects/{project}/rubric-previews", "editor")
async def preview_rubric(caller: Caller, project: str, draft: RubricTrial) -> RubricPreview:
    """Try a draft Rubric on a few responses. Only the judge's usage is recorded."""
    return await previews.preview_rubric(caller, project, draft)
