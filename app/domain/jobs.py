"""Units of background work. A job is a row, written in the transaction that calls for it."""

from typing import Any, ClassVar, Literal, NamedTuple, get_args

from app.domain.model import Model

# Each lane has its own slots, so that slow work in one never holds up another.
Lane = Literal["checks", "judge", "harness", "agent", "webhooks"]
LANES: tuple[Lane, ...] = get_args(Lane)

AttemptOutcome = Literal["succeeded", "error", "lapsed", "released", "cancelled", "failed"]

# Checks are bound by the processors. The other lanes mostly wait for models, or for receivers.
SLOTS: dict[Lane, int] = {"checks": 6, "judge": 32, "harness": 16, "agent": 16, "webhooks": 128}
# A worker runs this many of one subject's jobs in a lane, so a large one leaves slots for others.
JOBS_PER_SUBJECT = 3

# No job is put off for longer, so one that is due later shows that the clock was set back.
LONGEST_DELAY_SECONDS = 30


class JobPayload(Model):
    """What a job is to do. Its fields are stored with the job, under `kind`."""

    kind: ClassVar[str]
    lane: ClassVar[Lane]


class Job(NamedTuple):
    id: int
    lane: Lane
    kind: str
    project: str
    subject: str
    """This is the id of what the job works on, such as a Trial."""
    payload: dict[str, Any]
    turn: int
    """This is the job's place among those that were added with it. Earlier turns run first."""
    attempt: int
    """It rises with every claim, so that only the latest claimant can write."""
    failures: int
    last_error: str | None


class JobMessage(NamedTuple):
    """What arq is told of a job."""

    lane: Lane
    function: str
    job_id: int
    attempt: int
    turn: int


class LeaseLost(Exception):
    """The job was cancelled, or its lease ran out. Nothing more may be written for it."""


class TryAgain(Exception):
    """A fault that may pass. Its message is safe to store and to show."""


class AdmitEvaluation(JobPayload):
    kind = "admit_evaluation"
    lane = "checks"


class Chunk(JobPayload):
    """The pending pairs among a range of a Trial's pairs."""

    start: int
    stop: int


class RunChecks(Chunk):
    kind = "run_checks"
    lane = "checks"


class RunJudge(Chunk):
    kind = "run_judge"
    lane = "judge"


class RunScorers(Chunk):
    kind = "run_scorers"
    # A scorer may take minutes, and must not hold up admission and the quick checks.
    lane = "harness"


class RunSimilarity(Chunk):
    kind = "run_similarity"
    lane = "judge"
