"""Runs `gepa` on the routing task, in its own environment, and prints its Case evaluations.

Its standard input is JSON: the development tickets, the score at which to stop, and any options.
"""

import importlib
import json
import re
import sys
from typing import Any

from benchmarks.goal_task import START, Ticket, improve, route

_GIVE_UP = 20_000


class Routing:
    """The adapter that `gepa` asks for."""

    propose_new_texts = None

    def __init__(self, batch_type: Any) -> None:
        self._batch_type, self.evaluations = batch_type, 0

    def evaluate(
        self, batch: list[Ticket], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        self.evaluations += len(batch)
        answers = [route(candidate["system"], ticket.text) for ticket in batch]
        traces = list(zip(batch, answers, strict=True))
        scores = [float(answer == ticket.queue) for ticket, answer in traces]
        return self._batch_type(answers, scores, traces if capture_traces else None)

    def make_reflective_dataset(self, candidate: Any, batch: Any, components: Any) -> Any:
        return {
            "system": [
                {"Feedback": "Right." if answer == t.queue else f"WRONG {t.text} | {t.queue}"}
                for t, answer in batch.trajectories
            ]
        }


def _reflect(prompt: str) -> str:
    failures = re.findall(r"WRONG (.+) \| (\S+)", prompt)
    return f"```\n{improve(prompt.split('```')[1].strip(), failures)}\n```"


class _Silence:
    def log(self, message: str) -> None:
        """Its progress is of no use here."""


def _search(tickets: list[list[str]], stop_at: float, options: dict[str, Any]) -> int:
    gepa = importlib.import_module("gepa")
    stopping = importlib.import_module("gepa.utils.stop_condition")
    adapter = Routing(gepa.EvaluationBatch)
    result = gepa.optimize(
        seed_candidate={"system": START},
        trainset=[Ticket(*ticket) for ticket in tickets],
        adapter=adapter,
        reflection_lm=_reflect,
        stop_callbacks=stopping.ScoreThresholdStopper(stop_at),
        max_metric_calls=_GIVE_UP,
        logger=_Silence(),
        **options,
    )
    if max(result.val_aggregate_scores) < stop_at:
        raise SystemExit(f"gepa did not reach the target in {_GIVE_UP:,} evaluations.")
    return adapter.evaluations


if __name__ == "__main__":
    print(_search(**json.load(sys.stdin)))
