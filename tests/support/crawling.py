"""Finding the console's pages as a reader does, by following links."""

from collections import Counter, deque
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit

from tests.support.console import pages

# How many addresses are tried of one route, and of those whose parameters also have the same names.
_PER_ROUTE, _ALIKE = 6, 3


@dataclass
class Page:
    address: str
    source: str
    """The page that linked to it."""
    status: int
    route: str
    html: str
    links: list = field(default_factory=list)
    posts: list = field(default_factory=list)
    """Where its buttons post to."""


def _submits(button):
    return button.get("type") != "button" and "hidden" not in button


class _Targets(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.page, self.form = page, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.form = given
        elif tag == "button" and self.form is not None and _submits(given):
            method = given.get("formmethod", self.form.get("method"))
            targets = self.page.posts if method == "post" else self.page.links
            self.add(targets, given.get("formaction", self.form.get("action", "")))
        elif tag == "a" and "href" in given:
            self.add(self.page.links, given["href"])

    def handle_endtag(self, tag):
        if tag == "form":
            self.form = None

    def add(self, targets, target):
        targets.append(urldefrag(urljoin(self.page.address, target)).url)


class Routes:
    def __init__(self):
        self.all = pages()

    def of(self, address, method="GET"):
        """The route that serves an address, or None for one outside the console."""
        path = unquote(urlsplit(address).path)
        served = (r for r in self.all if method in r.methods and r.path_regex.match(path))
        return next(served, None) if address.startswith("/") else None


def crawl(visitor, *starts, avoid=()):
    """Every page that links lead to. Those of the routes named in `avoid` are left out."""
    routes, waiting = Routes(), deque((start, "") for start in starts)
    seen, tried, found = set(), Counter(), []
    while waiting:
        address, source = waiting.popleft()
        if address in seen:
            continue
        seen.add(address)
        if (route := routes.of(address)) is None or route.name in avoid:
            continue
        kind = route.name, frozenset(name for name, _ in parse_qsl(urlsplit(address).query))
        if tried[route.name] == _PER_ROUTE or tried[kind] == _ALIKE:
            continue
        tried.update([route.name, kind])
        answer = visitor.http.get(address, follow_redirects=False)
        page = Page(address, source, answer.status_code, route.name, answer.text)
        if answer.is_redirect:
            page.links.append(answer.headers["location"])
        _Targets(page).feed(page.html)
        waiting.extend((link, address) for link in page.links)
        found.append(page)
    return found


def fullest_of_each_kind(found):
    shown = sorted((page for page in found if page.html), key=lambda page: len(page.html))
    return list({page.route: page for page in shown}.values())
