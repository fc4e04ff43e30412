"""A Contribution's Tasks, which never change once pinned. Callers check access first."""

from functools import partial

from app.domain.experts.contributions import Contribution
from app.domain.experts.tasks import ExpertTask
from app.services.cache import cached
from app.services.runtime import Tx
from app.storage.experts import contributions


async def task_of(tx: Tx, contribution: Contribution, number: int) -> ExpertTask:
    load = partial(contributions.task, tx, contribution.id, number)
    return await cached(("expert task", contribution.id, number), load, lambda task: task.weight)


async def tasks_of(tx: Tx, contribution: Contribution) -> list[ExpertTask]:
    return [await task_of(tx, contribution, n + 1) for n in range(contribution.task_count)]


async def case_keys_of(tx: Tx, contribution: Contribution) -> set[str]:
    return {item.key for task in await tasks_of(tx, contribution) for item in task.items}
