"""Which of a Project's tabs a page belongs under."""

import re

# A tab is known by the step of the path after the Project, or after /console for a page by id.
_STEPS = {
    "Cases": ("cases", "case-imports"),
    "Rubrics": ("rubrics", "policies", "approvals", "rubric-report"),
    "Versions": ("benchmarks",),
    "Coverage": ("coverage", "facets", "stories", "case-drafts", "reference-materials"),
    "Contributions": ("contributions",),
    "Harnesses": ("harnesses", "run-groups"),
    "Goals": ("goals",),
    "Settings": ("settings", "webhooks"),
}
_STEP = re.compile(r"/console/(?:projects/[^/]+/)?([^/]+)")


def section_of(path: str) -> str:
    # After /console, the same step leads to a Version's results.
    if re.fullmatch("/console/projects/[^/]+/versions", path):
        return "Versions"
    step = found[1] if (found := _STEP.match(path)) else ""
    return next((section for section, steps in _STEPS.items() if step in steps), "Results")
