"""The Agent Brief, which agents are given, and the Project Memo, which they never are."""

from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from app.domain.assets import Content, Kind, Revision
from app.domain.model import Count, Model, Text, View

BRIEF_KEY = "brief"


class Brief(Content):
    """What an agent should know of the application before it works on it."""

    key: str = BRIEF_KEY
    """The key is always `brief`, since a Project has only one."""
    text: Text


class BriefVersion(Brief, Revision):
    pass


class NewBrief(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": "The assistant answers a shop's customers."}]}
    )

    text: Text
    note: Text | None = None
    """A note to record as the provenance of the new version."""
    expected: Count | None = None
    """The `number` of the newest version that you saw, or 0. A newer one blocks the request."""


class NewMemo(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": "The judge budget is reviewed each March."}]}
    )

    text: Annotated[Text, Field(min_length=0)]
    """The Memo's new text. An empty text clears the Memo."""


class Memo(View):
    """Managers' notes on running the Project. No prompt, task or agent context holds them."""

    text: str = ""
    author: str | None = None
    updated_at: datetime | None = None


BRIEFS = Kind("Agent Brief", "briefs", "brief", Brief, BriefVersion)
