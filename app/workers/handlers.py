"""Every kind of job, with the services that run it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from app.domain.coverage.case_drafts import DraftCases
from app.domain.experts.conversations import ReplyToExpert
from app.domain.experts.judge_comparisons import AskContender
from app.domain.goals.goals import AdvanceGoal
from app.domain.harnesses.run_groups import ExecuteCases
from app.domain.jobs import (
    AdmitEvaluation,
    JobPayload,
    RunChecks,
    RunJudge,
    RunScorers,
    RunSimilarity,
)
from app.domain.webhooks.deliveries import DeliverEvent
from app.services.coverage import drafting
from app.services.evaluation import admission, checking, judging, recording, scorers, similarity
from app.services.experts import contenders, interviewing
from app.services.goals import steps
from app.services.harnesses import executing
from app.services.webhooks import delivering
from app.services.work import JobContext

P = TypeVar("P", bound=JobPayload)


@dataclass(frozen=True)
class Handler(Generic[P]):
    """Both functions must end the job, by calling `JobContext.finish`."""

    payload: type[P]
    run: Callable[[JobContext, P], Awaitable[None]]
    give_up: Callable[[JobContext, str], Awaitable[None]]
    """This is called with the last error once `run` has failed too often."""


_ALL: list[Handler[Any]] = [
    Handler(AdmitEvaluation, admission.admit, recording.give_up),
    Handler(RunChecks, checking.run_checks, recording.give_up),
    Handler(RunJudge, judging.run_judge, recording.give_up),
    Handler(RunScorers, scorers.run_scorers, recording.give_up),
    Handler(RunSimilarity, similarity.run_similarity, recording.give_up),
    Handler(ExecuteCases, executing.execute_cases, executing.give_up),
    Handler(AdvanceGoal, steps.advance_goal, steps.give_up),
    Handler(DraftCases, drafting.draft_cases, drafting.give_up),
    Handler(ReplyToExpert, interviewing.reply_to_expert, interviewing.record_fault),
    Handler(DeliverEvent, delivering.deliver_event, delivering.give_up),
    Handler(AskContender, contenders.ask_contender, contenders.give_up),
]
HANDLERS = {handler.payload.kind: handler for handler in _ALL}
