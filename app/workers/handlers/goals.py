"""The job that steps an Improvement Session."""

from app.domain.goals.goals import AdvanceGoal
from app.services.goals.steps import advance_goal, give_up
from app.workers.handler import Handler

HANDLERS = [Handler(AdvanceGoal, advance_goal, give_up)]
