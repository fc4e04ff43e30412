"""Drive Arize Phoenix over its REST and GraphQL APIs, which is faster than through its SDK.

Phoenix takes one response or one judgment a request, and averages scores that the client computes.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.data import Case, Result, verify
from benchmarks.peers.environments import NO_OUTSIDE_CALLS, python_of
from benchmarks.processes import HOST, Server, free_port
from benchmarks.timing import in_flight, timed
from benchmarks.web import Client, encode

SETUP_CONNECTIONS = 8
PAGE_SIZE = 50
_SPAN = {"start_time": "2026-01-01T12:00:00Z", "end_time": "2026-01-01T12:00:01Z"}
_PAGE = """
query ($first: ID!, $rest: [ID!]!, $rows: Int!) {
  compareExperiments(baseExperimentId: $first, compareExperimentIds: $rest, first: $rows) {
    edges { node {
      example { id }
      repeatedRunGroups { experimentId annotationSummaries { annotationName meanScore } }
    } }
  }
}"""
_SUMMARIES = """
query ($dataset: ID!) {
  node(id: $dataset) { ... on Dataset {
    experiments { edges { node { id annotationSummaries { annotationName meanScore } } } }
  } }
}"""


def phoenix_server(folder: Path, database_url: str) -> Server:
    port = free_port()
    command = [str(python_of("phoenix")), "-m", "benchmarks.peers.phoenix_on_loopback", "serve"]
    command += ["--host", HOST, "--port", str(port), "--grpc-port", str(free_port())]
    command += ["--database-url", database_url]
    settings = {**NO_OUTSIDE_CALLS, "PHOENIX_WORKING_DIR": str(folder)}
    return Server(command, port=port, ready_path="/readyz", folder=folder, settings=settings)


@dataclass(frozen=True)
class Dataset:
    id: str
    cases: Sequence[Case]
    example_ids: Mapping[str, str]
    load_seconds: float


@dataclass(frozen=True)
class Experiment:
    id: str
    dataset: Dataset
    results: Sequence[Result]


class Phoenix(Client):
    def __init__(self, server: Server) -> None:
        super().__init__(server.url)
        self.server = server
        self._datasets: dict[int, Dataset] = {}
        self._experiments: dict[tuple[int, int], Experiment] = {}

    async def load(self, cases: Sequence[Case]) -> Dataset:
        upload = {
            "action": "create",
            "name": secrets.token_hex(4),
            "inputs": [{"input": case.question} for case in cases],
            "outputs": [{"total": case.total} for case in cases],
            "metadata": [
                {"key": case.key, "facets": [case.language, case.topic, case.scenario]}
                for case in cases
            ],
        }
        seconds, answer = await timed(self.send("/v1/datasets/upload?sync=true", encode(upload)))
        dataset_id = json.loads(answer)["data"]["dataset_id"]
        examples = (await self.get(f"/v1/datasets/{dataset_id}/examples"))["data"]["examples"]
        ids = {example["metadata"]["key"]: example["node_id"] for example in examples}
        verify("examples stored", len(ids), len(cases))
        return Dataset(dataset_id, cases, ids, seconds)

    async def stream(self, dataset: Dataset, results: Sequence[Result], connections: int) -> float:
        """The seconds that storing `results` in a new experiment takes."""
        experiment = await self._new_experiment(dataset, results)
        seconds, _ = await self._store(experiment, connections)
        rows = await self.get(f"/v1/experiments/{experiment.id}/json")
        verify("responses stored", len(rows), len(results))
        return seconds

    async def scored_experiment(self, count: int, seed: int) -> Experiment:
        """An experiment with all its judgments, built once for all the workloads that read it."""
        if count not in self._datasets:
            self._datasets[count] = await self.load(data.make_cases(count))
        if (count, seed) not in self._experiments:
            dataset = self._datasets[count]
            experiment = await self._new_experiment(dataset, data.make_results(dataset.cases, seed))
            _, run_ids = await self._store(experiment, SETUP_CONNECTIONS)
            await self._judge(run_ids, experiment.results)
            self._experiments[count, seed] = experiment
        return self._experiments[count, seed]

    async def compare(self, experiments: Sequence[Experiment]) -> float:
        """The seconds for a page of scores, without inputs or responses, and for the summaries."""
        first, *rest = experiments
        variables = {"first": first.id, "rest": [each.id for each in rest], "rows": PAGE_SIZE}
        page_query = encode({"query": _PAGE, "variables": variables})
        summary_query = encode({"query": _SUMMARIES, "variables": {"dataset": first.dataset.id}})
        page_seconds, page = await timed(self.send("/graphql", page_query))
        summary_seconds, summaries = await timed(self.send("/graphql", summary_query))

        rows = json.loads(page)["data"]["compareExperiments"]["edges"]
        verify("rows", len(rows), min(len(first.results), PAGE_SIZE))
        means = {
            edge["node"]["id"]: edge["node"]["annotationSummaries"]
            for edge in json.loads(summaries)["data"]["node"]["experiments"]["edges"]
        }
        for experiment in experiments:
            rates = {mean["annotationName"]: mean["meanScore"] for mean in means[experiment.id]}
            data.verify_pass_rates(rates, experiment.results)
        return page_seconds + summary_seconds

    async def export(self, experiment: Experiment) -> float:
        seconds, answer = await timed(self.download(f"/v1/experiments/{experiment.id}/json"))
        exported = [
            (row["output"], sum(judgment["score"] for judgment in row["annotations"]))
            for row in json.loads(answer)
        ]
        data.verify_export(exported, experiment.results)
        return seconds

    async def _new_experiment(self, dataset: Dataset, results: Sequence[Result]) -> Experiment:
        created = await self.post(f"/v1/datasets/{dataset.id}/experiments", {"repetitions": 1})
        return Experiment(created["data"]["id"], dataset, results)

    async def _store(self, experiment: Experiment, connections: int) -> tuple[float, list[str]]:
        runs = (
            {
                "dataset_example_id": experiment.dataset.example_ids[result.case.key],
                "output": result.response,
                "repetition_number": 1,
                **_SPAN,
            }
            for result in experiment.results
        )
        bodies = [encode(run) for run in runs]
        store = partial(self.send, f"/v1/experiments/{experiment.id}/runs")
        seconds, answers = await timed(in_flight(connections, store, bodies))
        return seconds, [json.loads(answer)["data"]["id"] for answer in answers]

    async def _judge(self, run_ids: Sequence[str], results: Sequence[Result]) -> None:
        judgments = (
            {
                "experiment_run_id": run_id,
                "name": rubric,
                "annotator_kind": "CODE",
                "result": {"score": int(result.passes(rubric))},
                **_SPAN,
            }
            for run_id, result in zip(run_ids, results, strict=True)
            for rubric in data.CHECKS
        )
        await in_flight(
            SETUP_CONNECTIONS, partial(self.post, "/v1/experiment_evaluations"), judgments
        )
