"""The form of a Policy or a Rubric: the entries that show one, and what a sent form describes."""

from typing import Any, get_args

from pydantic_core import from_json, to_json

from app.api.json_bodies import parse_model
from app.console import form_controls
from app.console.check_form import MODELS, check_entries, faults_at_fields, no_match, read_check
from app.console.facet_fields import dimensions_in
from app.console.form_controls import Control, Document
from app.console.inputs import Fields, lines_in
from app.domain.assets import C, Kind
from app.domain.benchmarks.facets import FacetKind, dimension_value
from app.domain.benchmarks.standards import POLICIES, Rubric
from app.domain.checks.models import list_fault
from app.domain.errors import Invalid
from app.domain.limits import Limits
from app.services.runtime import Runtime

# This names each field of a scope, with the kind of facet that it lists.
FACET_FIELDS: dict[str, FacetKind] = {f"{kind}s": kind for kind in get_args(FacetKind)}

_POLICY = {"key": Control("name"), "statement": Control("prose")}
_RUBRIC = {
    "key": Control("name"),
    "policy": Control("name"),
    "criterion": Control("prose"),
    "points": Control("number"),
    "gate": Control("tick"),
    "uses_trajectory": Control("tick"),
    "cites": Control("ticks"),
    "uses_context": Control("tick"),
    "uses_reference": Control("choice", {"true": True, "false": False}),
    "scale": Control("texts"),
    "pass_at": Control("number"),
}


def document_of(kind: Kind[Any, Any], revision: Any) -> Document:
    return dict(from_json(kind.content.of(revision).stored())) if revision else {}


def entries_of(kind: Kind[Any, Any], rule: Document) -> list[tuple[str, str]]:
    entries = form_controls.written(_POLICY if kind is POLICIES else _RUBRIC, rule)
    entries += check_entries(rule.get("check"))
    if "scale" in rule:
        entries.append(("scaled", "true"))
    scope = rule.get("applies_to", {})
    entries += [(name, value) for name in FACET_FIELDS for value in _listed(scope, name)]
    if "cases" in scope:
        entries += [("named", "true"), ("cases", "\n".join(scope["cases"]))]
    return entries


async def read_rule(runtime: Runtime, kind: Kind[C, Any], fields: Fields, before: Document) -> C:
    """Validate the form as the API would. `before` is the revision that filled it, if any."""
    limits = runtime.settings.limits
    if kind is POLICIES:
        rule = form_controls.read(_POLICY, fields, before, limits)
    else:
        rule = _read_rubric(fields, before, limits)
    if (scope := read_scope(fields, before.get("applies_to"))) is not None:
        rule["applies_to"] = scope
    with faults_at_fields():
        content = await parse_model(runtime, to_json(rule), kind.content, slow=True)
    # No Version could be frozen with it, and here it is easy to mend.
    if isinstance(content, Rubric) and content.check and list_fault(content.check):
        raise no_match()
    return content


def _read_rubric(fields: Fields, before: Document, limits: Limits) -> Document:
    rubric = form_controls.read(_RUBRIC, fields, before, limits)
    check = read_check(fields, before.get("check"), limits)
    is_scaled = not check and "scaled" in fields
    # The form hides these where they do not apply, and a browser sends them all the same.
    if not is_scaled:
        rubric.pop("scale", None)
    if not (is_scaled or (check and MODELS[check["type"]].graded)):
        rubric.pop("pass_at", None)
    if is_scaled and len(rubric.get("scale", ())) < 2:
        raise Invalid.at("scale", "too_short", "Describe at least two levels.")
    if not (check or "criterion" in rubric):
        raise Invalid.at("criterion", "missing", "Say what the AI judge is to look for.")
    return rubric | ({"check": check} if check else {})


def read_scope(fields: Fields, before: Document | None = None) -> Document | None:
    """Return the `applies_to` that is ticked and typed. What is unchanged keeps its order."""
    scope = dict(before or {})
    for name in FACET_FIELDS:
        values = [*fields.getlist(name), *lines_in(fields.get(f"more_{name}", ""))]
        if set(values) != set(_listed(scope, name)):
            values = [*dict.fromkeys(values)]
            scope[name] = (
                dimensions_in(values, "more_dimensions") if name == "dimensions" else values
            )
    scope.pop("cases", None)
    if "named" in fields:
        scope["cases"] = lines_in(fields.get("cases", ""))
    if scope == before:
        return before
    return {name: values for name, values in scope.items() if values or name == "cases"} or None


def _listed(scope: Document, name: str) -> list[str]:
    if name != "dimensions":
        return list(scope.get(name, ()))
    return [dimension_value(d, v) for d, values in scope.get(name, {}).items() for v in values]
