"""Model calls made in the test's own process, where each Gateway stands for another process."""

from contextlib import asynccontextmanager

from app.domain.models.providers import Chat, Message, ProviderSettings
from app.services.metering.gateway import Gateway
from app.storage.database import Database
from tests.support.processes import sql


@asynccontextmanager
async def gateway(database_url, settings):
    """It has one provider, `local`."""
    database = Database(database_url, 4)
    opened = Gateway({"local": ProviderSettings(**settings)}, database)
    try:
        yield opened
    finally:
        await opened.close()
        await database.close()


def chat(model, text="Hello."):
    return Chat("local", model.name, [Message("user", text)])


def install_settable_clock(url):
    """On new connections, the database's time is then off by the value of `clock.shift`."""
    sql(url, "CREATE TABLE clock AS SELECT interval '0' AS shift")
    for name in ("now", "clock_timestamp"):
        body = f"SELECT pg_catalog.{name}() + shift FROM public.clock"
        sql(url, f"CREATE FUNCTION public.{name}() RETURNS timestamptz LANGUAGE sql AS '{body}'")
    (name,) = sql(url, "SELECT current_database()")[0]
    sql(url, f"ALTER DATABASE {name} SET search_path = public, pg_catalog")


def set_clock(url, shift):
    sql(url, "UPDATE clock SET shift = $1::text::interval", shift)
