"""The texts that describe a Project: the Agent Brief, the Memo and the Input Schema."""

import json
from inspect import Parameter
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field
from pydantic_core import to_json

from app.api.deps import CurrentCaller, ReadTx, WriteTx
from app.api.forms import validated
from app.api.json_bodies import parse_body
from app.console.deps import Once, SentFields, fields_as, require
from app.console.editing import history_of, may_edit
from app.console.pages.settings import SETTINGS
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.text_edits import edited_texts
from app.domain.agents.briefs import BRIEF_KEY, BRIEFS, NewBrief, NewMemo
from app.domain.assets import Kind, Publishing
from app.domain.benchmarks.input_schemas import (
    INPUT_SCHEMAS,
    InputSchema,
    InputSchemaVersion,
    SchemaPublication,
)
from app.domain.json_text import parse_json
from app.domain.paging import Paging
from app.services import assets
from app.services.agents import briefs, memos
from app.services.benchmarks import cases
from app.services.runtime import Runtime, Tx
from app.services.threads import run_in_thread_if
from app.storage import assets as stored_assets
from app.storage.agents import memos as stored_memos

router = APIRouter(route_class=PageRoute)
CONTEXT, MEMO, SCHEMA = f"{SETTINGS}/context", f"{SETTINGS}/memo", f"{SETTINGS}/input-schema"

_SCHEMA_KEY = "default"


class HistoryPaging(Paging):
    limit: int = Field(5, ge=1, le=25)


@router.get(CONTEXT, dependencies=[require("viewer")])
async def show_brief(
    tx: ReadTx, project: str, paging: Annotated[HistoryPaging, fields_as(HistoryPaging)]
) -> Screen:
    return Screen("settings/brief.html", **await _versions(tx, project, BRIEFS, BRIEF_KEY, paging))


@router.post(CONTEXT, dependencies=[require("editor")])
async def save_brief(tx: WriteTx, project: str, fields: SentFields) -> Response:
    await stored_assets.lock(tx, project)
    brief = await briefs.current_brief(tx, project)
    current, author = (brief.text, brief.author) if brief else ("", None)
    if edited := edited_texts({"text": current}, fields, author, history=True):
        new = validated(NewBrief, **edited, note=fields.get("note") or None)
        await briefs.publish_brief(tx, project, new)
    return see_other(f"{CONTEXT}?saved=true".format(project=project))


@router.post(f"{CONTEXT}/retire", dependencies=[require("editor")])
async def retire_brief(tx: WriteTx, project: str) -> Response:
    await briefs.retire_brief(tx, project)
    return see_other(CONTEXT.format(project=project))


@router.get(MEMO, dependencies=[require("manager")])
async def show_memo(tx: ReadTx, project: str) -> Screen:
    return Screen("settings/memo.html", memo=await stored_memos.get(tx, project))


@router.post(MEMO, dependencies=[require("manager")])
async def save_memo(tx: WriteTx, project: str, fields: SentFields) -> Response:
    await tx.lock("memo", project)
    memo = await stored_memos.get(tx, project)
    if edited := edited_texts({"text": memo.text}, fields, memo.author):
        await memos.save_memo(tx, project, validated(NewMemo, **edited))
    return see_other(f"{MEMO}?saved=true".format(project=project))


@router.get(SCHEMA, dependencies=[require("viewer")])
async def show_input_schema(
    tx: ReadTx, project: str, paging: Annotated[HistoryPaging, fields_as(HistoryPaging)]
) -> Screen:
    return await _schema_screen(tx, project, paging)


@router.post(SCHEMA, dependencies=[require("editor")])
async def save_input_schema(
    caller: CurrentCaller, once: Once, project: str, fields: SentFields
) -> Response:
    """Either button answers with the page, which then lists the Cases that fail the schema."""
    schema = await _read_schema(caller.runtime, str(fields.get("schema", "")))

    async def save(tx: Tx) -> Response:
        await stored_assets.lock(tx, project)
        found = await stored_assets.find(tx, project, INPUT_SCHEMAS, _SCHEMA_KEY, "approved")
        current, author = {"schema": _schema_text(found)}, found.author if found else None
        if not edited_texts(current, fields, author, history=True):
            return see_other(SCHEMA.format(project=project))
        outcome = await cases.publish_input_schema(tx, project, schema)
        return await _schema_screen(tx, project, HistoryPaging(), outcome)

    if "try" not in fields:
        return await once(save)
    async with caller.reading() as tx:
        outcome = await cases.publish_input_schema(tx, project, schema, Publishing(dry_run=True))
        return await _schema_screen(tx, project, HistoryPaging(), outcome, tried=fields)


@router.post(f"{SCHEMA}/retire", dependencies=[require("editor")])
async def retire_input_schema(tx: WriteTx, project: str) -> Response:
    await assets.decide(tx, project, INPUT_SCHEMAS, _SCHEMA_KEY, "retired")
    return see_other(SCHEMA.format(project=project))


async def _versions(
    tx: Tx, project: str, kind: Kind[Any, Any], key: str, paging: Paging
) -> dict[str, Any]:
    newest = await stored_assets.find(tx, project, kind, key)
    return {
        "in_force": newest if newest and newest.status == "approved" else None,
        "history": newest and await history_of(tx, project, kind, key, paging),
        "may_edit": await may_edit(tx, project),
    }


async def _schema_screen(
    tx: Tx,
    project: str,
    paging: Paging,
    outcome: SchemaPublication | None = None,
    tried: object = None,
) -> Screen:
    values = await _versions(tx, project, INPUT_SCHEMAS, _SCHEMA_KEY, paging)
    text = _schema_text(values["in_force"])
    return Screen("settings/input_schema.html", **values, text=text, outcome=outcome, tried=tried)


def _schema_text(version: InputSchemaVersion | None) -> str:
    return json.dumps(version.schema_, indent=2, ensure_ascii=False) if version else ""


async def _read_schema(runtime: Runtime, text: str) -> InputSchema:
    """Read it as the API reads a body, so that another process compiles it."""
    limits = runtime.settings.limits
    value = await run_in_thread_if(len(text) > 100_000, parse_json, text, limits, "schema")
    parameter = Parameter("schema", Parameter.KEYWORD_ONLY, annotation=InputSchema)
    body = to_json({"schema": value})
    return InputSchema.of(await parse_body(runtime, body, "application/json", parameter, slow=True))
