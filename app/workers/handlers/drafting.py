"""The job that drafts Cases."""

from app.domain.coverage.case_drafts import DraftCases
from app.services.coverage.drafting import draft_cases, give_up
from app.workers.handler import Handler

HANDLERS = [Handler(DraftCases, draft_cases, give_up)]
