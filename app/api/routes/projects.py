from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.idempotency import shown_once
from app.api.route import Route
from app.domain.access.projects import Amendment, ArchiveQuery, NewProject, Project
from app.domain.access.tokens import IssuedToken, NewToken, Token
from app.domain.model import Params
from app.domain.paging import Page, Paging
from app.services.access import projects, tokens
from app.storage.access import projects as stored_projects
from app.storage.access import tokens as stored_tokens

router = APIRouter(tags=["Projects"], route_class=Route)
PROJECT = "/v1/projects/{project}"


class Confirmation(Params):
    confirm: str
    """Repeat the Project's key to confirm."""


@router.post("/v1/projects", status_code=201, dependencies=[require("admin")])
async def create_project(tx: WriteTx, new: NewProject) -> Project:
    """Create a Project, which owns Cases, Policies, Rubrics and the Benchmarks made of them."""
    return await projects.create_project(tx, new)


@router.get("/v1/projects", dependencies=[require("any")])
async def list_projects(tx: ReadTx, query: InQuery[ArchiveQuery]) -> Page[Project]:
    """List the Projects that this token can see."""
    return await projects.list_projects(tx, query)


@router.get(PROJECT, dependencies=[require("viewer")])
async def get_project(tx: ReadTx, project: str) -> Project:
    """Get a Project by its key."""
    return await stored_projects.get(tx, project)


@router.patch(PROJECT, dependencies=[require("manager")])
async def amend_project(tx: WriteTx, project: str, amendment: Amendment) -> Project:
    """Rename, describe, archive or restore a Project. Archived, it publishes and begins nothing."""
    return await projects.amend_project(tx, project, amendment)


@router.delete(PROJECT, dependencies=[require("admin")])
async def purge_project(tx: WriteTx, project: str, confirmation: InQuery[Confirmation]) -> Project:
    """Delete the Project and all that it holds, for good. One audit event records that."""
    return await projects.purge_project(tx, project, confirmation.confirm)


@router.post(
    f"{PROJECT}/tokens", status_code=201, dependencies=[require("manager"), shown_once("token")]
)
async def issue_project_token(tx: WriteTx, project: str, new: NewToken) -> IssuedToken:
    """Issue a token that belongs to the Project and not to a user, as for a CI pipeline."""
    return await tokens.issue_token(tx, project, new)


@router.get(f"{PROJECT}/tokens", dependencies=[require("manager")])
async def list_project_tokens(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Token]:
    """List every token that was issued for the Project, without its secret."""
    return await stored_tokens.page(tx, paging, project=project)


@router.delete(f"{PROJECT}/tokens/{{token_id}}", dependencies=[require("manager")])
async def revoke_project_token(tx: WriteTx, project: str, token_id: str) -> Token:
    """Revoke a Project's token. It stops working at once, and stays on record."""
    return await tokens.revoke_token(tx, project, token_id)
