"""Writing the files of a Benchmark that has none, from its newest Version."""

import json
from pathlib import Path

from app.cli.errors import CommandError
from app.cli.pulling import as_typed, read_contents
from app.cli.yaml_edits import YamlEdits, flow
from trialbook.client.files import replace_file
from trialbook.client.http import Client, segment
from trialbook.client.names import find_version, version_path

_CASES = "cases.jsonl"


def write_first_files(client: Client, name: str, path: Path) -> Path:
    """Return the path of the benchmark file. `path` may name its folder."""
    if "@" in name or "/" not in name:
        raise CommandError("--from takes PROJECT/BENCHMARK, and writes it as it is now.")
    path = path if path.suffix and not path.is_dir() else path / "benchmark.yaml"
    cases_path = path.with_name(_CASES)
    if taken := [each for each in (path, cases_path) if each.exists()]:
        raise CommandError(f"{taken[0]} exists already. Pull without --from, or name a new folder.")
    version = find_version(client, name)
    project = f"/projects/{segment(version['project'])}"
    benchmark = client.get(f"{project}/benchmarks/{segment(version['benchmark'])}")
    judge = version["judge"] and {k: v for k, v in version["judge"].items() if v is not None}
    heading = {
        "project": version["project"],
        "benchmark": version["benchmark"],
        "name": benchmark["name"],
        "description": benchmark["description"],
        "cases": _CASES,
        "judge": judge,
    }
    text = "".join(f"{field}: {flow(value)}\n" for field, value in heading.items() if value)
    for part in ("policies", "rubrics"):
        ids = {item["key"]: item["id"] for item in client.items(f"{version_path(version)}/{part}")}
        if items := [as_typed(item, False) for _, item in read_contents(client, project, ids)]:
            edits = YamlEdits(text)
            edits.edit_list(part, {}, [], items)
            text = edits.text()

    path.parent.mkdir(parents=True, exist_ok=True)
    # A Case is written as it is stored, so that reading it back involves no guess about columns.
    ids = client.get(f"{version_path(version)}/case-ids")["case_ids"]
    cases = (case for _, case in read_contents(client, project, ids))
    replace_file(cases_path, (f"{json.dumps(c, ensure_ascii=False)}\n".encode() for c in cases))
    replace_file(path, [text.encode()])
    return path
