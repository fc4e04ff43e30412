"""The SDK as its users get it: installed by itself, beside a package of their own called `app`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from app.adapters.embedded.errors import EmbeddedError
from app.adapters.embedded.programs import _installed
from tests.e2e.test_gsm8k import CHECK, PUBLISHED
from tests.support.api import Project, case, new_key
from tests.support.cluster import free_port
from tests.support.data import ROOT, public_data
from tests.support.processes import environment, eventually

pytestmark = pytest.mark.workflows


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    return done.stdout


def install(python, folder, *requirements):
    """Make an environment that holds only these, and return its Python."""
    call(python, "-m", "venv", "--without-pip", folder)
    call(sys.executable, "-m", "pip", "--python", folder, "install", "--quiet", *requirements)
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "sdk", repository / "sdk", ignore=shutil.ignore_patterns("__pycache__"))
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for command in (("init",), ("add", "."), (*author, "commit", "--no-gpg-sign", "-m", "SDK")):
        call("git", *command, cwd=repository)
    source = f"git+{repository.as_uri()}#subdirectory=sdk"
    return install(sys.executable, tmp_path_factory.mktemp("venv"), source)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"
    call(sys.executable, *build, cwd=ROOT / "sdk")
    return next(folder.glob("*.whl"))


@pytest.fixture
def script(from_git, tmp_path):
    """Gives the command and the options that run a script in a user's own project."""
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__init__.py").write_text("REPLY = 'yes'\n")

    def prepare(server, source, *arguments):
        (tmp_path / "evals.py").write_text(source)
        env = environment(tmp_path, url=server.url, token=server.admin.token)
        env.pop("PYTHONPATH", None)
        return [from_git, "evals.py", *arguments], {"cwd": tmp_path, "env": env}

    return prepare


def test_it_installs_small_and_without_the_server(from_git, wheel, tmp_path):
    for python in (from_git, install(sys.executable, tmp_path / "venv", wheel)):
        (packages,) = python.parents[1].glob("lib/*/site-packages")
        assert sum(path.stat().st_size for path in packages.rglob("*")) <= 25_000_000
        assert (packages / "trialbook" / "py.typed").exists()
        assert not (packages / "app").exists()
        call(python, "-I", "-c", "from trialbook import *; import trialbook.github")


GSM8K = """
import json, sys
from trialbook import Trialbook

benchmark, path, check, *models = sys.argv[1:]
rows = {f"q{n}": json.loads(line) for n, line in enumerate(open(path, "rb"))}
book = Trialbook()
book.define(
    benchmark,
    cases=(
        {"key": key, "input": row["question"], "reference": row["ground_truth"].split("A: ")[-1]}
        for key, row in rows.items()
    ),
    rubrics=[{"key": "right", "check": json.loads(check)}],
)
runs = [
    book.evaluate(benchmark, lambda case: rows[case.key][model]["solution"], candidate=model)
    for model in models
]
for run in runs:
    verdict = run.gate(baseline="175b_finetuning").verdict
    print(json.dumps([run.summary.counts.scored, run.summary.score, verdict]))
"""


def test_it_scores_gsm8k_exactly(server, script):
    path = public_data("gsm8k").resolve() / "example_model_solutions.jsonl"
    arguments = f"p{new_key()}/gsm8k", path, json.dumps(CHECK), *PUBLISHED
    command, options = script(server, GSM8K, *arguments)
    assert list(map(json.loads, call(*command, **options).splitlines())) == [
        [1319, right / 1319, "failed" if right < PUBLISHED["175b_finetuning"] else "passed"]
        for right in PUBLISHED.values()
    ]


TEN_LINES = """
from trialbook import Trialbook
from app import REPLY

def answer(case):
    return REPLY

Trialbook().evaluate("shop/main", lambda case: "yes", candidate="main")

run = Trialbook().evaluate("shop/main", answer, candidate="assistant", trials=3, concurrency=16)
print(run.summary.score)
run.gate(baseline="main", min_score=0.8).require()
"""


