"""How many Runs a Version has, which rises with any change to its list of Runs."""

from app.storage.database import Db


async def of_version(db: Db, version_id: str) -> int:
    count: int = await db.value("SELECT count(*) FROM runs WHERE version_id = $1", version_id)
    return count
