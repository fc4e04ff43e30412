"""Every route of the API."""

from fastapi import APIRouter

from app.api import health
from app.api.routes import (
    access,
    agreement,
    audits,
    benchmarks,
    briefs,
    cases,
    classifications,
    contributions,
    coverage,
    evaluations,
    expert_tasks,
    goals,
    governance,
    harnesses,
    imports,
    judge_comparisons,
    merges,
    operations,
    progress,
    projects,
    references,
    results,
    scores,
    standards,
    submissions,
    users,
    versions,
    webhooks,
)

router = APIRouter()
# Routes are tried in order, and those that take results are called far the most often.
router.include_router(submissions.router)
router.include_router(evaluations.router)
router.include_router(results.router)
router.include_router(scores.router)
router.include_router(versions.router)
router.include_router(access.router)
router.include_router(agreement.router)
router.include_router(audits.router)
router.include_router(benchmarks.router)
router.include_router(briefs.router)
router.include_router(cases.router)
router.include_router(classifications.router)
router.include_router(contributions.router)
router.include_router(coverage.router)
router.include_router(expert_tasks.router)
router.include_router(goals.router)
router.include_router(governance.router)
router.include_router(harnesses.router)
router.include_router(harnesses.resources)
router.include_router(harnesses.launches)
router.include_router(imports.router)
router.include_router(judge_comparisons.router)
router.include_router(merges.router)
router.include_router(operations.router)
router.include_router(progress.router)
router.include_router(projects.router)
router.include_router(references.router)
router.include_router(standards.router)
router.include_router(users.router)
router.include_router(webhooks.router)
router.include_router(health.router)
