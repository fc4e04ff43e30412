"""The console's pages, as a signed-in browser asks for them."""

import re
import statistics
from typing import NamedTuple
from urllib.parse import parse_qsl

import aiohttp
from fastapi.routing import iter_route_contexts

from app.console.router import router
from benchmarks.data import verify
from benchmarks.page_reads import READS
from benchmarks.timing import timed
from benchmarks.tour import Tour
from benchmarks.trialbook import ADMIN_TOKEN
from benchmarks.web import Client

_REPEATS = 5
# These only refuse, or need an identity provider.
_UNTIMED = {"/console/{rest}", "/console/sign-in/company", "/console/sign-in/callback"}


class PageTime(NamedTuple):
    first: float
    later: float
    reads: float
    """The seconds of the API's reads that give the same, one after another, or 0 for none."""


async def time_pages(tour: Tour) -> dict[str, PageTime]:
    """After its first showing, a page takes turns with its reads, and each time is a median."""
    routes = iter_route_contexts(router.routes)
    paths = {route.path_format for route in routes if route.methods == {"GET"}}
    untimed = paths - _UNTIMED - {page.partition("?")[0] for page in READS}
    verify("pages that are not timed", untimed, set())
    url, times = tour.trialbook.server.url, {}
    async with Client(url, {"Cookie": await session_cookie(url)}) as browser:
        for page, reads in READS.items():
            path, shown, read = page.format(**tour.names), [], []
            for _ in range(1 + _REPEATS):
                shown.append((await timed(browser.download(path)))[0])
                read.append(await _read(tour, reads.format(**tour.names)))
            later = statistics.median(shown[1:]), statistics.median(read[1:])
            times[page.partition("?")[0]] = PageTime(shown[0], *later)
    return times


async def _read(tour: Tour, reads: str) -> float:
    calls = (read.partition("?") for read in reads.split())
    return sum([await tour.time_read(name, parse_qsl(query)) for name, _, query in calls])


async def session_cookie(url: str) -> str:
    # aiohttp keeps no cookie of a bare IP address unless it is told to.
    async with aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        async with session.get("/console/sign-in") as form:
            csrf = re.findall(r'name="csrf" value="(\w+)"', await form.text())[0]
        async with session.post("/console/sign-in", data={"csrf": csrf, "token": ADMIN_TOKEN}):
            return "; ".join(f"{cookie.key}={cookie.value}" for cookie in session.cookie_jar)
