"""Which server gets which token, and what `--help` costs."""

import re
import stat
import subprocess
import sys
from datetime import UTC, datetime

import httpx

from tests.support.cli import Cli
from tests.support.console import Visitor
from tests.support.processes import TRIALBOOK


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


def test_a_login_is_confirmed_in_the_console_and_expires(server, api, project, tmp_path):
    api.post("/v1/users", {"key": project.key})
    api.post(f"{project.path}/members", {"user": project.key, "role": "editor"})
    tokens, cli = f"/v1/users/{project.key}/tokens", Cli(tmp_path)
    person = Visitor(server.url, api.post(tokens, {"name": "browser"})["token"])
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [TRIALBOOK, "login", server.url, "--browser"]
    with subprocess.Popen(command, env=cli.env, text=True, **pipes) as login:
        try:
            shown = "".join(login.stderr.readline() for _ in range(5))
            link, code = httpx.URL(re.search(r"http\S+", shown)[0]), shown.split()[-1]
            assert code not in person.html(link)
            form = {"request": link.params["request"], "name": "terminal", "code": code}
            assert person.post(link.path, **form | {"code": "1"}).status_code == 422
            machine = Visitor(server.url, project.client("manager").token)
            assert machine.post(link.path, **form).status_code == 403
            assert len(api.all(tokens)) == 1
            person.post(link.path, **form, days="365", project=project.key, role="viewer")
            printed = login.communicate(timeout=60)[0]
        finally:
            login.kill()
    assert person.post(link.path, **form).status_code == 409
    token = api.all(tokens)[-1]
    assert f"as {project.key}, with 1 Project" in printed
    assert f"It expires on {token['expires_at'][:10]}" in printed
    life = datetime.fromisoformat(token["expires_at"]) - datetime.now(UTC)
    assert (token["role"], life.days) == ("viewer", 29)
    assert [item["key"] for item in cli.json("list")] == [project.key]
    server.sql("UPDATE tokens SET expires_at = '2020-02-03 04:05Z' WHERE id = $1", token["id"])
    assert re.search("expired on 2020-02-03 .* `trialbook login --browser`", cli.refused("list"))


def test_building_the_commands_loads_nothing_heavy():
    script = "import sys, app.cli.main as cli; cli.build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"httpx", "numpy", "pydantic", "mcp", "yaml", "app.server"} & set(loaded)
