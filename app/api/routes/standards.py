from fastapi import APIRouter

from app.api.asset_routes import add_asset_routes
from app.api.deps import CurrentCaller, InQuery, ReadTx, require
from app.api.route import Route
from app.domain.benchmarks.rule_searches import RuleQuery
from app.domain.benchmarks.scopes import ScopeDraft, ScopePreview
from app.domain.benchmarks.standards import POLICIES, RUBRICS, RubricVersion
from app.domain.evaluation.previews import RubricPreview, RubricTrial
from app.domain.governance.tryouts import NewTryout, Tryout
from app.domain.paging import Page
from app.services.benchmarks import scopes
from app.services.benchmarks.standards import publish_rubrics
from app.services.evaluation import previews
from app.services.governance import tryouts
from app.storage.benchmarks import rules

router = APIRouter(tags=["Policies and Rubrics"], route_class=Route)
add_asset_routes(router, POLICIES)
add_asset_routes(router, RUBRICS, publish_rubrics)


@router.post("/v1/projects/{project}/rubric-previews", dependencies=[require("editor")])
async def preview_rubric(caller: CurrentCaller, project: str, draft: RubricTrial) -> RubricPreview:
    """Try a draft Rubric on a few responses. Only the judge's usage is recorded."""
    return await previews.preview_rubric(caller, project, draft)


@router.post("/v1/trials/{trial}/rubric-previews", dependencies=[require("editor")])
async def try_rubric(caller: CurrentCaller, trial: str, new: NewTryout) -> Tryout:
    """Try a draft Rubric on a Trial's responses, against its judgments and labels.

    Only the use of models is recorded.
    """
    return await tryouts.try_rubric(caller, trial, new)


@router.post("/v1/projects/{project}/scope-previews", dependencies=[require("viewer")])
async def preview_scope(tx: ReadTx, project: str, draft: ScopeDraft) -> ScopePreview:
    """Find which of the Project's current Cases a rule would apply to. Nothing is stored."""
    return await scopes.preview_scope(tx, project, draft)


@router.get("/v1/projects/{project}/rubric-search", dependencies=[require("viewer")])
async def search_rubrics(
    tx: ReadTx, project: str, query: InQuery[RuleQuery]
) -> Page[RubricVersion]:
    """List the Rubrics that have some words or are under a Policy, in key order."""
    return await rules.search(tx, project, RUBRICS, query)
