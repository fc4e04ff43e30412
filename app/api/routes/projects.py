from app.api.operations import Routes
from app.domain.access.projects import Amendment, ArchiveQuery, NewProject, Project
from app.domain.access.tokens import IssuedToken, NewToken, Token
from app.domain.model import Params
from app.domain.paging import Page, Paging
from app.services.access import projects, tokens
from app.services.runtime import Tx

routes = Routes("Projects")
PROJECT = "/v1/projects/{project}"


class Confirmation(Params):
    confirm: str
    """The Project's key again."""


@routes.post("/v1/projects", "admin", status=201)
async def create_project(tx: Tx, new: NewProject) -> Project:
    """A Project owns Cases, Policies and Rubrics, and the Benchmarks made of them."""
    return await projects.create_project(tx, new)


@routes.get("/v1/projects", None)
async def list_projects(tx: Tx, query: ArchiveQuery) -> Page[Project]:
    """The Projects that this token can see."""
    return await projects.list_projects(tx, query)


@routes.get(PROJECT, "viewer")
async def get_project(tx: Tx, project: str) -> Project:
    """One Project."""
    return await projects.get_project(tx, project)


@routes.patch(PROJECT, "manager")
async def amend_project(tx: Tx, project: str, amendment: Amendment) -> Project:
    """Rename, describe, archive or restore it. While archived, nothing is published or begun."""
    return await projects.amend_project(tx, project, amendment)


@routes.delete(PROJECT, "admin")
async def purge_project(tx: Tx, project: str, confirmation: Confirmation) -> Project:
    """Delete the Project and all that it holds, for good. One audit event records that."""
    return await projects.purge_project(tx, project, confirmation.confirm)


@routes.post(f"{PROJECT}/tokens", "manager", status=201, secret="token")
async def issue_project_token(tx: Tx, project: str, new: NewToken) -> IssuedToken:
    """A token that belongs to the Project and not to a user, as for a CI pipeline."""
    return await tokens.issue_token(tx, project, new)


@routes.get(f"{PROJECT}/tokens", "manager")
async def list_project_tokens(tx: Tx, project: str, paging: Paging) -> Page[Token]:
    """Every token that was issued for the Project, without its secret."""
    return await tokens.list_tokens(tx, project, paging)


@routes.delete(f"{PROJECT}/tokens/{{token_id}}", "manager")
async def revoke_project_token(tx: Tx, project: str, token_id: str) -> Token:
    """It stops working at once, and stays on record."""
    return await tokens.revoke_token(tx, project, token_id)
