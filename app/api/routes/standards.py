from app.api.asset_routes import add_asset_routes
from app.api.operations import Routes
from app.domain.previews import RubricPreview, RubricTrial
from app.domain.standards import POLICIES, RUBRICS
from app.services import previews
from app.services.runtime import Caller
from app.services.standards import publish_rubrics

routes = Routes("Policies and Rubrics")
add_asset_routes(routes, POLICIES)
add_asset_routes(routes, RUBRICS, publish_rubrics)


@routes.post("/v1/projects/{project}/rubric-previews", "editor")
async def preview_rubric(caller: Caller, project: str, draft: RubricTrial) -> RubricPreview:
    """Try a draft Rubric on a few responses. Only the judge's usage is recorded."""
    return await previews.preview_rubric(caller, project, draft)
