"""Schemathesis over the whole contract: no 500, and no answer that the contract does not give."""

import json
import os
import subprocess
import sys

from tests.support.everything import one_of_everything

# Making up requests for every operation takes minutes, so `make fuzz` adds that phase.
EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "3")
PHASES = os.environ.get("FUZZ_PHASES", "examples,stateful")
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def test_no_request_gets_an_undocumented_answer(start, new_store, provider, tmp_path, monkeypatch):
    # A made-up Harness must not send made-up package names to an index.
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    server = start("serve", providers={"local": provider.settings()}, **new_store()).ready()
    _, values = one_of_everything(server.admin)
    del values["key"]
    values["user"] = server.admin.post("/v1/users", {"key": "spare"})["key"]
    values["token_id"] = server.admin.post("/v1/me/tokens", {"name": "spare"})["id"]
    # Real ids, so that requests get past the lookup; and nothing that would end the Project's use.
    fixed = {f"path.{name}": value for name, value in values.items()}
    fixed |= {"query.wait": 0, "query.confirm": "no"}
    settings = ["[parameters]", *(f'"{name}" = {json.dumps(v)}' for name, v in fixed.items())]
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))

    options = {
        "header": f"Authorization: Bearer {server.admin.token}",
        "checks": ",".join(CHECKS),
        "phases": PHASES,
        "max-examples": EXAMPLES,
        "seed": os.environ.get("FUZZ_SEED", "1"),
        "generation-database": "none",
        "generation-with-security-parameters": "false",
        "suppress-health-check": "all",
        "warnings": "off",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--no-shrink", *(f"--{name}={value}" for name, value in options.items())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout[-1500:])
    assert done.returncode == 0, done.stdout + done.stderr
    assert '"request failed"' not in server.log.read_text()
