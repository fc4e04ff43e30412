"""The console's pages, as a signed-in browser asks for them."""

import re
from collections.abc import Mapping

import aiohttp
from fastapi.routing import iter_route_contexts

from app.console.router import router
from benchmarks.timing import timed
from benchmarks.trialbook import ADMIN_TOKEN
from benchmarks.web import Client


async def time_pages(url: str, names: Mapping[str, str]) -> dict[str, float]:
    """The seconds of each page for whose path `names` has all the parameters."""
    routes = iter_route_contexts(router.routes)
    paths = [route.path_format or "" for route in routes if route.methods == {"GET"}]
    async with Client(url, {"Cookie": await session_cookie(url)}) as browser:
        return {
            path: (await timed(browser.download(path.format(**names))))[0]
            for path in paths
            if names.keys() >= set(re.findall(r"{(\w+)}", path))
        }


async def session_cookie(url: str) -> str:
    # aiohttp keeps no cookie of a bare IP address unless it is told to.
    async with aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        async with session.get("/console/sign-in") as form:
            csrf = re.findall(r'name="csrf" value="(\w+)"', await form.text())[0]
        async with session.post("/console/sign-in", data={"csrf": csrf, "token": ADMIN_TOKEN}):
            return "; ".join(f"{cookie.key}={cookie.value}" for cookie in session.cookie_jar)
