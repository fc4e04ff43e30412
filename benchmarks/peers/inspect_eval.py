# mypy: disable-error-code="import-not-found, untyped-decorator"
"""Score ready responses with Inspect and print the seconds. Runs in Inspect's own environment.

Inspect has no server: the time is that of `eval`, which ends with the log file written. Importing
it and building the samples are off the clock. It runs with no display and no live log, and writes
its log once.
"""

import sys
import time
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import Score, mean, model_graded_qa, scorer
from inspect_ai.solver import solver

from benchmarks import data


def check_scorer(rubric: str) -> Any:
    @scorer(metrics=[mean()], name=rubric)
    def build() -> Any:
        async def apply(state: Any, target: Any) -> Any:
            return Score(value=int(data.CHECKS[rubric](state.output.completion, int(target.text))))

        return apply

    return build()


def main(count: int, judge_url: str | None = None) -> None:
    results = data.make_results(data.make_cases(count))
    responses = {result.case.key: result.response for result in results}

    @solver
    def recorded() -> Any:
        async def answer(state: Any, generate: Any) -> Any:
            state.output = ModelOutput.from_content("recorded", responses[state.sample_id])
            return state

        return answer

    options: dict[str, Any] = {"model": None}
    scorers = [check_scorer(rubric) for rubric in data.CHECKS]
    if judge_url:
        model = get_model("openai-api/mock/judge", base_url=f"{judge_url}/v1", api_key="unused")
        options = {"model": model, "max_connections": data.JUDGE_CALLS_IN_FLIGHT}
        scorers = [model_graded_qa()]
    samples = [
        Sample(id=result.case.key, input=result.case.question, target=str(result.case.total))
        for result in results
    ]
    task = inspect_ai.Task(dataset=samples, solver=recorded(), scorer=scorers)

    start = time.perf_counter()
    [log] = inspect_ai.eval(task, display="none", log_realtime=False, log_buffer=count, **options)
    seconds = time.perf_counter() - start

    data.verify(f"status ({log.error})", log.status, "success")
    scores = log.results.scores
    if judge_url:
        accuracy = scores[0].metrics["accuracy"].value
        data.verify("accuracy", accuracy, data.pass_rate(results, "confirms"))
    else:
        data.verify_pass_rates({each.name: each.metrics["mean"].value for each in scores}, results)
    print(seconds)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
