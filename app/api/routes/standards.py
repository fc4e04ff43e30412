from fastapi import APIRouter

from app.api.asset_routes import add_asset_routes
from app.api.deps import CurrentCaller, require
from app.api.route import Route
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.evaluation.previews import RubricPreview, RubricTrial
from app.services.benchmarks.standards import publish_rubrics
from app.services.evaluation import previews

router = APIRouter(tags=["Policies and Rubrics"], route_class=Route)
add_asset_routes(router, POLICIES)
add_asset_routes(router, RUBRICS, publish_rubrics)


@router.post("/v1/projects/{project}/rubric-previews", dependencies=[require("editor")])
async def preview_rubric(caller: CurrentCaller, project: str, draft: RubricTrial) -> RubricPreview:
    """Try a draft Rubric on a few responses. Only the judge's usage is recorded."""
    return await previews.preview_rubric(caller, project, draft)
