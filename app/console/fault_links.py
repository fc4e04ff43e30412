"""Where a reader goes from a judgment: to the candidate, the standard or the coverage."""

from urllib.parse import quote

from app.console.rendering import url
from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.facets import dimension_value
from app.domain.benchmarks.versions import Version
from app.domain.scores.columns import ColumnHead


def links_from(version: Version, case: Case, column: ColumnHead, trial_id: str) -> dict[str, str]:
    """Build the links that all of a result's judgments share. The page adds the Rubric's key."""
    root, facets = f"/console/projects/{version.project}", case.facets
    values = [dimension_value(name, v) for name, own in facets.dimensions.items() for v in own]
    kind = {"topic": facets.topics, "scenario": facets.scenarios, "dimension": values}
    axes = [axis for axis in ("topic", "scenario") if kind[axis]]
    axes += [f"dimension:{name}" for name, own in facets.dimensions.items() if own]
    grid = dict(zip(("rows", "columns"), axes, strict=False))
    # The candidate of a managed Run is named after its Harness.
    harness = f"{root}/harnesses/saved/{quote(column.candidate.name, safe='')}"
    return {
        "run": f"/console/runs/{column.run_id}",
        "harness": harness if column.source == "managed" else "",
        "task": url(f"/console/versions/{version.id}/agent-task", reference_run=column.run_id),
        "edit": url(f"{root}/rubrics/edit", trial=trial_id, case=case.key),
        "fix": url(f"{root}/cases/edit", key=case.key),
        "variation": url(f"{root}/cases/new", **{"from": case.key}),
        "like": url(f"{root}/coverage/cell", benchmark=version.benchmark, **kind),
        "gaps": url(f"{root}/coverage", benchmark=version.benchmark, **grid),
    }
