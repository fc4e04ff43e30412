"""The console without a browser."""

import re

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
