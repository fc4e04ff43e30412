"""Reading a Project's Policies and Rubrics, and retiring them or bringing them back."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.console import check_wording
from app.console.deps import fields_as, require
from app.console.editing import history_of, may_edit
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.console.version_picker import PickQuery, pick_version
from app.domain.access.projects import ArchiveQuery
from app.domain.assets import Content, Kind, Publishing, Revision
from app.domain.benchmarks.rule_searches import RuleQuery
from app.domain.benchmarks.scopes import ScopeDraft
from app.domain.benchmarks.standards import POLICIES, RUBRICS, Rubric
from app.domain.errors import Conflict
from app.domain.governance.rubric_reports import FindingQuery
from app.domain.model import Params, Ref
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks import scopes
from app.services.benchmarks.standards import publish_rubrics, standings_of
from app.services.governance.rubric_reports import report_rubrics
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.benchmarks import benchmarks as stored_benchmarks
from app.storage.benchmarks import rules
from app.storage.coverage import references
from app.storage.governance import proposals

router = APIRouter(route_class=PageRoute)
PROJECT = "/console/projects/{project}"
RUBRIC_PAGES, POLICY_PAGES = f"{PROJECT}/rubrics", f"{PROJECT}/policies"


async def _kind_in_path(request: Request) -> Kind[Any, Any]:
    return POLICIES if request.scope["route"].path.startswith(POLICY_PAGES) else RUBRICS


RuleKind = Annotated[Kind[Any, Any], Depends(_kind_in_path)]


class Listing(RuleQuery):
    limit: int = Field(50, ge=1, le=100)


class Viewing(Paging):
    key: Ref | None = None
    limit: int = Field(10, ge=1, le=10)
    done: str = ""
    """This says what has just been done to the rule."""


class Chosen(Params):
    id: Ref


@router.get(RUBRIC_PAGES, dependencies=[require("viewer")])
@router.get(POLICY_PAGES, dependencies=[require("viewer")])
async def list_rules(
    tx: ReadTx, project: str, kind: RuleKind, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    page = await rules.search(tx, project, kind, query)
    headers = await stored_assets.headers(tx, project, kind, [rule.key for rule in page.items])
    # Of a key with a change that waits or was rejected, the revision in force is what is listed.
    shown = {header.key: header.id for header in headers if header.status == "approved"}
    older = [
        shown[r.key] for r in page.items if not query.status and shown.get(r.key, r.id) != r.id
    ]
    in_force = {rule.key: rule for rule in await stored_assets.revisions(tx, kind, older)}
    return Screen(
        "rules/list.html",
        kind=kind,
        query=query,
        page=page.but(items=[in_force.get(rule.key, rule) for rule in page.items]),
        changing={header.key for header in headers if header.status == "proposed"},
        waiting=await proposals.page(tx, project, Paging(limit=20)),
        checks=check_wording,
        may_edit=await may_edit(tx, project),
    )


@router.get(f"{RUBRIC_PAGES}/view", dependencies=[require("viewer")])
@router.get(f"{POLICY_PAGES}/view", dependencies=[require("viewer")])
async def show_rule(
    tx: ReadTx, project: str, kind: RuleKind, query: Annotated[Viewing, fields_as(Viewing)]
) -> Response:
    if query.key is None:
        return see_other(f"/console/projects/{project}/{kind.plural}")
    newest = await stored_assets.get(tx, project, kind, query.key)
    rule = await stored_assets.find(tx, project, kind, newest.key, "approved") or newest
    policy_key, cites = (rule.policy, rule.cites) if kind is RUBRICS else (None, [])
    scope = ScopeDraft(applies_to=rule.applies_to, policy=policy_key)
    blocks = await references.by_id(tx, project, cites) if cites else {}
    under = RuleQuery(policy=rule.key, status="approved", limit=50)
    return Screen(
        "rules/view.html",
        kind=kind,
        rule=rule,
        newest=newest,
        done=query.done,
        policy=next(iter(await scopes.policy_over(tx, project, policy_key)), None),
        rubrics=await rules.search(tx, project, RUBRICS, under) if kind is POLICIES else None,
        reach=await scopes.preview_scope(tx, project, scope),
        blocks=[*blocks.values()],
        sources=await _sources(tx, project, kind, rule),
        standings=await standings_of(tx, project, kind, rule, await benchmark_keys(tx, project)),
        history=await history_of(tx, project, kind, rule.key, query, changes_only=True),
        checks=check_wording,
        may_edit=await may_edit(tx, project),
    )


@router.post(f"{RUBRIC_PAGES}/retire", dependencies=[require("manager")])
@router.post(f"{POLICY_PAGES}/retire", dependencies=[require("manager")])
async def retire_rule(
    tx: WriteTx, project: str, kind: RuleKind, form: Annotated[Chosen, fields_as(Chosen)]
) -> Response:
    rule = await assets.decide(tx, project, kind, form.id, "retired")
    return see_rule(project, kind, rule.key, "retired")


@router.post(f"{RUBRIC_PAGES}/bring-back", dependencies=[require("editor")])
@router.post(f"{POLICY_PAGES}/bring-back", dependencies=[require("editor")])
async def bring_rule_back(
    tx: WriteTx, project: str, kind: RuleKind, form: Annotated[Chosen, fields_as(Chosen)]
) -> Response:
    await stored_assets.lock(tx, project)
    rule = await stored_assets.get(tx, project, kind, form.id)
    if (await stored_assets.get(tx, project, kind, rule.key)).id != rule.id:
        detail = f"Someone has saved this {kind.noun} since. Open it again to see their revision."
        raise Conflict("outdated_version", detail)
    how = Publishing(benchmark=rule.provenance.origin.get("benchmark"))
    return await publish_rule(tx, project, kind, kind.content.of(rule), how)


@router.get(f"{PROJECT}/rubric-report", dependencies=[require("viewer")])
async def show_rubric_report(
    tx: ReadTx,
    project: str,
    picking: Annotated[PickQuery, fields_as(PickQuery)],
    query: Annotated[FindingQuery, fields_as(FindingQuery)],
) -> Screen:
    pick = await pick_version(tx, project, picking)
    report = await report_rubrics(tx, pick.version.id, query) if pick.version else None
    return Screen("rules/report.html", pick=pick, report=report, query=query)


async def publish_rule(
    tx: Tx, project: str, kind: Kind[Any, Any], rule: Content, how: Publishing
) -> Response:
    if isinstance(rule, Rubric):
        publication = await publish_rubrics(tx, project, [rule], how)
    else:
        publication = await assets.publish(tx, project, kind, [rule], how)
    (item,) = publication.items
    done = "unchanged" if item["change"] == "unchanged" else item["status"]
    return see_rule(project, kind, rule.key, done)


def see_rule(project: str, kind: Kind[Any, Any], key: str, done: str) -> Response:
    return see_other(url(f"/console/projects/{project}/{kind.plural}/view", key=key, done=done))


async def benchmark_keys(tx: Tx, project: str) -> list[str]:
    return [each.key for each in (await stored_benchmarks.page(tx, project, ArchiveQuery())).items]


async def _sources(tx: Tx, project: str, kind: Kind[Any, Any], rule: Revision) -> list[Revision]:
    """List the first revision, and those up to this one that came from a Contribution."""
    headers = await stored_assets.every_header(tx, project, kind, [rule.key])
    ids = [header.id for header in headers if header.number <= rule.number]
    first, *later = sorted(await stored_assets.without_content(tx, ids), key=lambda r: r.number)
    return [first, *[each for each in later if "contribution_id" in each.provenance.origin][-9:]]
