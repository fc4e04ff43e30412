"""The console without a browser."""

import re
from html.parser import HTMLParser

import httpx
from fastapi.routing import iter_route_contexts

from app.console.router import router


def pages():
    """The route of every page. The static files have none."""
    return [one.original_route for one in iter_route_contexts(router.routes) if one.methods]


class Visitor:
    """Keeps cookies, follows redirects, and sends forms with their CSRF token."""

    def __init__(self, url, token=None):
        self.http = httpx.Client(base_url=url, timeout=90, verify=False, follow_redirects=True)
        if token:
            assert self.post("/console/sign-in", token=token).history

    def get(self, path, **params):
        return self.http.get(path, params=params or None)

    def html(self, path, **params):
        response = self.get(path, **params)
        assert response.status_code == 200, f"{response.status_code} {response.text[-2000:]}"
        return response.text

    def guard(self):
        """The hidden fields of a form that has just been shown."""
        page = self.html("/console/sign-in")
        return dict(re.findall(r'name="(csrf|form_key)" value="([^"]+)"', page))

    def post(self, path, files=None, **fields):
        return self.http.post(path, data=self.guard() | fields, files=files)


class _Form(HTMLParser):
    def __init__(self, action):
        super().__init__()
        self.action, self.fields, self.inside, self.open, self.hidden = action, {}, False, None, 0

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.hidden += tag in ("template", "noscript")
        if tag == "form":
            self.inside = given.get("action") == self.action
        if not self.inside or self.hidden:
            return
        if tag in ("textarea", "select"):
            self.open = (tag, self.fields.setdefault(given["name"], []))
            self.open[1].append("" if tag == "textarea" else None)
        elif tag == "option" and self.open and (self.open[1][-1] is None or "selected" in given):
            self.open[1][-1] = given["value"]
        elif tag == "input" and (
            given.get("type") not in ("checkbox", "radio") or "checked" in given
        ):
            value = given.get("value", "")
            # A one-line input drops line breaks.
            value = value if "type" in given else re.sub("[\r\n]", "", value)
            self.fields.setdefault(given.get("name"), []).append(value)

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.open[1][-1] = re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        self.hidden -= tag in ("template", "noscript")
        self.inside &= tag != "form"
        if self.open and self.open[0] == tag:
            self.open = None


def form_in(html, action):
    """What a browser would send of the form with this action, if nothing were touched."""
    (form := _Form(action)).feed(html)
    return form.fields
