"""The OpenID provider `oidc-provider`, from npm, as a process on loopback."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

_PACKAGE = "oidc-provider@9.16.1"
CLIENT = {"client_id": "trialbook", "client_secret": "a-secret-for-the-tests-only"}


class IdentityProvider:
    def __init__(self, issuer):
        self.issuer = issuer

    def expect(self, claims, spoil=None):
        """The next person to sign in has these claims."""
        httpx.post(
            f"{self.issuer}/next", json={"claims": claims, "spoil": spoil}
        ).raise_for_status()


@contextmanager
def identity_provider(folder, console_urls):
    if not shutil.which("npm"):
        pytest.skip("Node.js is not installed, so there is no OpenID provider to test against.")
    quietly = ["--no-audit", "--no-fund", "--prefer-offline", "--ignore-scripts"]
    subprocess.run(["npm", "install", "--prefix", folder, *quietly, _PACKAGE], check=True)
    script = shutil.copy(Path(__file__).with_suffix(".mjs"), folder)
    callbacks = [f"{url}/console/sign-in/callback" for url in console_urls]
    command = ["node", script, json.dumps(CLIENT | {"redirect_uris": callbacks})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            announced = next(line for line in process.stdout if line.startswith("issuer "))
            yield IdentityProvider(announced.split()[1])
        finally:
            process.terminate()
