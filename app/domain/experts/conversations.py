"""A chat or an interview: its turns, and whose turn it is."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict

from app.domain.errors import Conflict
from app.domain.jobs import JobPayload
from app.domain.model import Model, Text, View

# A `request` asks the model to speak with no new message: to open an interview, or to try again.
TurnKind = Literal["expert", "model", "request", "fault"]

_MAX_MESSAGES = 400


class NewExpertMessage(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": "Sale items can be returned too."}]}
    )

    text: Text


class Turn(View):
    kind: TurnKind
    text: str
    created_at: datetime


class Conversation(View):
    state: Literal["idle", "replying", "failed"]
    messages: list[Turn]
    """The expert's and the model's messages, oldest first."""
    fault: str | None
    """Why the model could not reply. Ask for the reply again, or finish the Task without it."""

    @classmethod
    def from_turns(cls, turns: Sequence[Turn], *, cancelled: bool = False) -> Self:
        messages = [turn for turn in turns if turn.kind in ("expert", "model")]
        if cancelled or not turns or turns[-1].kind == "model":
            return cls(state="idle", messages=messages, fault=None)
        if turns[-1].kind == "fault":
            return cls(state="failed", messages=messages, fault=turns[-1].text)
        return cls(state="replying", messages=messages, fault=None)

    @property
    def lacks_reply(self) -> bool:
        return self.state == "failed" or (self.state == "idle" and not self.messages)

    def require_not_replying(self) -> None:
        if self.state == "replying":
            raise Conflict("model_replying", "The model is still replying. Wait for it first.")

    def require_room(self) -> None:
        if len(self.messages) >= _MAX_MESSAGES:
            detail = f"A conversation holds {_MAX_MESSAGES} messages at most. Finish this Task."
            raise Conflict("conversation_full", detail)


class ReplyToExpert(JobPayload):
    kind = "reply_to_expert"
    lane = "agent"

    number: int
    """The number of the Contribution's Task."""
