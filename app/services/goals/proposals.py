"""Making a Goal's next candidate: from its options, or by asking its proposing model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from app.domain.agents.briefs import BRIEFS
from app.domain.errors import Invalid, Unavailable
from app.domain.goals.changes import (
    BadChange,
    changed,
    digest_of_parts,
    direction_violation,
    variations,
)
from app.domain.goals.goals import Goal, GoalCandidate
from app.domain.goals.prompt import Proposal, ProposerContext, proposal_chat, read_proposal
from app.domain.goals.search import EndSearch, Observation, Propose, Search
from app.domain.harnesses.diffs import diff
from app.domain.harnesses.harnesses import HARNESSES, Harness
from app.domain.models.providers import Blocked, CallFailed, Chat, Spending, Transient
from app.domain.plurals import counted
from app.services.goals.evidence import failures_of
from app.services.goals.goals import record_event
from app.services.harnesses import harnesses
from app.services.runtime import Caller, Tx
from app.services.work import JobContext
from app.storage import assets
from app.storage.goals import goals

_MAX_MESSAGES = 30
_LONGEST_REMARK = 1000


class Request(NamedTuple):
    """A call to the proposer, which counts against the Goal's budget of proposals."""

    chat: Chat
    parent: int
    shown: list[str]


async def _harness(tx: Tx, candidate: GoalCandidate) -> Harness:
    return (await assets.contents(tx, HARNESSES, [candidate.harness_id or ""]))[0]


async def try_an_option(tx: Tx, goal: Goal, search: Search) -> bool:
    """Add a candidate from the leader and the first untried option, if there is one."""
    tried = {candidate.digest for candidate in search.candidates}
    leader = await _harness(tx, search.candidates[search.leader])
    for _, words, child in variations(goal.contract.options, leader):
        if digest_of_parts(child) not in tried:
            await _add_candidate(tx, goal, search.leader, words, [], child)
            return True
    return False


async def prepare_request(
    tx: Tx, goal: Goal, search: Search, seen: Sequence[Observation], move: Propose
) -> Request | EndSearch:
    contract, session = goal.contract, goal.session
    if contract.proposer is None:
        return EndSearch("Every option has been tried.")
    if session.proposals >= contract.budget.proposals:
        return EndSearch("The budget of proposals is used up.")
    if session.fruitless >= contract.settings.patience:
        return EndSearch(f"{counted(session.fruitless, 'proposal')} in a row gained nothing.")
    if not move.failures and not any(demand.is_usage for demand in contract.demands):
        return EndSearch("The only failures left are on Cases that the agent doubts.")
    briefs = await assets.contents(tx, BRIEFS, [contract.brief_id] if contract.brief_id else [])
    context = ProposerContext(
        contract=contract,
        brief=briefs[0].text if briefs else None,
        parent=await _harness(tx, search.candidates[move.parent]),
        measurements=search.measurements(move.parent),
        failures=await failures_of(tx, goal, move.parent, seen, move.failures),
        candidates=search.candidates,
        conversation=await goals.latest_events(
            tx, goal.id, _MAX_MESSAGES, ["steering", "question", "answer"]
        ),
    )
    shown = [case.key for case, _ in context.failures]
    return Request(proposal_chat(contract.proposer, context), move.parent, shown)


async def ask_proposer(context: JobContext, request: Request) -> Proposal | CallFailed:
    """Call the proposer. A provider fault raises Blocked and refunds the proposal."""
    refund = False
    async with context.runtime.gateway.meter(context.job.project) as meter:
        try:
            # The reply is parsed afterwards, or the meter would pay to retry a bad one.
            return read_proposal(await meter.ask(request.chat, str))
        except (Blocked, Transient, Unavailable) as fault:
            refund = True
            if not isinstance(fault, Transient):
                raise
            raise Blocked("provider_unavailable", f"{fault} Resume when it is well.") from None
        except CallFailed as failure:
            return failure
        finally:
            await _report_spending(context, meter.spent, refund)


