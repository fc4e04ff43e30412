"""A Project that gives every page of the console something awkward to show."""

import json

from tests.support.api import SAYS_YES, case, results
from tests.support.everything import MODEL, one_of_everything
from tests.support.experts import Contribution
from tests.support.processes import eventually

LONG = "Donaudampfschifffahrtsgesellschaftskapitaenswitwenrentenversicherung"
AWKWARD = f"<img src=x onerror=alert(1)> 返品 مرحبا {LONG}"
_LABELS = ["refund", "返品", AWKWARD]
_TOPICS = ["returns", LONG]
_LANGUAGES = ["de", "日本語", AWKWARD]


def full_project(api, provider):
    project, values = one_of_everything(api)
    api.patch(project.path, {"name": AWKWARD, "description": AWKWARD})
    _declare_facets(project)
    _run_candidates(project, provider)
    _draft_cases(project, provider)
    _add_people(project)
    api.put(f"{project.path}/brief", {"text": AWKWARD})
    api.put(f"{project.path}/memo", {"text": AWKWARD})
    api.put(f"{project.path}/budget", {"calls": 10_000})
    project.client("editor").post(
        f"{project.path}/policies", {"policies": [{"key": LONG, "statement": AWKWARD}]}
    )
    api.get(f"/v1/goals/{values['goal']}", wait=60)
    return project


def _declare_facets(project):
    values = [{"value": value, "description": AWKWARD} for value in _LANGUAGES]
    project.publish("dimensions", [{"key": "language", "values": values}])
    project.publish("topics", [{"key": key, "description": AWKWARD} for key in _TOPICS])
    project.publish("topic_groups", [{"key": "after-sales", "topics": _TOPICS}])
    grid = {"key": LONG, "for_each": ["dimension:language", "topic"], "min_cases": 4}
    stories = {"coverage_stories": [{"key": "launch", "requirements": [grid]}]}
    for benchmark in ("main", "judged"):
        project.api.post(f"{project.path}/benchmarks/{benchmark}/coverage-stories", stories)


def _cite_material(project):
    file = (f"{LONG}.md", f"# {AWKWARD}\n\nFor 30 days. {AWKWARD}".encode())
    project.api.post(f"{project.path}/reference-materials", files={"file": file})
    return project.api.get(f"{project.path}/reference-blocks", material=LONG)["items"][0]["id"]


def _run_candidates(project, provider):
    cases = [
        case(
            f"c{n:03}",
            content={"input": AWKWARD},
            reference=_LABELS[n % 3],
            facets={"topics": [_TOPICS[n % 2]], "dimensions": {"language": [_LANGUAGES[n % 3]]}},
        )
        for n in range(20)
    ]
    rubrics = [
        SAYS_YES,
        {"key": "intent", "check": {"type": "label"}},
        {"key": LONG, "check": {"type": "edit_similarity"}},
        {"key": "kind", "criterion": AWKWARD, "cites": [_cite_material(project)]},
    ]
    version = project.version(cases, rubrics, judge=provider.model().settings(), note=AWKWARD)
    for step, name in enumerate(["baseline", LONG[::-1]], 1):
        answers = results([*(_LABELS[n * step % 3] for n in range(19)), OSError(AWKWARD)])
        measured = [answer | {"latency_ms": 400 * step, "cost": step / 500} for answer in answers]
        run = version.run([], name=name, results=measured)
    project.api.post(f"/v1/trials/{run['trials'][0]['id']}/audits", {"size": 5})
    tasks = [{"type": "case_review", "run": run["id"]}, {"type": "chat"}]
    asked = Contribution(project, tasks, ["c000"], title=AWKWARD, interviewer=MODEL)
    criteria = {rubric["key"]: "met" for rubric in rubrics}
    asked.answer(1, case="c000", criteria=criteria, comment=AWKWARD)
    asked.finish(1)
    asked.propose(2, "policy", AWKWARD)


def _draft_cases(project, provider):
    drafter = provider.model(lambda call: json.dumps({"input": AWKWARD, "reference": AWKWARD}))
    gap = {"topics": [LONG], "dimensions": {"language": [AWKWARD]}}
    request = {"gap": gap, "pattern": "plain", "count": 1, "drafter": drafter.settings()}
    drafting = project.api.post(f"{project.path}/case-draftings", request)
    eventually(lambda: project.api.get(f"/v1/case-draftings/{drafting['id']}")["outcome"])


def _add_people(project):
    api, key = project.api, project.key
    api.post("/v1/users", {"key": key, "name": AWKWARD})
    api.post("/v1/groups", {"key": key})
    api.put(f"/v1/groups/{key}/users/{key}", None)
    api.post(f"{project.path}/members", {"user": key, "role": "editor"})
    api.post(f"{project.path}/members", {"group": key, "role": "viewer"})
    api.post(f"{project.path}/tokens", {"name": LONG[:60], "role": "submitter"})
