"""Choosing a server."""

import os
import platform
import sys
import time
from typing import Annotated
from urllib.parse import urlencode

import typer

from app.cli.errors import CommandError
from app.cli.options import AsJson
from app.cli.output import note, print_json, say
from app.domain.plurals import counted
from trialbook.client.connection import chosen_url, clean_token, clean_url, read_saved
from trialbook.client.credentials import credentials_path, save_token
from trialbook.client.errors import Refused
from trialbook.client.http import Client, Document

commands = typer.Typer(rich_help_panel="Set up")

_POLL_SECONDS, _PATIENCE_MINUTES = 1.5, 10


@commands.command()
def login(
    url: Annotated[
        str | None, typer.Argument(metavar="URL", help="The server. The default is the last one.")
    ] = None,
    browser: Annotated[
        bool, typer.Option("--browser", help="Confirm in the console, on any machine.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save a token for a server. It is asked for, read from a pipe, or got through a browser."""
    url = clean_url(url) if url else chosen_url()
    read_saved()  # A damaged file is reported before the token is typed.
    if browser:
        token = _through_browser(url)
    elif sys.stdin.isatty():
        question = f"Token for {url} (or Enter, to use a browser)"
        typed = typer.prompt(question, "", hide_input=True, show_default=False, err=True)
        token = clean_token(typed) if typed else _through_browser(url)
    else:
        token = clean_token(sys.stdin.read())
    with Client(url, token) as client:
        if (me := _caller(client)) is None:
            message = f"{url} does not accept this token. Copy it again, or ask for a new one."
            raise CommandError(message)
        projects = [project["key"] for project in client.items("/projects")]
    save_token(url, token, chosen=True)
    if as_json:
        saved = {"url": url, "projects": projects, "saved_in": str(credentials_path())}
        print_json(saved | {"name": me["name"], "expires_at": me["expires_at"]})
    else:
        reach = counted(len(projects), "Project")
        say(f"Logged in to {url} as {me['name']}, with {reach} in reach.")
        say(f"The token is in {credentials_path()}, which only you can read.")
        if me["expires_at"]:
            say(f"It expires on {me['expires_at'][:10]}. Log in again then.")


def _caller(client: Client) -> Document | None:
    """Return who the client's token acts as, or None if the server does not accept it."""
    try:
        me: Document = client.get("/me")
    except Refused as refusal:
        if refusal.status != 401:
            raise
        return None
    return me


def _through_browser(url: str) -> str:
    """Make a secret, and wait until someone has confirmed its hash in the console."""
    from app.domain.access.tokens import LOGIN_PAGE, confirmation_code, hash_secret, new_secret

    secret = new_secret()
    token_hash, deadline = hash_secret(secret), time.monotonic() + _PATIENCE_MINUTES * 60
    query = urlencode({"request": token_hash.hex(), "machine": platform.node()})
    with Client(url, secret) as client:
        _caller(client)  # A server that is out of reach is reported before the link is shown.
        link = f"{url}{LOGIN_PAGE}?{query}"
        note(f"Open this link in a browser, on any machine:\n\n  {link}\n")
        note(f"Type this code there: {confirmation_code(token_hash)}", "bold")
        # Without a desktop, a text browser would take over the terminal and hide the code.
        has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if has_desktop and sys.stdin.isatty():
            typer.launch(link)
        while _caller(client) is None:
            if time.monotonic() > deadline:
                message = f"Nobody confirmed within {_PATIENCE_MINUTES} minutes. Log in again."
                raise CommandError(message)
            time.sleep(_POLL_SECONDS)
    return secret
