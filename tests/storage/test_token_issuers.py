"""Tokens that were stored before their issuers were, get them from the audit log."""

import asyncio
import json
import subprocess

import pytest

from app.adapters.embedded.programs import find_postgres
from app.storage.migrate import migrate
from tests.support.processes import new_database, sql
from tests.support.release import RELEASED

pytestmark = pytest.mark.faults


def test_an_upgrade_ends_the_descendants_of_a_revoked_narrowed_token(servers):
    url = new_database(servers.database_url)
    options = ["--no-owner", "--no-privileges", "--dbname", url, RELEASED / "0007.dump"]
    subprocess.run([find_postgres() / "pg_restore", *options], check=True)
    ((project,),) = sql(url, "SELECT key FROM projects LIMIT 1")

    def store(name, issuer=None, project=project, revoked=False, link=False):
        query = """INSERT INTO tokens (id, hash, name, project, author, revoked_at)
                   VALUES ($1, $2, 'old', $3, 'admin', CASE WHEN $4 THEN now() END)"""
        sql(url, query, name, name.encode(), project, revoked)
        event = ("contribution.invited", "ctb") if link else ("token.issued", name)
        query = """INSERT INTO audit_events (action, subject, details, token_id, author)
                   VALUES ($1, $2, $3, $4, 'admin')"""
        sql(url, query, *event, json.dumps({"token_id": name} if link else {}), issuer)

    store("whole", project=None, revoked=True)
    store("leaked", "whole", revoked=True)
    store("copy", "leaked")
    store("link", "copy", link=True)
    store("sound", "whole")
    store("its copy", "sound")
    asyncio.run(migrate(url))

    rows = sql(url, "SELECT id, issuer_id, revoked_at IS NULL FROM tokens WHERE name = 'old'")
    assert {name: (issuer, works) for name, issuer, works in rows} == {
        "whole": (None, False),
        "leaked": (None, False),
        "copy": ("leaked", False),
        "link": ("copy", False),
        "sound": (None, True),
        "its copy": ("sound", True),
    }
