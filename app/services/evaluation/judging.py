"""The job that asks the AI judge, and saves its verdicts as they arrive."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from app.domain.benchmarks.standards import Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.errors import Unavailable
from app.domain.evaluation.evaluations import StopReason
from app.domain.evaluation.judge_prompt import Question
from app.domain.evaluation.judgments import JudgeCall, Ruling
from app.domain.evaluation.verdicts import Verdict, parse_verdict
from app.domain.jobs import RunJudge, TryAgain
from app.domain.models.providers import Blocked, CallFailed, Spending, Transient, Unreachable
from app.services.evaluation.questions import Asked, questions_for
from app.services.evaluation.recording import finish, pending_batch, record
from app.services.metering.meter import Meter
from app.services.runtime import Tx
from app.services.work import JobContext, run_saving, save_answers
from app.storage.evaluation import verdicts
from app.storage.runs import trials

# After this many pairs in a row have used up their attempts, the provider itself is at fault.
# They must span several results, since one result that crashes a server fails on every Rubric.
_OUTAGE_PAIRS, _OUTAGE_RESULTS = 50, 5
# Providers cache no prefix of under 1,024 tokens, of which the system prompt is about a quarter.
_CACHEABLE_CHARACTERS = 2000


class JudgeReply(NamedTuple):
    answer: Verdict | CallFailed
    spending: Spending
    reused_from: str | None = None

    def call(self, judge: JudgeSettings) -> JudgeCall:
        return JudgeCall(
            provider=judge.provider,
            model=judge.model,
            prompt_version=judge.prompt_version,
            usage=self.spending.usage,
            cost=self.spending.cost,
            reused=self.reused_from is not None,
            reused_from=self.reused_from,
        )


async def call_judge(meter: Meter, judge: JudgeSettings, question: Question) -> JudgeReply:
    spending, parse = Spending(), partial(parse_verdict, levels=question.levels)
    try:
        return JudgeReply(await meter.ask(question.chat(judge), parse, spending), spending)
    except CallFailed as failure:
        return JudgeReply(failure, spending)


async def run_judge(context: JobContext, chunk: RunJudge) -> None:
    async with context.reading() as tx:
        pending = await pending_batch(tx, context.job.subject, chunk)
        asked, errors = await questions_for(tx, pending)
        known = await verdicts.find(tx, context.job.project, asked)
    judge = pending.pair_index.version.judge
    assert judge is not None
    store = partial(_record_replies, context.job.subject, judge, asked)
    stop_reason: StopReason | None = None
    try:
        async with context.runtime.gateway.meter(context.job.project) as meter:
            await JudgeBatch(context, meter, judge, asked, errors, _reused(known), store).run()
    except Blocked as blocked:
        stop_reason = blocked.stop_reason
    async with context.writing() as tx:
        await finish(context, tx, await trials.get(tx, context.job.subject, lock=True), stop_reason)


def _reused(known: Mapping[bytes, tuple[Verdict, str]]) -> dict[bytes, JudgeReply]:
    return {key: JudgeReply(verdict, Spending(), trial) for key, (verdict, trial) in known.items()}


class JudgeBatch:
    """One job's calls, and the replies that are not saved yet."""

    def __init__(
        self,
        context: JobContext,
        meter: Meter,
        judge: JudgeSettings,
        asked: dict[bytes, Asked],
        errors: list[Ruling],
        reused: dict[bytes, JudgeReply],
        store: Callable[[dict[bytes, JudgeReply], list[Ruling], Tx], Awaitable[None]],
    ) -> None:
        self._context, self._meter, self._judge, self._asked = context, meter, judge, asked
        self._errors, self._unsaved, self._store = errors, reused, store
        self._failed_in_a_row: Counter[str] = Counter()
        self._stop: Exception | None = None
        self._cached: dict[str, asyncio.Event] = {}

    async def run(self) -> None:
        """Ask what has no verdict yet. A stop waits for the calls in flight, which are paid for."""
        wanted = [fingerprint for fingerprint in self._asked if fingerprint not in self._unsaved]
        await self._save()
        if not wanted:
            return
        # Callers are limited to the provider's concurrency, so that other jobs never wait long.
        width = self._context.runtime.gateway.settings_of(self._judge.provider).concurrency
        queue = iter(wanted)
        await run_saving((self._call_each(queue) for _ in wanted[:width]), self._save)
        if self._stop:
            raise self._stop

    async def _call_each(self, queue: Iterator[bytes]) -> None:
        while not self._stop and (fingerprint := next(queue, None)):
            try:
                await self._call(fingerprint)
            except (Blocked, TryAgain, Unavailable) as stop:
                self._stop = self._stop or stop

    async def _call(self, fingerprint: bytes) -> None:
        reply = await self._ask(question := self._asked[fingerprint].question)
        if isinstance(reply.answer, Unreachable):
            raise TryAgain(str(reply.answer))
        self._unsaved[fingerprint] = reply
        if not isinstance(reply.answer, Transient):
            self._failed_in_a_row.clear()
            return
        (failed := self._failed_in_a_row)[question.result] += 1
        if len(failed) >= _OUTAGE_RESULTS and failed.total() >= _OUTAGE_PAIRS:
            said = f"{failed.total()} pairs in a row failed. {reply.answer} Retry when it is well."
            raise Blocked("provider_unavailable", said)

    async def _ask(self, question: Question) -> JudgeReply:
        """Ask the judge. A long result's first question goes alone, to fill the prompt cache."""
        is_long = question.exhibits or len(question.result) >= _CACHEABLE_CHARACTERS
        if not (question.shared and is_long):
            return await call_judge(self._meter, self._judge, question)
        if cached := self._cached.get(question.result):
            await cached.wait()
        else:
            cached = self._cached[question.result] = asyncio.Event()
        try:
            return await call_judge(self._meter, self._judge, question)
        finally:
            cached.set()

    async def _save(self) -> None:
        # A write counts as progress, so an empty one would reset the job's failure count.
        if self._unsaved or self._errors:
            replies, self._unsaved, errors, self._errors = self._unsaved, {}, self._errors, []
            await save_answers(self._context, partial(self._store, replies, errors), self._meter)


async def _record_replies(
    trial_id: str,
    judge: JudgeSettings,
    asked: Mapping[bytes, Asked],
    replies: dict[bytes, JudgeReply],
    errors: list[Ruling],
    tx: Tx,
) -> None:
    trial, rulings = await trials.get(tx, trial_id, lock=True), [*errors]
    fresh = {
        fingerprint: reply.answer
        for fingerprint, reply in replies.items()
        if isinstance(reply.answer, Verdict) and reply.reused_from is None
    }
    # Where another evaluation asked the same at the same time, its verdict stands for both.
    earlier = _reused(await verdicts.add(tx, trial.project, trial.id, fresh))
    for fingerprint, reply in (replies | earlier).items():
        for pair, rubric in asked[fingerprint].pairs:
            rulings.append(ruling_of(pair, rubric, reply, judge))
            # Only the first pair paid for the call.
            reused_from = trial.id if isinstance(reply.answer, Verdict) else None
            reply = JudgeReply(reply.answer, Spending(), reply.reused_from or reused_from)
    await trials.save(tx, await record(tx, trial, rulings))


def ruling_of(pair: int, rubric: Rubric, reply: JudgeReply, judge: JudgeSettings) -> Ruling:
    if isinstance(verdict := reply.answer, Verdict):
        found = verdict.finding(len(rubric.scale or ()))
        return Ruling.finding(pair, rubric.grading, found, reply.call(judge))
    return Ruling(pair, None, str(reply.answer), reply.call(judge))
