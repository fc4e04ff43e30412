"""A body that stalls or trickles is cut off, and one that keeps coming is not."""

import http.client
import json
import select
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from tests.support.api import Project, cases, new_key, results
from tests.support.console import Visitor
from tests.support.processes import Process

pytestmark = pytest.mark.faults

KIB = 2**10
RUN = json.dumps({"candidate": {"name": "a"}, "results": results(["yes"])}).encode()
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data; boundary=edge"


@pytest.fixture(scope="module")
def process(new_store, tmp_path_factory):
    limits = {"body_pause_seconds": 3}
    process = Process(tmp_path_factory.mktemp("slow"), "api", limits=limits, **new_store())
    yield process.ready()
    process.stop()


@pytest.fixture
def begin(process):
    """Sends a request's headers and the start of its body, and gives the connection."""
    api = process.admin
    version = Project(api).version(cases(1))
    cookies = Visitor(process.url, api.token).http.cookies
    doors = {
        "runs": (f"{version.path}/runs", "application/json"),
        "import": (f"{version.path}/imports", MULTIPART),
        "console import": (f"/console/versions/{version.id}/import", MULTIPART),
        "sign-in": ("/console/sign-in", FORM),
    }

    def begin(door, length, start):
        path, media = doors[door]
        connection = http.client.HTTPConnection(urlsplit(process.url).netloc, timeout=60)
        headers = {
            "Authorization": f"Bearer {api.token}",
            "Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items()),
            "Content-Type": media,
            "Content-Length": str(length),
            "Idempotency-Key": new_key(),
        }
        opened.enter_context(closing(connection)).request("POST", path, start, headers)
        return connection

    with ExitStack() as opened:
        yield begin


def test_stalled_uploads_give_their_places_back(begin):
    doors = ["runs", "import", "console import"] * 9
    stalled = [begin(door, 900 * KIB, b" " * 300 * KIB) for door in doors]
    for connection in [*stalled, begin("sign-in", 100, b"token=")]:
        answer = connection.getresponse()
        assert answer.status == 408
        assert b"TRIALBOOK_LIMITS__BODY_PAUSE_SECONDS" in answer.read()
    assert begin("runs", 900 * KIB, RUN.ljust(900 * KIB)).getresponse().status == 201


def test_a_trickle_is_cut_off_however_fast_it_began(begin):
    connection = begin("runs", 900 * KIB, b" " * 800 * KIB)
    for _ in range(600):
        if select.select([connection.sock], [], [], 0.1)[0]:
            break
        connection.send(b" ")
    else:
        pytest.fail("the server is still reading")
    assert json.load(connection.getresponse())["code"] == "too_slow"


def test_a_steady_upload_may_take_longer_than_any_pause(begin):
    connection = begin("runs", len(RUN) + 50 * 32 * KIB, RUN)
    for _ in range(50):
        time.sleep(0.1)
        connection.send(b" " * 32 * KIB)
    assert connection.getresponse().status == 201
