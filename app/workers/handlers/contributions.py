"""The job that replies to an expert."""

from app.domain.conversations import ReplyToExpert
from app.services.interviewing import record_fault, reply_to_expert
from app.workers.handler import Handler

HANDLERS = [Handler(ReplyToExpert, reply_to_expert, record_fault)]
