"""A Project's Agent Brief."""

from app.domain.agents.briefs import BRIEF_KEY, BRIEFS, Brief, BriefVersion, NewBrief
from app.domain.assets import Publishing
from app.domain.errors import NotFound
from app.domain.paging import Page, Paging
from app.services import assets
from app.services.runtime import Tx
from app.storage import assets as stored_assets


async def current_brief(tx: Tx, project: str) -> BriefVersion | None:
    return await stored_assets.find(tx, project, BRIEFS, BRIEF_KEY, "approved")


async def publish_brief(tx: Tx, project: str, new: NewBrief) -> BriefVersion:
    """Append a version, unless the Brief in force has this text already."""
    expected = {} if new.expected is None else {BRIEF_KEY: new.expected}
    how = Publishing(note=new.note, expected=expected)
    publication = await assets.publish(tx, project, BRIEFS, [Brief(text=new.text)], how)
    return await stored_assets.get(tx, project, BRIEFS, publication.items[0]["id"])


async def get_brief(tx: Tx, project: str) -> BriefVersion:
    if brief := await current_brief(tx, project):
        return brief
    raise NotFound("Agent Brief of the Project", project)


async def list_briefs(tx: Tx, project: str, paging: Paging) -> Page[BriefVersion]:
    return await stored_assets.history(tx, project, BRIEFS, BRIEF_KEY, paging)


async def retire_brief(tx: Tx, project: str) -> BriefVersion:
    return await assets.decide(tx, project, BRIEFS, (await get_brief(tx, project)).id, "retired")
