"""Which Project owns the thing that a URL names."""

from functools import cache

from app.storage.database import Db
from app.storage.tables import all_tables


@cache
def path_tables() -> dict[str, tuple[str, str]]:
    """The table and the noun for each URL parameter that holds an issued id."""
    named = (table for table in all_tables().tables.values() if "path" in table.info)
    return {table.info["path"][0]: (table.name, table.info["path"][1]) for table in named}


async def project_of(db: Db, parameter: str, value: str) -> str | None:
    if parameter == "project":
        query = "SELECT key FROM projects WHERE key = $1"
    else:
        query = f"SELECT project FROM {path_tables()[parameter][0]} WHERE id = $1"
    project: str | None = await db.value(query, value)
    return project