def test_it_gates_a_change(server, project, script, tmp_path):
    project.version([case(f"c{index}") for index in range(20)])
    command, options = script(server, TEN_LINES.replace("shop/", f"{project.key}/"))
    assert call(*command, **options) == "1.0\n"
    (tmp_path / "app" / "__init__.py").write_text("REPLY = 'I do not know.'\n")
    blocked = subprocess.run(command, capture_output=True, text=True, **options)
    assert (blocked.returncode, blocked.stdout) == (1, "0.0\n")
    assert "GateNotPassed: Gate failed" in blocked.stderr


RESTARTED = """
import sys
from trialbook import Trialbook

def answer(case):
    print(case.key, flush=True)
    if case.key == "c100":
        sys.stdin.readline()
    return "yes"

run = Trialbook().evaluate(sys.argv[1], answer, candidate="a", concurrency=1)
assert (run.summary.score, run.summary.counts.scored) == (1, 200), run.summary
"""


def test_it_survives_a_restart_of_the_server(start, new_store, script):
    serve, store = ("serve", "--port", free_port()), new_store()
    server = start(*serve, **store).ready()
    keys = [f"c{index:03}" for index in range(200)]
    version = Project(server.admin).version(list(map(case, keys)))
    command, options = script(server, RESTARTED, version.id)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def stored():
        runs = server.admin.all(f"{version.path}/runs")
        return [run["trials"][0]["counts"]["submitted"] for run in runs]

    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            eventually(lambda: stored() == [100])
            server.kill()
            print(file=process.stdin, flush=True)
            assert [process.stdout.readline().strip() for _ in keys] == keys
            start(*serve, **store).ready()
            assert (process.wait(180), process.stdout.read()) == (0, "")
        finally:
            process.kill()
    assert stored() == [200]


PEAK_MEMORY = """
import re, sys
from trialbook import Trialbook

run = Trialbook().evaluate(sys.argv[1], lambda case: "yes " * 250, candidate="a", wait=0)
print(run.document["trials"][0]["counts"]["submitted"])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_memory_is_flat_at_100_000_cases(server, project, script):
    peaks = []
    for first, count in ((0, 10_000), (10_000, 100_000)):
        for start in range(first, count, 10_000):
            batch = [
                case(f"c{n}", content={"input": "?" * 400}) for n in range(start, start + 10_000)
            ]
            project.publish("cases", batch)
        command, options = script(server, PEAK_MEMORY, project.version(batch[:1]).id)
        submitted, kibibytes = map(int, call(*command, **options).split())
        assert submitted == count
        peaks.append(kibibytes)
    # The further Cases and responses come to 120 MiB.
    assert peaks[1] - peaks[0] < 25 * 1024, peaks


def test_its_tests_pass_on_python_3_10(server, wheel, tmp_path):
    try:
        oldest = _installed("python", "3.10", install=True) / "bin" / "python3.10"
    except EmbeddedError as error:
        if os.environ.get("REQUIRE_OLDEST_PYTHON"):
            raise
        pytest.skip(f"Python 3.10 could not be installed from conda-forge: {error}")
    python = install(
        oldest, tmp_path / "venv", wheel, "numpy", "pydantic", "pytest-xdist", "opentelemetry-sdk"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"SDK_TEST_URL": server.url, "SDK_TEST_TOKEN": server.admin.token}
    # The server's fixtures stay out, and so does the SDK's source, so that the wheel is tested.
    apart = "--confcutdir=tests/sdk", "--override-ini=pythonpath=.", "-pno:cacheprovider"
    command = "-m", "pytest", "tests/sdk", *apart, f"--basetemp={tmp_path / 'tests'}"
    printed = call(python, *command, cwd=ROOT, env=env)
    assert "Python 3.10." in printed
    assert "skipped" not in printed


@pytest.mark.parametrize("platform", ["windows", "macos"])
def test_it_resolves_to_wheels_on_other_systems(platform):
    target = f"--python-platform={platform}", "--python-version=3.10", "--only-binary=:all:"
    compile_ = "-m", "uv", "pip", "compile", f"--python={sys.executable}", *target
    assert "httpx==" in call(sys.executable, *compile_, ROOT / "sdk" / "pyproject.toml")
