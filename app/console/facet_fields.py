"""The facet picker of templates/facets.html: the values that it offers, and what it sends."""

from typing import Any, NamedTuple

from app.console.inputs import Fields, lines_in
from app.domain.benchmarks.case_search import CaseSearch, by_dimension
from app.domain.benchmarks.facets import Facets
from app.domain.errors import Invalid
from app.services.benchmarks.case_search import count_cases
from app.services.coverage.ontology import current_ontology
from app.services.runtime import Tx


class KnownFacets(NamedTuple):
    topics: list[str]
    scenarios: list[str]
    dimensions: dict[str, list[str]]


async def known_facets(tx: Tx, project: str) -> KnownFacets:
    """List the values that the Project has declared, and those that its Cases have."""
    used = await count_cases(tx, project, CaseSearch(retired=False))
    ontology = await current_ontology(tx, project)
    declared = {d.key: [value.value for value in d.values] for d in ontology.dimensions}
    return KnownFacets(
        sorted({*used.topics, *(topic.key for topic in ontology.topics)}),
        sorted({*used.scenarios, *(scenario.key for scenario in ontology.scenarios)}),
        {
            name: sorted({*used.dimensions.get(name, ()), *declared.get(name, ())})
            for name in sorted({*used.dimensions, *declared})
        },
    )


def picked_facets(fields: Fields, shown: Facets) -> dict[str, Any]:
    """Return the `topics`, `scenarios` and `dimensions` that the picker holds, yet to be validated.

    `shown` filled the picker. Each field that was left alone stays exactly as it is there.
    """

    def picked(name: str) -> list[str]:
        typed = lines_in(str(fields.get(f"more_{name}", "")))
        return [*dict.fromkeys([*fields.getlist(name), *typed])]

    def unless_same(values: list[str], before: list[str]) -> list[str]:
        return before if set(values) == set(before) else [*dict.fromkeys(values)]

    chosen = dimensions_in(picked("dimensions"), "dimensions")
    dimensions = {
        name: unless_same(chosen.get(name, []), shown.dimensions.get(name, []))
        for name in shown.dimensions | chosen
        if name in chosen or not shown.dimensions[name]
    }
    return {
        "dimensions": dimensions,
        "topics": unless_same(picked("topics"), shown.topics),
        "scenarios": unless_same(picked("scenarios"), shown.scenarios),
    }


def dimensions_in(written: list[str], field: str) -> dict[str, list[str]]:
    spelled = [with_equals_sign(each) for each in written]
    for each in spelled:
        if not all(part.strip() for part in each.partition("=")):
            message = f"Write the Dimension and its value, as in language=de, and not {each!r}."
            raise Invalid.at(field, "invalid_dimension", message)
    return by_dimension(spelled)


def with_equals_sign(written: str) -> str:
    """A page takes `language: de` for `language=de`."""
    return written if "=" in written else written.replace(":", "=", 1)
