"""Schemathesis over the whole contract: no 500, and no answer that the contract does not give."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.data import ROOT
from tests.support.everything import one_of_everything
from tests.support.links import add_links
from tests.support.receiver import LOOPBACK, Receiver

pytestmark = pytest.mark.simulations

# Making up requests takes minutes, so `make fuzz` adds those phases and the longer search.
PHASES = os.environ.get("FUZZ_PHASES", "examples,stateful")
CHAIN_SECONDS = os.environ.get("FUZZ_CHAIN_SECONDS")
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def describe_events(contract):
    """The contract calls a stream a string, and Schemathesis wants the schema of one event."""
    for path in (path for path in contract["paths"] if path.endswith("/progress")):
        stream = contract["paths"][path]["get"]["responses"]["200"]
        as_json = {"type": "string", "contentMediaType": "application/json"}
        events = [
            {"properties": {"event": {"const": name}, "data": as_json | {"contentSchema": schema}}}
            for name, schema in stream["x-events"].items()
        ]
        stream["content"] = {"text/event-stream": {"itemSchema": {"anyOf": events}}}


@pytest.fixture
def fuzz(start, new_store, provider, tmp_path, monkeypatch):
    # A made-up Harness must not send made-up package names to an index.
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    providers = {"local": provider.settings()}
    server = start("serve", providers=providers, webhook_networks=LOOPBACK, **new_store()).ready()
    project, existing = one_of_everything(server.admin)
    del existing["key"]
    receiver, removable = Receiver().subscribe(project), existing["webhook"]
    delivery = server.admin.post(f"{receiver.path}/test")
    existing |= {"webhook": receiver.id, "delivery_id": delivery["id"]}
    existing |= {"case_id": "c000", "rubric": "says-yes", "task": "1"}
    # The hooks keep made-up URLs disabled. If they missed one, this would refuse to store it.
    server.sql(f"ALTER TABLE webhooks ADD CHECK (NOT enabled OR url = '{receiver.url}')")
    monkeypatch.setenv("FUZZ_RECEIVER", receiver.url)
    monkeypatch.setenv("SCHEMATHESIS_HOOKS", str(ROOT / "tests" / "support" / "fuzzing_hooks.py"))
    # Nothing that would end the Project's use, or the token's.
    spares = {
        "user": server.admin.post("/v1/users", {"key": "spare"})["key"],
        "token_id": server.admin.post("/v1/me/tokens", {"name": "spare"})["id"],
    }

    def run(phases, examples, linked=False):
        """Paths get real ids, so that requests pass the lookup: from links, or else fixed ones."""
        contract, ids = server.admin.http.get("/openapi.json").json(), existing | spares
        describe_events(contract)
        if linked:
            unlinked = ("project", "benchmark", "case_id", "rubric", "task", *spares)
            ids = {name: ids[name] for name in unlinked}
            add_links(contract, ids.keys())
        (tmp_path / "contract.json").write_text(json.dumps(contract))
        fixed = {f"path.{name}": value for name, value in ids.items()}
        fixed |= {"query.wait": 0, "query.confirm": "no"}
        settings = ["[parameters]", *(f'"{name}" = {json.dumps(v)}' for name, v in fixed.items())]
        if linked:
            settings += ["[phases.stateful]", "max-steps = 30", "inference.algorithms = []"]
        else:
            settings += ["[[operations]]", 'include-operation-id = "remove_webhook"']
            settings += [f'parameters = {{ "path.webhook" = "{removable}" }}']
        (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
        options = {
            "url": server.url,
            "header": f"Authorization: Bearer {server.admin.token}",
            "checks": ",".join(CHECKS),
            "phases": phases,
            "max-examples": examples,
            "seed": os.environ.get("FUZZ_SEED", "1"),
            "generation-database": "none",
            "generation-with-security-parameters": "false",
            "suppress-health-check": "all",
            "warnings": "off",
        }
        if linked:
            # One pass ends as soon as a replay differs, as it will on a server that keeps state.
            options["max-time"] = CHAIN_SECONDS
        command = [sys.executable, "-m", "schemathesis.cli", "run", "contract.json"]
        command += ["--no-shrink", *(f"--{name}={value}" for name, value in options.items())]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        print(done.stdout[-1500:])
        assert '"request failed"' not in server.log.read_text()
        return done

    return run


def test_no_request_gets_an_undocumented_answer(fuzz):
    done = fuzz(PHASES, os.environ.get("FUZZ_EXAMPLES", "3"))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(not CHAIN_SECONDS, reason="`make fuzz` runs the long stateful search")
def test_no_chain_of_requests_gets_an_undocumented_answer(fuzz):
    done = fuzz("stateful", 100, linked=True)
    assert done.returncode == 0, done.stdout + done.stderr
