"""Starting the server from the command line: settings, private servers and the first token."""

import asyncio
import os
import re
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import SecretStr, ValidationError
from pydantic_settings import SettingsError

from app import server
from app.adapters import embedded, logs
from app.cli.demo import show_demo
from app.cli.errors import CommandError
from app.domain.access.identities import OidcSettings
from app.domain.access.tokens import new_secret
from app.services.access.sessions import LINK_LIFE
from app.settings import Settings
from trialbook.client.credentials import credentials_path, save_token, write_private


@contextmanager
def _explained() -> Iterator[None]:
    # A SIGTERM during start-up must also unwind, so that what was started is stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        yield
    except (server.StartError, embedded.EmbeddedError) as error:
        raise CommandError(str(error)) from None


def read_settings() -> Settings:
    # Such a name would be ignored, and a lost `CREATE_USERS=false` would let strangers in.
    for name in map(str.upper, OidcSettings.model_fields):
        if f"TRIALBOOK_OIDC_{name}" in os.environ:
            correct = f"TRIALBOOK_OIDC__{name}, with two underscores"
            raise CommandError(f"TRIALBOOK_OIDC_{name} is not a setting. Write {correct}.")
    try:
        return Settings()
    except SettingsError as error:
        raise CommandError(_not_json(error)) from None
    except ValidationError as error:
        fault = error.errors()[0]
        name, *inner = map(str, fault["loc"])
        where = " ".join([f"TRIALBOOK_{name.upper()}", ".".join(inner)]).strip()
        if name in ("limits", "oidc"):
            where = where.replace(" ", "__").upper()
        raise CommandError(f"{where}: {fault['msg']}") from None


def _not_json(error: SettingsError) -> str:
    """Name the variable. The error names only its field, and only in its message."""
    field = re.search(r'field "(\w+)"', str(error))
    name = f"TRIALBOOK_{field[1].upper()}" if field else "A TRIALBOOK_ setting"
    if f"{name}__GROUPS" in os.environ:
        name += "__GROUPS"
    return f"""{name} is not valid JSON. Quote it for the shell, as in '["a"]' or '{{"a": "b"}}'."""


def _url(value: SecretStr | None, name: str, schemes: tuple[str, ...]) -> str:
    if value is None:
        raise CommandError(
            f"Set TRIALBOOK_{name}_URL. `serve` with neither URL runs private servers."
        )
    scheme, _, rest = value.get_secret_value().partition("://")
    if (scheme := scheme.removesuffix("+asyncpg")) not in schemes:
        raise CommandError(f"TRIALBOOK_{name}_URL must begin with {schemes[0]}://")
    return f"{scheme}://{rest}"


def _database_url(settings: Settings) -> str:
    return _url(settings.database_url, "DATABASE", ("postgresql", "postgres"))


def own_servers(settings: Settings) -> tuple[str, str]:
    return _database_url(settings), _url(settings.redis_url, "REDIS", ("redis", "rediss", "unix"))


def _given_token(settings: Settings) -> dict[str, str]:
    secret = settings.admin_token.get_secret_value().strip() if settings.admin_token else ""
    return {"TRIALBOOK_ADMIN_TOKEN": secret} if secret else {}


def _local_token(data_dir: Path, url: str) -> dict[str, str]:
    path = data_dir / "admin-token"
    try:
        if not path.exists():
            write_private(path, new_secret() + "\n")
        secret = path.read_text().strip()
    except OSError as error:
        raise CommandError(f"Cannot keep a token in {path}: {error.strerror}.") from None
    try:
        save_token(url, secret, chosen=False)
    except (OSError, ValueError) as error:
        print(f"The token was not saved in {credentials_path()}: {error}", file=sys.stderr)
    return {"local": secret}


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(host: str, port: int, data_dir: Path, *, demo: bool) -> None:
    settings, data_dir = read_settings(), data_dir.expanduser().resolve()
    with _explained(), ExitStack() as stack:
        if settings.database_url or settings.redis_url:
            urls, checks = own_servers(settings), []
        else:
            private = stack.enter_context(embedded.embedded_servers(data_dir))
            urls = private.database_url, private.redis_url
            checks = [private.require_database, private.restart_redis_if_stopped]
        listener = stack.enter_context(server.listen(host, port))
        url = _local_url(listener)
        tokens = _given_token(settings) or _local_token(data_dir, url)
        token_file = data_dir / "admin-token" if "local" in tokens else None
        (token,) = tokens.values()

        def announce(link: str | None) -> None:
            if demo and link:
                with logs.warnings_only():
                    show_demo(url, token, token_file)
            print(f"Trialbook is serving {url}", flush=True)
            if token_file:
                print(f"The admin token is in {token_file}", flush=True)
            if not link:
                print("The database takes no writes, so there is no sign-in link.", flush=True)
                return
            minutes = LINK_LIFE.seconds // 60
            print(f"Open the console (this link works once, for {minutes} minutes):")
            print(f"  {url}/console/sign-in#{link}", flush=True)

        server.run(server.Process(settings, *urls, listener, True, tokens, announce, token, checks))


def run_part(address: tuple[str, int] | None) -> None:
    """Run the API at an address or, with none, a worker."""
    settings = read_settings()
    with _explained():
        urls, listener = own_servers(settings), server.listen(*address) if address else None

        def announce(link: str | None) -> None:
            print(f"Trialbook is serving {listener and _local_url(listener)}", flush=True)

        tokens = _given_token(settings) if listener else {}
        server.run(server.Process(settings, *urls, listener, not listener, tokens, announce))


def migrate() -> None:
    with _explained():
        asyncio.run(server.prepare_database(_database_url(read_settings())))
    print("The schema is up to date.")


def backup(data_dir: Path, file: Path) -> None:
    with _explained():
        embedded.backup(data_dir.expanduser().resolve(), file)
    print(f"Saved {file}")


def restore(file: Path, data_dir: Path) -> None:
    with _explained():
        embedded.restore(file, data_dir.expanduser().resolve())
    print(f"Restored into {data_dir}")
