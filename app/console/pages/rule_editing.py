"""The form that adds or edits a Policy or a Rubric, and tries it on stored responses."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field
from starlette.datastructures import ImmutableMultiDict

from app.api.deps import CurrentCaller, ReadTx
from app.api.forms import validated
from app.console import check_form
from app.console.deps import Once, SentFields, fields_as, require
from app.console.editing import content_to_save, may_edit
from app.console.entries import Entries
from app.console.inputs import Fields, key_from, model_from
from app.console.pages.rules import (
    POLICY_PAGES,
    RUBRIC_PAGES,
    RuleKind,
    benchmark_keys,
    publish_rule,
)
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.rule_form import FACET_FIELDS, document_of, entries_of, read_rule, read_scope
from app.domain.assets import AssetQuery, Kind, Publishing
from app.domain.benchmarks.presets import PRESETS, Preset
from app.domain.benchmarks.rule_searches import RuleQuery
from app.domain.benchmarks.scopes import ScopeDraft
from app.domain.benchmarks.standards import MAX_LEVELS, POLICIES, RUBRICS
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.coverage.references import Search
from app.domain.errors import Invalid, NotFound
from app.domain.experts.agreement import LabelSet
from app.domain.governance.tryouts import NewTryout, Tryout
from app.domain.model import Name, Params, Ref, Slug, Text
from app.services.benchmarks import scopes
from app.services.benchmarks.citations import require_blocks
from app.services.benchmarks.versions import get_version
from app.services.coverage.references import search_blocks
from app.services.evaluation.evaluations import get_trial
from app.services.experts.trial_names import name_trials
from app.services.governance.tryouts import try_rubric
from app.services.runtime import Caller, Tx
from app.storage import assets
from app.storage.benchmarks import rules
from app.storage.coverage import references
from app.storage.models import budgets

router = APIRouter(route_class=PageRoute)

_MOST_OFFERED = 60
_POLICIES_OFFERED = AssetQuery(limit=1000)


class Opening(Params):
    """What a link to the form says."""

    key: Ref | None = None
    start: Ref | None = None
    """This is the id of the revision that fills the form."""
    preset: Preset | None = None
    policy: Slug | None = None
    cite: list[Ref] = Field(default_factory=list, max_length=20)
    trial: Ref | None = None
    case: Ref | None = None


class Searching(Params):
    find: str = Field("", max_length=1000, pattern=r"^[^\x00]*$")


class Saving(Params):
    based_on: Ref | None = None
    note: Text | None = None
    benchmark: Slug | None = None


class Trying(Params):
    trial: Ref
    case: Ref | None = None
    rubric: Ref | None = None
    """A Policy is tried through this Rubric of it."""
    limit: int | None = None
    labels: LabelSet = "human"
    provider: Slug | None = None
    model: Name | None = None


@router.get(f"{RUBRIC_PAGES}/new", dependencies=[require("editor")])
@router.get(f"{POLICY_PAGES}/new", dependencies=[require("editor")])
@router.get(f"{RUBRIC_PAGES}/edit", dependencies=[require("editor")])
@router.get(f"{POLICY_PAGES}/edit", dependencies=[require("editor")])
async def show_rule_form(
    tx: ReadTx, project: str, kind: RuleKind, opening: Annotated[Opening, fields_as(Opening)]
) -> Response:
    if not await may_edit(tx, project):
        return see_other(f"/console/projects/{project}/{kind.plural}")
    shown = await _starting_revision(tx, project, kind, opening)
    rule = document_of(kind, shown)
    if not shown:
        rule = {"policy": opening.policy}
        rule |= {"key": opening.preset, **PRESETS[opening.preset]} if opening.preset else {}
    await require_blocks(tx, project, {"cite": opening.cite})
    cites = rule.get("cites", [])
    rule["cites"] = cites + [block for block in dict.fromkeys(opening.cite) if block not in cites]
    entries = entries_of(kind, rule)
    entries += [("trial", opening.trial or ""), ("case", opening.case or "")]
    if shown:
        entries.append(("benchmark", shown.provenance.origin.get("benchmark", "")))
    return await _form(tx, project, kind, shown, ImmutableMultiDict(entries))


@router.post(f"{RUBRIC_PAGES}/new", dependencies=[require("editor")])
@router.post(f"{POLICY_PAGES}/new", dependencies=[require("editor")])
@router.post(f"{RUBRIC_PAGES}/edit", dependencies=[require("editor")])
@router.post(f"{POLICY_PAGES}/edit", dependencies=[require("editor")])
async def send_rule_form(
    caller: CurrentCaller, once: Once, project: str, kind: RuleKind, fields: SentFields
) -> Response:
    saving = model_from(Saving, fields)
    async with caller.reading() as tx:
        shown = await assets.get(tx, project, kind, saving.based_on) if saving.based_on else None
    # A draft can be tried before it has a key.
    key = shown.key if shown else fields.get("key") or ("draft" if "try" in fields else "")
    if not key and (wording := fields.get("criterion") or fields.get("statement")):
        key = key_from(wording[:1000], most_words=5)
    keyed = ImmutableMultiDict([*fields.multi_items(), ("key", key)])
    rule = await read_rule(caller.runtime, kind, keyed, document_of(kind, shown))
    if "try" in fields:
        tryout = await _try(caller, project, kind, rule, model_from(Trying, fields))
        async with caller.reading() as tx:
            return await _form(tx, project, kind, shown, fields, tryout)

    async def save(tx: Tx) -> Response:
        content = await content_to_save(tx, project, kind, rule, fields)
        return await publish_rule(tx, project, kind, content, Publishing.of(saving))

    return await once(save)


@router.get(f"{RUBRIC_PAGES}/scope", dependencies=[require("editor")])
async def show_scope(tx: ReadTx, project: str, fields: SentFields) -> Screen:
    """This part of the form is asked for again as the scope is changed."""
    try:
        given = {"applies_to": read_scope(fields), "policy": fields.get("policy") or None}
        reach = await scopes.preview_scope(tx, project, validated(ScopeDraft, **given))
    except Invalid as problem:
        return Screen("rules/reach.html", reach=None, problem=problem)
    return Screen("rules/reach.html", reach=reach)


@router.get(f"{RUBRIC_PAGES}/blocks", dependencies=[require("editor")])
async def show_blocks(
    tx: ReadTx, project: str, query: Annotated[Searching, fields_as(Searching)]
) -> Screen:
    """This part of the form is asked for again as the search is typed."""
    words = query.find.strip()
    found = await search_blocks(tx, project, Search(q=words, limit=8)) if words else None
    return Screen("rules/blocks.html", found=found)


async def _starting_revision(tx: Tx, project: str, kind: Kind[Any, Any], opening: Opening) -> Any:
    """Start from the revision in force, so that nobody approves another's proposal unawares."""
    if not (opening.start or opening.key):
        return None
    newest = await assets.get(tx, project, kind, opening.start or opening.key or "")
    if opening.start or (newest.status == "proposed" and newest.author == tx.actor.name):
        return newest
    return await assets.find(tx, project, kind, newest.key, "approved") or newest


