"""The job that asks the AI judge, and saves its verdicts as they arrive."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from app.domain.benchmarks.standards import Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.errors import Unavailable
from app.domain.evaluation.evaluations import Obstacle
from app.domain.evaluation.judge_prompt import Question
from app.domain.evaluation.judgments import JudgeCall, Ruling
from app.domain.evaluation.verdicts import Verdict, parse_verdict
from app.domain.jobs import RunJudge, TryAgain
from app.domain.models.providers import Blocked, CallFailed, Spending, Transient, Unreachable
from app.domain.runs.trials import Trial
from app.services.evaluation.questions import Asked, questions_for
from app.services.evaluation.recording import finish, pending_batch, record
from app.services.models.budgets import require_room
from app.services.models.gateway import Gateway
from app.services.runtime import Tx
from app.services.work import Work, run_saving
from app.storage import budgets, trials, verdicts

# After this many pairs in a row have used up their attempts, the provider itself is at fault.
_OUTAGE_PAIRS = 50


class Heard(NamedTuple):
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


async def hear(gateway: Gateway, judge: JudgeSettings, question: Question) -> Heard:
    spending = Spending()
    try:
        return Heard(await gateway.ask(question.chat(judge), parse_verdict, spending), spending)
    except CallFailed as failure:
        return Heard(failure, spending)


async def run_judge(work: Work, chunk: RunJudge) -> None:
    async with work.reading() as tx:
        batch = await pending_batch(tx, work.job.subject, chunk, judged=True)
        asked, errors = await questions_for(tx, batch)
        known = await verdicts.find(tx, work.job.project, asked)
    assert batch.layout.version.judge is not None
    sitting = _Sitting(work, batch.layout.version.judge, asked, errors)
    sitting.unsaved |= _reused(known)
    obstacle: Obstacle | None = None
    try:
        await sitting.ask([fingerprint for fingerprint in asked if fingerprint not in known])
    except Blocked as blocked:
        obstacle = blocked.obstacle
    async with work.writing() as tx:
        await finish(work, tx, await sitting.save(tx), obstacle)


def _reused(known: Mapping[bytes, tuple[Verdict, str]]) -> dict[bytes, Heard]:
    return {key: Heard(verdict, Spending(), source) for key, (verdict, source) in known.items()}


class _Sitting:
    """One job's calls, and the answers that are not saved yet."""

    def __init__(
        self, work: Work, judge: JudgeSettings, asked: dict[bytes, Asked], errors: list[Ruling]
    ) -> None:
        self._work, self._judge, self._asked, self._errors = work, judge, asked, errors
        self.unsaved: dict[bytes, Heard] = {}
        self._uncharged = Spending()
        self._failures_in_a_row = 0

    async def ask(self, fingerprints: list[bytes]) -> None:
        if not fingerprints:
            return
        await self._require_budget()
        # No more callers than the provider has slots, so that another job's turn is never far off.
        width = self._work.runtime.gateway.settings_of(self._judge.provider).concurrency
        queue = iter(fingerprints)
        try:
            await run_saving((self._call(queue) for _ in fingerprints[:width]), self._take_stock)
        except TryAgain:
            # A write counts as progress, which would forgive this failure and the earlier ones.
            if self.unsaved:
                await self._save_so_far()
            raise
        finally:
            await self._charge()

    async def _call(self, queue: Iterator[bytes]) -> None:
        gateway = self._work.runtime.gateway
        for fingerprint in queue:
            heard = await hear(gateway, self._judge, self._asked[fingerprint].question)
            self._uncharged.add(heard.spending)
            if isinstance(heard.answer, Unreachable):
                raise TryAgain(str(heard.answer))
            self.unsaved[fingerprint] = heard
            failed = isinstance(heard.answer, Transient)
            self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0
            if self._failures_in_a_row >= _OUTAGE_PAIRS:
                message = (
                    f"{_OUTAGE_PAIRS} pairs in a row failed. {heard.answer} Retry when it is well."
                )
                raise Blocked("provider_unavailable", message)

    async def _require_budget(self) -> None:
        # Admission went by an estimate, and other evaluations draw on the same budget.
        async with self._work.reading() as tx:
            await require_room(tx, self._work.job.project, self._judge.provider, self._judge.model)

    async def _take_stock(self) -> None:
        if self.unsaved:
            await self._charge()
            await self._save_so_far()
            await self._require_budget()

    async def _charge(self) -> None:
        """Outside the lease: calls are paid for even if their verdicts can no longer be saved."""
        spent, self._uncharged = self._uncharged, Spending()
        if spent.calls:
            try:
                async with self._work.runtime.database.connect() as db:
                    await budgets.charge(db, self._work.job.project, spent)
            except Unavailable:
                self._uncharged.add(spent)
                raise

    async def _save_so_far(self) -> None:
        async with self._work.writing() as tx:
            await trials.save(tx, await self.save(tx))

    async def save(self, tx: Tx) -> Trial:
        answers, self.unsaved, rulings, self._errors = self.unsaved, {}, self._errors, []
        trial = await trials.lock(tx, self._work.job.subject)
        fresh = {
            fingerprint: heard.answer
            for fingerprint, heard in answers.items()
            if isinstance(heard.answer, Verdict) and heard.reused_from is None
        }
        # Where another evaluation asked the same at the same time, its verdict stands for both.
        answers |= _reused(await verdicts.add(tx, trial.project, trial.id, fresh))
        for fingerprint, heard in answers.items():
            for pair, rubric in self._asked[fingerprint].pairs:
                rulings.append(ruling_of(pair, rubric, heard, self._judge))
                # Only the first pair paid for the call.
                reused_from = trial.id if isinstance(heard.answer, Verdict) else None
                heard = Heard(heard.answer, Spending(), heard.reused_from or reused_from)
        return await record(tx, trial, rulings)


def ruling_of(pair: int, rubric: Rubric, heard: Heard, judge: JudgeSettings) -> Ruling:
    if isinstance(verdict := heard.answer, Verdict):
        return Ruling(pair, rubric.passes(verdict.met), verdict.rationale, heard.call(judge))
    return Ruling(pair, None, str(heard.answer), heard.call(judge))
