"""Ready-to-run requests for submitting to one Version."""

import json
import shlex

from app.domain.benchmarks.versions import Version
from app.domain.limits import Limits
from app.domain.model import Json, View


class Step(View):
    title: str
    explanation: str
    method: str
    url: str
    body: Json
    curl: str
    """A curl command for the step. It reads `$TRIALBOOK_TOKEN`, `$TRIAL` and `$RUN`."""


class Instructions(View):
    version_id: str
    name: str
    case_count: int
    steps: list[Step]


def instructions_for(
    version: Version, case_ids: list[str], base_url: str, limits: Limits
) -> Instructions:
    def step(title: str, explanation: str, path: str, body: Json = None, key: str = "") -> Step:
        # The path holds variables for the shell to fill in. The address is the client's own text.
        words = ["curl -sS --fail-with-body", shlex.quote(base_url) + path]
        words.append('-H "Authorization: Bearer $TRIALBOOK_TOKEN"')
        if key:
            words.append(f'-H "Idempotency-Key: {key}"')
        if body is not None:
            words += ["-H 'Content-Type: application/json'", f"-d {shlex.quote(json.dumps(body))}"]
        method = "GET" if body is None else "POST"
        url, curl = base_url + path, " ".join(words)
        return Step(
            title=title, explanation=explanation, method=method, url=url, body=body, curl=curl
        )

    def results(case_id: str) -> Json:
        return [{"case_id": case_id, "response": "Your application's answer"}]

    path = f"/v1/benchmark-versions/{version.id}"
    steps = [
        step(
            "Read the Cases",
            f"One JSON line for each of the {version.case_count:,} Cases. It reserves nothing.",
            f"{path}/manifest.jsonl",
        ),
        step(
            "Start a Run",
            "The answer holds `run.id` and `trial.id`. Use a new key for each new request, "
            "and the same key to retry one.",
            f"{path}/runs",
            {"candidate": {"name": "my-app", "revision": "v1"}, "results": results(case_ids[0])},
            key=f"{version.id}-my-app-v1",
        ),
        step(
            "Add the other results",
            f"Up to {limits.request_items:,} a request. Where the application failed, send "
            '`"failure": {"message": "…"}` in place of `response`.',
            "/v1/trials/$TRIAL/results",
            {"results": results(case_ids[-1])},
            key="$TRIAL-batch-2",
        ),
        step(
            "Complete the Trial",
            "This freezes it and queues its evaluation. Without `allow_partial`, every Case "
            "needs a result.",
            "/v1/trials/$TRIAL/complete",
            {"allow_partial": True},
        ),
        step("Wait for the evaluation", "Answers when it ends.", "/v1/trials/$TRIAL?wait=30"),
        step("Read the score", "See `summary.complete` first.", "/v1/runs/$RUN"),
    ]
    return Instructions(
        version_id=version.id, name=version.name, case_count=version.case_count, steps=steps
    )
