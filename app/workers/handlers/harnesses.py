"""The job that executes a Harness."""

from app.domain.harnesses.run_groups import ExecuteCases
from app.services.harnesses.executing import execute_cases, give_up
from app.workers.handler import Handler

HANDLERS = [Handler(ExecuteCases, execute_cases, give_up)]
