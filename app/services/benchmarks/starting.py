"""Starting a Benchmark without files: from a template, or from Cases that follow."""

import asyncio
from typing import Any, Literal, NamedTuple

from app.bundled import bundled
from app.domain.access.projects import ArchiveQuery, Benchmark, NewBenchmark
from app.domain.assets import Publishing
from app.domain.benchmarks.case_imports import ParsedCases
from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.next_versions import KINDS, SELECTED, Part, Selection
from app.domain.benchmarks.standards import POLICIES, RUBRICS, Policy, Rubric
from app.domain.benchmarks.versions import NewVersion
from app.domain.errors import Invalid
from app.domain.files.cases import CaseColumns
from app.domain.limits import Limits
from app.domain.runs.imports import Upload
from app.services.access.projects import create_benchmark
from app.services.assets import publish
from app.services.benchmarks.cases import publish_cases
from app.services.benchmarks.freezing import create_version
from app.services.benchmarks.next_versions import first_selection, newest_pair_index
from app.services.benchmarks.standards import publish_rubrics
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import benchmarks, selections

# Each is a folder of examples whose Rubrics need neither a model nor the sandbox.
Template = Literal["starter", "support-desk", "classifier", "rag"]


class Contents(NamedTuple):
    cases: list[Case]
    policies: list[Policy]
    rubrics: list[Rubric]


async def start_apart(
    tx: Tx, project: str, new: NewBenchmark, parts: tuple[Part, ...]
) -> Benchmark:
    """Create a Benchmark that takes none of the others' items of these kinds, nor they its own."""
    await assets.lock(tx, project)
    others = (await benchmarks.page(tx, project, ArchiveQuery(limit=1000))).items
    benchmark = await create_benchmark(tx, project, new)
    for other in others:
        if await selections.get(tx, project, other.key) is None:
            # One that was made from a subset keeps to it.
            newest = await newest_pair_index(tx, project, other.key)
            held = newest and await first_selection(tx, project, other.key, newest, {})
            await selections.save(tx, project, other.key, held or Selection())
    if others:
        left_out = {
            part: {h.key: h.digest for h in await assets.in_force(tx, project, KINDS[part])}
            for part in parts
        }
        await selections.save(tx, project, new.key, Selection(left_out=left_out))
    return benchmark


async def start_from_template(tx: Tx, project: str, new: NewBenchmark, template: Template) -> None:
    """Freeze its first Version too, unless its Rubrics have to wait for a manager."""
    await start_apart(tx, project, new, SELECTED)
    cases, policies, rubrics = await asyncio.to_thread(_read, template)
    how = Publishing(note=f"From the template {template}.", benchmark=new.key)
    published = {
        CASES.noun: await publish_cases(tx, project, cases, how),
        POLICIES.noun: await publish(tx, project, POLICIES, policies, how),
        RUBRICS.noun: await publish_rubrics(tx, project, rubrics, how),
    }
    for noun, publication in published.items():
        for item in publication.items:
            if item["change"] == "updated":
                message = (
                    f"This template would replace the Project's {noun} {item['key']!r}. "
                    "Choose another template, or another Project."
                )
                raise Invalid.at("start", "key_in_use", message)
    if all(item["status"] == "approved" for each in published.values() for item in each.items):
        first = NewVersion(
            cases=[case.key for case in cases], rubrics=[r.key for r in rubrics], note=how.note
        )
        await create_version(tx, project, new.key, first)


def _read(template: Template) -> Contents:
    import yaml

    folder = bundled("examples") / template
    declared = yaml.safe_load((folder / "benchmark.yaml").read_bytes())
    given = declared["cases"]
    columns: dict[str, Any] = {"file": given} if isinstance(given, str) else given
    path = folder / columns.pop("file")
    with path.open("rb") as file:
        parsed = ParsedCases(Upload(file, path.name), CaseColumns(**columns), Limits(), False)
    return Contents(
        parsed.cases,
        [*map(Policy.model_validate, declared.get("policies", []))],
        [*map(Rubric.model_validate, declared["rubrics"])],
    )
