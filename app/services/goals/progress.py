"""Reading how far a Trial, a Run Group or a Goal has got, for those who follow it."""

from collections.abc import Sequence
from typing import NamedTuple

from app.domain.goals.goals import GoalEvent
from app.domain.model import Model
from app.domain.paging import Paging, cursor_at
from app.services.evaluation.evaluations import get_trial
from app.services.goals.views import get_goal
from app.services.harnesses.run_groups import report_run_group
from app.services.runtime import Tx
from app.storage.goals import goals


class Reading(NamedTuple):
    state: Model | None
    """It is None while more events are still to be read, since it comes after them."""
    ended: bool
    events: Sequence[GoalEvent] = ()


async def read_trial(tx: Tx, trial_id: str, _last_event: int) -> Reading:
    trial = await get_trial(tx, trial_id)
    return Reading(trial, trial.is_evaluated)


async def read_run_group(tx: Tx, group_id: str, _last_event: int) -> Reading:
    group = await report_run_group(tx, group_id)
    return Reading(group, group.settled or group.state == "stopped")


async def read_goal(tx: Tx, goal_id: str, last_event: int) -> Reading:
    goal = await get_goal(tx, goal_id)
    page = await goals.events(tx, goal_id, Paging(cursor=cursor_at(last_event)))
    if page.next_cursor:
        return Reading(None, False, page.items)
    return Reading(goal, goal.session.ended, page.items)
