"""Every page of the console."""

from fastapi import APIRouter, Response
from starlette.staticfiles import StaticFiles

from app.console.deps import require
from app.console.pages import (
    agent_task,
    agreement,
    approvals,
    audit_log,
    audits,
    case_drafts,
    case_editing,
    case_imports,
    case_list,
    case_view,
    cases,
    classifications,
    command_line,
    contributions,
    coverage,
    expert,
    facets,
    goals,
    harnesses,
    imports,
    judge_comparisons,
    projects,
    reconciling,
    reference,
    reference_materials,
    results,
    rule_editing,
    rules,
    runs,
    scores,
    sign_in,
    starting,
    stories,
    tokens,
    version_changes,
    versions,
)
from app.console.pages.admin import operations, users
from app.console.pages.settings import context, general, members, webhooks
from app.console.rendering import STATIC, see_other
from app.console.route import PageRoute
from app.domain.errors import NotFound

router = APIRouter(route_class=PageRoute)
router.mount("/console/static", StaticFiles(directory=STATIC))
router.include_router(agent_task.router)
router.include_router(agreement.router)
router.include_router(approvals.router)
router.include_router(audits.router)
router.include_router(case_drafts.router)
router.include_router(case_editing.router)
router.include_router(case_imports.router)
router.include_router(case_list.router)
router.include_router(case_view.router)
router.include_router(cases.router)
router.include_router(classifications.router)
router.include_router(command_line.router)
router.include_router(contributions.router)
router.include_router(coverage.router)
router.include_router(expert.router)
router.include_router(facets.router)
router.include_router(goals.router)
router.include_router(harnesses.router)
router.include_router(imports.router)
router.include_router(judge_comparisons.router)
router.include_router(projects.router)
router.include_router(reconciling.router)
router.include_router(reference.router)
router.include_router(reference_materials.router)
router.include_router(results.router)
router.include_router(rule_editing.router)
router.include_router(rules.router)
router.include_router(runs.router)
router.include_router(scores.router)
router.include_router(sign_in.router)
router.include_router(starting.router)
router.include_router(version_changes.router)
router.include_router(versions.router)
router.include_router(general.router)
router.include_router(context.router)
router.include_router(members.router)
router.include_router(tokens.router)
router.include_router(webhooks.router)
router.include_router(audit_log.router)
router.include_router(users.router)
router.include_router(operations.router)
router.include_router(stories.router)


@router.post("/console/{rest:path}", dependencies=[require("any")])
@router.get("/console/{rest:path}", dependencies=[require("any")])
async def refuse_unknown_page(rest: str) -> Response:
    if not rest:
        return see_other("/console")
    raise NotFound("page", f"/console/{rest}")
