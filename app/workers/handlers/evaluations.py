"""The jobs that evaluate a Trial."""

from app.domain.jobs import AdmitEvaluation, RunChecks, RunJudge
from app.services.evaluation.admission import admit
from app.services.evaluation.checking import run_checks
from app.services.evaluation.judging import run_judge
from app.services.evaluation.recording import give_up
from app.workers.handler import Handler

HANDLERS = [
    Handler(AdmitEvaluation, admit, give_up),
    Handler(RunChecks, run_checks, give_up),
    Handler(RunJudge, run_judge, give_up),
]
