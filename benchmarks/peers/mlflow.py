"""Drive MLflow over HTTP, with its background jobs off.

Its quickest way to store responses is as one-span traces, sent in OTLP batches that name their run.
"""

import json
import secrets
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.data import Result, verify
from benchmarks.peers.environments import NO_OUTSIDE_CALLS, python_of
from benchmarks.processes import HOST, Server, free_port
from benchmarks.timing import batches, in_flight, timed
from benchmarks.web import Client, encode

# MLflow links at most 100 traces to a run in one request.
BATCH_SIZE = 100
CONNECTIONS = 4


def mlflow_server(folder: Path, database_url: str, workers: int) -> Server:
    port = free_port()
    store = f"postgresql+psycopg2://{database_url.partition('://')[2]}"
    command = [str(python_of("mlflow")), "-m", "mlflow", "server", "--backend-store-uri", store]
    command += ["--host", HOST, "--port", str(port), "--workers", str(workers)]
    settings = {**NO_OUTSIDE_CALLS, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return Server(command, port=port, ready_path="/health", folder=folder, settings=settings)


def _trace_batch(results: Sequence[Result]) -> bytes:
    now = time.time_ns()
    spans = [
        {
            "name": result.case.key,
            "traceId": secrets.token_hex(16),
            "spanId": secrets.token_hex(8),
            "startTimeUnixNano": now,
            "endTimeUnixNano": now + 1000,
            "status": {"code": 1},
            "attributes": [
                {"key": "mlflow.spanOutputs", "value": {"stringValue": json.dumps(result.response)}}
            ],
        }
        for result in results
    ]
    return encode({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


class Mlflow(Client):
    def __init__(self, server: Server) -> None:
        super().__init__(server.url)
        self.server = server

    async def submit(self, results: Sequence[Result]) -> float:
        """The seconds that storing `results` in a new run takes, once the workers are warm."""
        await self._store(results[: 2 * CONNECTIONS * BATCH_SIZE])
        return await self._store(results)

    async def _store(self, results: Sequence[Result]) -> float:
        name = secrets.token_hex(4)
        experiment = await self.post("/api/2.0/mlflow/experiments/create", {"name": name})
        created = await self.post("/api/2.0/mlflow/runs/create", experiment)
        experiment_id, run_id = experiment["experiment_id"], created["run"]["info"]["run_id"]
        headers = {"x-mlflow-experiment-id": experiment_id, "x-mlflow-run-id": run_id}
        bodies = [_trace_batch(part) for part in batches(results, BATCH_SIZE)]

        store = partial(self.send, "/v1/traces", headers=headers)
        seconds, _ = await timed(in_flight(CONNECTIONS, store, bodies))

        verify("traces stored", await self._count_traces(experiment_id), len(results))
        return seconds

    async def _count_traces(self, experiment_id: str) -> float:
        query = {
            "experiment_ids": [experiment_id],
            "view_type": "TRACES",
            "metric_name": "trace_count",
            "aggregations": [{"aggregation_type": "COUNT"}],
        }
        answer = await self.post("/api/3.0/mlflow/traces/metrics", query)
        return float(answer["data_points"][0]["values"]["COUNT"])
