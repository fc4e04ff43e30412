"""Recording an event for the webhooks that take it, in the transaction of its cause."""

from collections.abc import Sequence

from app.domain.assets import Publication
from app.domain.experts.contributions import Contribution
from app.domain.goals.goals import Goal
from app.domain.ids import new_id
from app.domain.webhooks.deliveries import DeliverEvent, Delivery
from app.domain.webhooks.events import (
    LISTED_PROPOSALS,
    ContributionData,
    ContributionFinished,
    Event,
    GoalData,
    GoalFinished,
    GoalPaused,
    ProposalCreated,
    ProposalData,
    ProposedItem,
)
from app.services.runtime import Tx
from app.storage.webhooks import deliveries, webhooks


async def send(tx: Tx, webhook_ids: Sequence[str], event: Event) -> list[Delivery]:
    body = event.model_dump_json().encode()
    added = await deliveries.add(tx, webhook_ids, new_id("event"), event.type, body)
    for delivery in added:
        await queue(tx, event.data.project, delivery)
    return added


async def queue(tx: Tx, project: str, delivery: Delivery) -> None:
    await tx.enqueue(project, delivery.webhook_id, [DeliverEvent(delivery_id=delivery.id)])


async def _announce(tx: Tx, event: Event) -> None:
    if webhook_ids := await webhooks.subscribers(tx, event.data.project, event.type):
        await send(tx, webhook_ids, event)


async def announce_goal(tx: Tx, goal: Goal) -> None:
    """Announce that a Goal has just ended, paused or begun to wait."""
    data = GoalData(
        project=goal.project,
        version_id=goal.version_id,
        goal_id=goal.id,
        cause=goal.session.cause.code if goal.session.cause else None,
        state=goal.session.state,
        outcome=goal.outcome,
        harness_id=goal.claim.harness_id if goal.claim else None,
    )
    await _announce(tx, GoalFinished(data=data) if goal.session.ended else GoalPaused(data=data))


async def announce_contribution(tx: Tx, contribution: Contribution) -> None:
    """Announce a Contribution that has just changed, if that has ended it."""
    if contribution.state != "open":
        data = ContributionData.of(contribution, contribution_id=contribution.id)
        await _announce(tx, ContributionFinished(data=data))


async def announce_proposals(tx: Tx, project: str, kind: str, publication: Publication) -> None:
    """Announce a publication's new proposals together, if it has any."""
    new = [i for i in publication.items if i["status"] == "proposed" and i["change"] != "unchanged"]
    if new:
        listed = [ProposedItem.of(item) for item in new[:LISTED_PROPOSALS]]
        data = ProposalData(
            project=project, kind=kind, author=tx.actor.name, count=len(new), proposals=listed
        )
        await _announce(tx, ProposalCreated(data=data))
