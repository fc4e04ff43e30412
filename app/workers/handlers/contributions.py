"""The job that replies to an expert."""

from app.domain.experts.conversations import ReplyToExpert
from app.services.experts.interviewing import record_fault, reply_to_expert
from app.workers.handler import Handler

HANDLERS = [Handler(ReplyToExpert, reply_to_expert, record_fault)]
