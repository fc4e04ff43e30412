"""Turning a template and its values into a page."""

import hashlib
import secrets
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from markupsafe import Markup

from app.console import coverage_wording, rule_wording
from app.console.case_fields import ROLES
from app.console.editing import seen_as
from app.console.excerpts import is_short, messages_in, part_of, turns_of
from app.console.pictures import Pictures, is_illustrated, is_plain_text, plain_turns
from app.console.plots import Axis, heat
from app.console.refusals import faults_of, pieces_of, whereabouts
from app.console.sections import section_of
from app.console.text_edits import digest_of_text
from app.console.wording import FILTERS

if TYPE_CHECKING:
    from jinja2 import Environment
    from jinja2.runtime import Macro

STATIC = Path(__file__).with_name("static")


class Screen(Response):
    """A page that `PageRoute` renders once its transaction has ended."""

    def __init__(self, template: str, /, http_status: int = 200, **values: Any) -> None:
        super().__init__(status_code=http_status)
        self.template, self.values = template, values


def see_other(path: str) -> Response:
    return Response(status_code=303, headers={"location": path})


def url(path: str, /, **query: Any) -> str:
    """Add a query to a path. A list is repeated, and None is left out."""
    given = urlencode({name: v for name, v in query.items() if v not in (None, "")}, doseq=True)
    return f"{path}?{given}" if given else path


def _here(request: Request, /, **changes: Any) -> str:
    """Link to this page with its query changed, from the start unless a cursor is given."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    return url(quote(request.scope["path"]), **query | {"cursor": None} | changes)


@cache
def _static(name: str) -> str:
    return (
        f"/console/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"
    )


def _for_each(macro: "Macro") -> Callable[[Iterable[Any]], Markup]:
    """Render items with a macro that takes their fields by name, and cache its output."""
    fields, remembered = attrgetter(*macro.arguments), lru_cache(2048)(macro)
    return lambda items: Markup("".join([remembered(*fields(item)) for item in items]))


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in (*FILTERS, heat)})
    environment.globals.update(axis_over=Axis.over, for_each=_for_each, turns_of=turns_of)
    environment.globals.update(digest_of_text=digest_of_text)
    environment.globals.update(rule_wording=rule_wording)
    environment.globals.update(url=url, static=_static, new_form_key=secrets.token_urlsafe)
    environment.globals.update(faults_of=faults_of, pieces_of=pieces_of, whereabouts=whereabouts)
    environment.globals.update(
        is_illustrated=is_illustrated, seen_as=seen_as, section_of=section_of
    )
    environment.filters.update({each.__name__: each for each in coverage_wording.FILTERS})
    environment.globals.update(messages_in=messages_in, plain_turns=plain_turns, ROLES=ROLES)
    environment.tests.update(plain_text=is_plain_text, short=is_short)
    return environment


def render(screen: Screen, request: Request, frame: dict[str, Any]) -> Response:
    values = frame | screen.values
    values.update(request=request, here=partial(_here, request), illustrated=Pictures().of)
    values["part_of"] = partial(part_of, request.query_params.get("part", ""))
    if values["version"]:
        values["project_key"] = values["version"].project
    environment = _environment()
    values["ui"] = environment.get_template("ui.html").make_module(values)
    html = environment.get_template(screen.template).render(values)
    # A browser would drop U+0000 without a sign.
    body = html.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace")
    return Response(body, screen.status_code, media_type="text/html")