async def _report_spending(context: JobContext, spending: Spending, refund: bool) -> None:
    # This write needs no lease, which a stopped Session's job has lost. The Project's budget is
    # charged separately, so an outage here need not cost the reply.
    with suppress(Unavailable):
        async with Caller(context.runtime, context.actor).writing() as tx:
            goal = await goals.get(tx, context.job.subject, lock=True)
            spent, used = goal.session.proposer_spent.plus(spending), goal.session.proposals
            await goals.save(tx, goal.with_session(proposer_spent=spent, proposals=used - refund))


async def take_reply(tx: Tx, goal: Goal, request: Request, reply: Proposal | CallFailed) -> Goal:
    """Act on the proposer's reply. The caller saves the locked Goal."""
    fruitless = goal.with_session(fruitless=goal.session.fruitless + 1)
    if isinstance(reply, CallFailed):
        # The reply's text is left out, since an unreadable one may be the model's thinking.
        fault = str(reply).partition(" It began: ")[0]
        await record_event(tx, goal, "activity", f"The proposer gave nothing usable. {fault}")
        return fruitless
    doubted = set(goal.session.set_aside)
    for concern in reply.concerns:
        about = f" in {concern.case}" if concern.case in request.shown else ""
        kind, why = concern.kind.replace("_", " "), concern.explanation[:_LONGEST_REMARK]
        await record_event(tx, goal, "concern", f"Possible {kind}{about}: {why}")
        if about:
            doubted.add(concern.case)
    # A proposal counts as fruitless until its candidate has passed screening.
    goal = fruitless.with_session(set_aside=sorted(doubted))
    question = (reply.question or "").strip()[:_LONGEST_REMARK]
    if reply.changes:
        parent = await _harness(tx, (await goals.candidates(tx, goal.id))[request.parent])
        summary = reply.summary.strip()[:_LONGEST_REMARK] or "The proposer gave no summary."
        child: Harness | BadChange
        try:
            child = changed(parent, {edit.path: edit.value for edit in reply.changes})
        except BadChange as bad:
            child = bad
        shown = [key for key in request.shown if key not in doubted]
        await _add_candidate(tx, goal, request.parent, summary, shown, child)
    elif not question and not reply.concerns:
        await record_event(tx, goal, "activity", "The proposer had no change to offer.")
    if question and not goal.session.search_ended:
        await record_event(tx, goal, "question", question)
        waited = goal.session.fruitless - 1
        return goal.with_session(state="waiting", question=question, fruitless=waited)
    return goal


async def _add_candidate(
    tx: Tx, goal: Goal, parent: int, summary: str, shown: list[str], child: Harness | BadChange
) -> None:
    """Save the child as a Harness Version to be screened, or record why it is rejected."""
    earlier = await goals.candidates(tx, goal.id)
    candidate = GoalCandidate(
        number=len(earlier), parent=parent, status="rejected", summary=summary, shown=shown
    )
    if isinstance(child, BadChange):
        candidate = candidate.but(reason=str(child))
    else:
        before, digest = await _harness(tx, earlier[parent]), digest_of_parts(child)
        start, contract = await _harness(tx, earlier[0]), goal.contract
        reason = direction_violation(contract.direction, contract.options, start, child) or next(
            (f"It is the same as candidate {c.number}." for c in earlier if c.digest == digest),
            None,
        )
        candidate = candidate.but(diff=diff(before, child), digest=digest, reason=reason)
        if reason is None:
            candidate = await _saved(tx, goal, candidate, child, earlier[parent].harness_id)
    await goals.save_candidate(tx, goal.id, candidate)
    said = f"Candidate {candidate.number}, from {parent}: {summary}"
    ending = (
        f"Rejected. {candidate.reason}" if candidate.reason else f"Saved as {candidate.harness}."
    )
    await record_event(tx, goal, "activity", f"{said} {ending}", candidate.number)


async def _saved(
    tx: Tx, goal: Goal, candidate: GoalCandidate, child: Harness, parent_id: str | None
) -> GoalCandidate:
    try:
        saved = await harnesses.save_version(
            *(tx, goal.project, child),
            parent_id=parent_id,
            note=f"Candidate {candidate.number} of {goal.id}.",
            origin={"goal_id": goal.id},
        )
    except Invalid as refusal:
        return candidate.but(reason=refusal.detail)
    return candidate.but(status="screening", harness_id=saved.id, harness=saved.name)
