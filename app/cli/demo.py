"""The example benchmark that `serve --demo` loads."""

import json
import shlex
from pathlib import Path
from typing import Any

import httpx
import yaml
from rich.console import Console
from rich.table import Table

from app.bundled import bundled


def show_demo(url: str, token: str, token_file: Path | None) -> None:
    folder = bundled("examples") / "support-desk"
    spec = yaml.safe_load((folder / "benchmark.yaml").read_bytes())

    def lines(name: str) -> list[Any]:
        return [json.loads(line) for line in (folder / name).read_bytes().splitlines()]

    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=60, trust_env=False) as http:

        def post(path: str, body: Any, key: str = "") -> Any:
            return http.post(path, json=body, headers={"Idempotency-Key": key}).json()

        project = f"/projects/{spec['project']}"
        post("/projects", {"key": spec["project"]})
        post(f"{project}/cases", {"cases": lines(spec["cases"])})
        for kind in ("policies", "rubrics"):
            post(f"{project}/{kind}", {kind: spec[kind]})
        post(f"{project}/benchmarks", {"key": spec["benchmark"]})
        version = post(f"{project}/benchmarks/{spec['benchmark']}/versions", {"if_changed": True})
        path = f"/benchmark-versions/{version['id']}"
        for revision in ("v1", "v2"):
            run = {
                "candidate": {"name": "assistant", "revision": revision},
                "results": lines(f"assistant-{revision}.jsonl"),
                "complete": True,
            }
            trial = post(f"{path}/runs", run, f"demo-{version['id']}-{revision}")["trial"]
            http.get(f"/trials/{trial['id']}", params={"wait": 30})
        matrix = http.get(f"{path}/matrix", params={"group_by": "policy"}).json()

    table = Table("Policy", *(column["candidate"]["revision"] for column in matrix["columns"]))
    for row in matrix["items"]:
        table.add_row(row["key"], *(f"{cell['score']:.2f}" for cell in row["cells"]))
    Console().print(table)
    secret = f"$(cat {shlex.quote(str(token_file))})" if token_file else "$TRIALBOOK_ADMIN_TOKEN"
    print(f'curl -H "Authorization: Bearer {secret}" "{url}/v1{path}/matrix?group_by=policy"')
