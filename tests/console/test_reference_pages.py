import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from tests.support.console import Visitor


def test_every_operation_can_be_read_without_signing_in(api):
    visitor, contract = Visitor(api.url), api.get("/openapi.json")
    topics = set(re.findall(r'href="(/docs/[^"#]+)', visitor.html("/docs")))
    everything = "".join(map(visitor.html, topics))
    linked = set(re.findall(r'href="/docs/schemas/([^"]+)', everything))
    assert "Recipient" in linked
    assert linked <= contract["components"]["schemas"].keys()
    assert "The key of a user" in visitor.html("/docs/schemas/Recipient")

    operations = [op for methods in contract["paths"].values() for op in methods.values()]
    assert not [op for op in operations if f'id="{op["operationId"]}"' not in everything]
    assert not re.search(r'(src|href)="(https?:)?//', everything)
    (creation,) = re.findall(r'id="create_contribution".*?</section>', everything, re.S)
    for part in ("Role: manager", "Idempotency-Key", "objective", "Return windows", "422"):
        assert part in creation
    reads = [methods["get"] for methods in contract["paths"].values() if "get" in methods]
    assert everything.count("<summary>Example answer") >= len(reads)
    assert visitor.get("/docs/absent").status_code == 404
    assert visitor.get("/docs/schemas/Absent").status_code == 404


@pytest.mark.skipif(
    not (shutil.which("curl") and shutil.which("jq")), reason="It needs curl and jq"
)
def test_the_first_example_gives_a_score_as_printed_and_again(api):
    page = Visitor(api.url).html("/docs")
    first, scores = map(unescape, re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.S))

    def last_line(script):
        env = os.environ | {"TRIALBOOK_TOKEN": api.token}
        return subprocess.check_output(["sh", "-ec", script], env=env, text=True).splitlines()[-1]

    assert last_line(first) == last_line(first) == "0.5"
    assert last_line(scores) == '["assistant",0.5]'
    assert len(api.get("/v1/projects/first-score/benchmarks/main/versions")["items"]) == 1