async def _try(
    caller: Caller, project: str, kind: Kind[Any, Any], rule: Any, form: Trying
) -> Tryout:
    draft = {"rubric": rule}
    async with caller.reading() as tx:
        version = await get_version(tx, await _version_of(tx, project, form.trial))
        if kind is POLICIES:
            rubric = await assets.find(tx, project, RUBRICS, form.rubric or "", "approved")
            if rubric is None:
                raise Invalid.at("rubric", "unknown_rubric", "Choose one of the Policy's Rubrics.")
            draft = {"rubric": RUBRICS.content.of(rubric), "policy": rule}
    if form.model:
        draft["judge"] = validated(JudgeSettings, provider=form.provider, model=form.model)
    elif not (draft["rubric"].check or version.judge):
        message = "This Run's Version has no AI judge, so name a model to try it with."
        raise Invalid.at("model", "judge_required", message)
    choices = form.model_dump(include={"limit", "case", "labels"})
    try:
        return await try_rubric(caller, form.trial, validated(NewTryout, **draft, **choices))
    except NotFound:
        raise Invalid.at("case", "unknown_case", "This Run's Version has no such Case.") from None


async def _version_of(tx: Tx, project: str, trial_id: str) -> str:
    """The path gave the role in this Project alone, so another's Trial is refused."""
    if (trial := await get_trial(tx, trial_id)).project != project:
        raise NotFound("Trial", trial_id)
    return trial.version_id


async def _form(
    tx: Tx,
    project: str,
    kind: Kind[Any, Any],
    shown: Any,
    fields: Fields,
    tryout: Tryout | None = None,
) -> Screen:
    cites, is_rubric = fields.getlist("cites"), kind is RUBRICS
    blocks = await references.by_id(tx, project, cites) if cites else {}
    under = RuleQuery(policy=shown.key, status="approved") if shown and not is_rubric else None
    return Screen(
        "rules/edit.html",
        kind=kind,
        shown=shown,
        newest=shown and await assets.get(tx, project, kind, shown.key),
        entries=Entries(fields),
        layout=check_form.layout(),
        presets=PRESETS,
        most_levels=MAX_LEVELS,
        policies=await assets.page(tx, project, POLICIES, _POLICIES_OFFERED) if is_rubric else None,
        rubrics=under and await rules.search(tx, project, RUBRICS, under),
        facets=await _facets(tx, project, fields),
        blocks=[blocks[block] for block in cites if block in blocks],
        benchmarks=await benchmark_keys(tx, project),
        trials=await _trials(tx, project, fields.get("trial")),
        providers=tx.runtime.gateway.describe(),
        budget=await budgets.report(tx, project),
        tryout=tryout,
    )


async def _facets(tx: Tx, project: str, fields: Fields) -> dict[str, dict[str, int]]:
    """Offer each field's chosen values and its commonest, with the number of their Cases."""
    case_index, _ = await scopes.grouped_cases(tx, project)
    offered = {}
    for name, kind in FACET_FIELDS.items():
        counts = Counter({value: len(cases) for value, cases in case_index.facets[kind].items()})
        common = sorted(value for value, _ in counts.most_common(_MOST_OFFERED))
        offered[name] = {value: counts[value] for value in [*fields.getlist(name), *common]}
    return offered


async def _trials(tx: Tx, project: str, also: str | None) -> dict[str, str]:
    """Name the Trials that a draft can be tried on, by id."""
    found = await rules.newest_trials(tx, project, 40)
    if also and also not in found:
        found[also] = await _version_of(tx, project, also)
    versions = {version_id: await get_version(tx, version_id) for version_id in {*found.values()}}
    names = await name_trials(tx, [*found])
    return {
        trial_id: f"{names[trial_id]} · {versions[v].benchmark}, Version {versions[v].number}"
        for trial_id, v in found.items()
    }
