"""The requests that Trialbook makes to a webhook, for the contract's `webhooks` section."""

from typing import Annotated

from fastapi import APIRouter, Header, Response

from app.domain.webhooks.events import EVENTS, Event

router = APIRouter(tags=["Webhooks"])

EventId = Annotated[str, Header(description="The event's id, which every retry repeats.")]
Timestamp = Annotated[int, Header(description="When this attempt was made, in Unix seconds.")]
Signature = Annotated[
    str, Header(description="Standard Webhooks signatures, each `v1,BASE64`, with spaces between.")
]


def _describe(name: str, model: type[Event]) -> None:
    def receive(
        event: Event,
        webhook_id: EventId,
        webhook_timestamp: Timestamp,
        webhook_signature: Signature,
    ) -> None: ...

    receive.__annotations__["event"] = model
    router.add_api_route(
        name,
        receive,
        methods=["POST"],
        operation_id=name.replace(".", "_"),
        summary=name,
        description=model.__doc__,
        response_class=Response,
        response_description="Any 2xx status ends the delivery.",
        responses={
            410: {"description": "The webhook is disabled, and is sent nothing more."},
            "default": {"description": "It is tried again later, and not before `Retry-After`."},
        },
    )


for name, model in EVENTS.items():
    _describe(name, model)
