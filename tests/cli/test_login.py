"""Which server gets which token, and what `--help` costs."""

import stat
import subprocess
import sys

from tests.support.cli import Cli


def test_a_saved_token_goes_only_to_its_own_server(project, tmp_path):
    api, cli = project.api, Cli(tmp_path)
    saved = tmp_path / "config/trialbook/credentials.json"
    assert "does not accept" in cli("login", api.url, stdin="tb_wrong", code=2).stderr
    assert not saved.exists()
    cli("login", f"{api.url}/v1/", stdin=project.client("viewer").token + "\n")
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert [item["key"] for item in cli.json("list")] == [project.key]
    assert "There is no token for" in Cli(tmp_path, f"{api.url}/other").refused("list")
    saved.write_text("[")
    assert "damaged" in cli.refused("list")


def test_building_the_commands_loads_nothing_heavy():
    script = "import sys, app.cli.main as cli; cli.build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"httpx", "numpy", "pydantic", "mcp", "yaml", "app.server"} & set(loaded)
