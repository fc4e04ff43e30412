"""Asking an expert for a Contribution, and who may open it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from app.domain.access.tokens import expiry_within, hash_secret, new_secret
from app.domain.errors import Forbidden, Invalid
from app.domain.experts.contributions import (
    Contribution,
    ContributionOverview,
    ContributionQuery,
    Invitation,
    InvitedContribution,
    NewContribution,
    NewInvitation,
    RecipientStatus,
)
from app.domain.experts.tasks import LED_BY_MODEL, ExpertTask
from app.domain.paging import Page
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.versions import open_pair_index
from app.services.cache import cached
from app.services.experts.pinning import pin_tasks
from app.services.models.budgets import require_provider
from app.services.runtime import Tx
from app.services.webhooks.events import announce_contribution
from app.storage import jobs, notifications
from app.storage.access import tokens
from app.storage.benchmarks import benchmarks
from app.storage.experts import contributions, expert_answers

_LINK_LIFE = timedelta(days=30)


async def open_contribution(tx: Tx, contribution_id: str, *, lock: bool = False) -> Contribution:
    """Load a Contribution for its recipient, or for any member of its Project."""
    contribution = await contributions.get(tx, contribution_id, lock=lock)
    contribution.require_reader(tx.actor)
    return contribution


async def lock_as_recipient(tx: Tx, contribution_id: str) -> Contribution:
    contribution = await open_contribution(tx, contribution_id, lock=True)
    if not contribution.is_for(tx.actor):
        detail = f"Only the recipient, {contribution.recipient.name}, can answer."
        raise Forbidden("not_recipient", detail)
    return contribution


async def lock_ready_task(
    tx: Tx, contribution_id: str, task: str | int
) -> tuple[Contribution, ExpertTask]:
    contribution = await lock_as_recipient(tx, contribution_id)
    contribution.require_ready(number := contribution.task_number(task))
    return contribution, await task_of(tx, contribution, number)


async def lock_as_manager(tx: Tx, contribution_id: str) -> Contribution:
    contribution = await contributions.get(tx, contribution_id, lock=True)
    tx.actor.require("manager", contribution.project, ("Contribution", contribution_id))
    return contribution


async def create_contribution(
    tx: Tx, project: str, benchmark: str, new: NewContribution, base_url: str
) -> InvitedContribution:
    """Create a Contribution. It needs a manager, since its link shows Cases to an outsider."""
    await require_open_benchmark(tx, project, benchmark)
    user = new.recipient.user
    if user and await contributions.user_reads(tx, user, project) is None:
        raise Invalid.at("recipient.user", "unknown_user", f"There is no user {user!r}.")
    _check_interviewer(tx, new)
    tasks = await pin_tasks(tx, project, benchmark, new)
    contribution = await contributions.add(tx, project, benchmark, new, tasks, tx.actor.name)
    await tx.audit(project, "contribution.created", contribution.id, recipient=new.recipient.name)
    return await _invite(tx, contribution, new, base_url)


async def cases_in_version(tx: Tx, version_id: str, keys: Sequence[str]) -> list[str]:
    """For each key, the id of the revision that the Version holds, or else the key itself."""
    case_index = (await open_pair_index(tx, version_id)).case_index
    return [
        case_index.ids[case_index.by_key[key]] if key in case_index.by_key else key for key in keys
    ]


def _check_interviewer(tx: Tx, new: NewContribution) -> None:
    if new.interviewer:
        require_provider(tx, new.interviewer.provider, "interviewer.provider")
    elif any(task.type in LED_BY_MODEL for task in new.tasks):
        message = "Chat and interview Tasks are led by a model. Name an `interviewer`."
        raise Invalid.at("interviewer", "interviewer_required", message)


async def _invite(
    tx: Tx, contribution: Contribution, new: NewInvitation, base_url: str
) -> InvitedContribution:
    secret = new_secret()
    expires_at = expiry_within(tx.actor, new.expires_at) or datetime.now(UTC) + _LINK_LIFE
    # The link's token belongs to no user, so that it cannot act as one elsewhere.
    token = await tokens.add(
        tx,
        hash_secret(secret),
        name=contribution.recipient.name,
        author=tx.actor.name,
        project=contribution.project,
        contribution=contribution.id,
        expires_at=expires_at,
        issuer=tx.actor,
    )
    await tx.audit(contribution.project, "contribution.invited", contribution.id, token_id=token.id)
    # A browser sends no fragment, which keeps the secret out of servers' logs.
    link = f"{base_url.rstrip('/')}/console/expert#{secret}"
    invitation = Invitation(token=secret, link=link, expires_at=expires_at)
    return InvitedContribution.of(contribution, invitation=invitation)


async def reissue_invitation(
    tx: Tx, contribution_id: str, new: NewInvitation, base_url: str
) -> InvitedContribution:
    contribution = await lock_as_manager(tx, contribution_id)
    await tokens.revoke(tx, contribution=contribution_id)
    return await _invite(tx, contribution, new, base_url)


async def revoke_invitation(tx: Tx, contribution_id: str) -> Contribution:
    contribution = await lock_as_manager(tx, contribution_id)
    await tokens.revoke(tx, contribution=contribution_id)
    await tx.audit(contribution.project, "contribution.link_revoked", contribution_id)
    return contribution


async def cancel_contribution(tx: Tx, contribution_id: str) -> Contribution:
    contribution = (await lock_as_manager(tx, contribution_id)).cancel()
    await contributions.save(tx, contribution)
    await announce_contribution(tx, contribution)
    await jobs.cancel(tx, contribution_id)
    await notifications.notify(tx, contribution_id)
    await tx.audit(contribution.project, "contribution.cancelled", contribution_id)
    return contribution


async def get_overview(tx: Tx, contribution_id: str) -> ContributionOverview:
    contribution = await open_contribution(tx, contribution_id)
    answered = await expert_answers.answered(tx, contribution_id)
    tasks = await tasks_of(tx, contribution)
    is_recipient, ready, reason = contribution.availability(tx.actor)
    return ContributionOverview.of(
        contribution,
        attachments=await contributions.attachments(tx, contribution_id),
        tasks=[contribution.summarize(task, len(answered[task.number])) for task in tasks],
        is_recipient=is_recipient,
        next_task=contribution.finished_tasks + 1 if ready else None,
        reason=reason,
    )


async def recipient_statuses(tx: Tx, opened: Sequence[Contribution]) -> dict[str, RecipientStatus]:
    """Say, by id, whether each recipient can continue. The caller has already checked access."""
    return await contributions.recipient_statuses(tx, [contribution.id for contribution in opened])


async def list_contributions(
    tx: Tx, project: str, benchmark: str, query: ContributionQuery
) -> Page[Contribution]:
    await benchmarks.get(tx, project, benchmark)
    return await contributions.page(tx, query, project=project, benchmark=benchmark)


async def list_own_contributions(tx: Tx, query: ContributionQuery) -> Page[Contribution]:
    actor = tx.actor
    if actor.contribution:
        return await contributions.page(tx, query, id=actor.contribution)
    if actor.user and not actor.narrowed:
        return await contributions.page(tx, query, recipient_user=actor.user)
    return Page(items=[], next_cursor=None)


async def task_of(tx: Tx, contribution: Contribution, number: int) -> ExpertTask:
    """Load a Task, which never changes once pinned. The caller has already checked access."""
    load = partial(contributions.task, tx, contribution.id, number)
    return await cached(("expert task", contribution.id, number), load, lambda task: task.weight)


async def tasks_of(tx: Tx, contribution: Contribution) -> list[ExpertTask]:
    return [await task_of(tx, contribution, n + 1) for n in range(contribution.task_count)]


async def case_keys_of(tx: Tx, contribution: Contribution) -> set[str]:
    return {item.key for task in await tasks_of(tx, contribution) for item in task.items}
