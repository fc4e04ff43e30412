"""The wheel serves from anywhere, with its own migrations, example, templates and manual."""

import subprocess
import sys
import zipfile

import pytest

from tests.support.data import ROOT
from tests.support.processes import new_database

pytestmark = pytest.mark.workflows


def test_the_wheel_carries_all_that_it_needs(start, servers, tmp_path, monkeypatch):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        wheel.extractall(installed := tmp_path / "installed")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    locate = "from app.bundled import bundled; print(bundled('migrations'), bundled('docs'))"
    found = subprocess.check_output([sys.executable, "-c", locate], cwd=tmp_path, text=True)
    assert found.split() == [str(installed / "app" / name) for name in ("migrations", "docs")]

    store = {
        "database_url": new_database(servers.database_url),
        "redis_url": f"{servers.redis_url}?db=15",
    }
    server = start("serve", "--demo", **store).ready()
    assert len(server.admin.all("/v1/projects")) == 1
    for page in ("/console/sign-in", "/console/static/console.css", "/docs"):
        assert server.admin.send("GET", page).status_code == 200
