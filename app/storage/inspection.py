"""Finding out, by reading alone, whether a database can serve this release."""

from typing import NamedTuple

import sqlalchemy as sa

from app.domain.benchmarks.versions import JudgeSettings
from app.domain.errors import DatabaseReadOnly
from app.storage import jobs
from app.storage.benchmarks import versions
from app.storage.database import Db
from app.storage.migrate import is_current, lone_transaction
from app.storage.schema import metadata

_FACTS = sa.text(
    """SELECT current_setting('transaction_read_only') = 'on' AS is_read_only,
              current_setting('server_encoding') = 'UTF8' AS is_utf8,
              EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression'
                                                AND 'lz4' = ANY(enumvals)) AS has_lz4,
              coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create,
              (SELECT min(name)
               FROM unnest(CAST(:tables AS text[])) AS name,
                    unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
               WHERE NOT has_table_privilege(to_regclass(name), privilege)) AS closed_table"""
)
_OWN_IT = "Make the URL's user the owner of the database and its tables."


class Inspection(NamedTuple):
    faults: list[str]
    """Each says what is wrong, and what to do."""
    identity: str
    judges: dict[str, JudgeSettings]


async def inspect_database(url: str) -> Inspection:
    """Raises MigrationError if the database cannot be read at all, or is a later release's."""
    async with lone_transaction(url) as connection:
        db = Db(connection)
        facts = (await db.execute(_FACTS, {"tables": list(metadata.tables)})).one()
        is_migrated = await connection.run_sync(is_current)
        faults = {
            "It must be PostgreSQL 14 or later, built with lz4.": not facts.has_lz4,
            "Its encoding is not UTF-8. Create it again with ENCODING 'UTF8'.": not facts.is_utf8,
            DatabaseReadOnly().detail: facts.is_read_only,
            f"The table {facts.closed_table} cannot be written. {_OWN_IT}": facts.closed_table,
            f"No table can be created in it. {_OWN_IT}": not (is_migrated or facts.may_create),
            "Its schema is not this release's yet. Run `trialbook migrate`, or restart "
            "`trialbook serve`.": not is_migrated,
        }
        judges = await versions.newest_judges(db) if is_migrated and not facts.closed_table else {}
        found = [fault for fault, holds in faults.items() if holds]
        return Inspection(found, await jobs.database_identity(db), judges)
