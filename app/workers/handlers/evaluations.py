"""The jobs that evaluate a Trial."""

from app.domain.jobs import AdmitEvaluation, RunChecks, RunJudge
from app.services.admission import admit
from app.services.checking import run_checks
from app.services.judging import run_judge
from app.services.recording import give_up
from app.workers.handler import Handler

HANDLERS = [
    Handler(AdmitEvaluation, admit, give_up),
    Handler(RunChecks, run_checks, give_up),
    Handler(RunJudge, run_judge, give_up),
]
