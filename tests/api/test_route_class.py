"""What the route class asks of a route, and what it has stored for replay."""

import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts

from app.api.deps import require
from app.api.route import Route
from app.api.router import router
from tests.support.api import new_key

PROJECT = "/v1/projects/released-keys"
UPLOAD = {"file": ("cases.csv", b"id,input,a,b\nc1,Why?,1,2\n")}

# Each digest is the one that the released Trialbook stores for the request.
RELEASED_REQUESTS = [
    (
        "/cases",
        {"json": {"cases": [{"key": "c", "content": {"input": "é"}}]}},
        "fe5e6741da012a9ed76c7a32ab2b073f3926a5098e69050025c991e0cd09418f",
    ),
    ("/cases/c/retire", {}, "a379d99062b6b97d56f4b471acf8624162e7af96199ceb26c50ff68098c28b74"),
    (
        "/case-imports",
        {"files": UPLOAD},
        "9e26458ef266d3376c3f008efec0521c13b6ece447ac46969cd9a5b1f7cd425e",
    ),
    (
        "/case-imports",
        {"files": UPLOAD, "data": {"ignore_columns": ["a", "b"]}},
        "fa769ef2170309182e4dc100d7d4eccb83d9400ab3e30cd2c07b536349e254a5",
    ),
]

# A stored digest covers the name of the body's parameter.
BODY_NAMES = {
    "batch": (
        "import_labels publish_cases publish_coverage_stories publish_input_schemas add_results"
    ),
    "new": (
        "create_benchmark create_snapshot create_contribution reissue_invitation "
        "start_case_drafting create_goal reevaluate_run launch_run_group create_project "
        "issue_project_token create_run add_trial issue_own_token create_user issue_user_token "
        "create_group create_version"
    ),
    "why": "retire_case retire_coverage_story publish_harness_draft",
    "adoption": "adopt_case_drafts",
    "discarding": "discard_case_drafts",
    "answer": "answer_expert_task",
    "message": "send_expert_message send_goal_message",
    "proposal": "propose_artifact",
    "confirmation": "confirm_artifact",
    "reconciliation": "reconcile_artifact",
    "form": "import_results import_cases upload_reference_material",
    "correction": "correct_judgment",
    "completion": "complete_trial",
    "membership": "set_member",
}


@pytest.mark.parametrize("roles", [[], ["viewer", "manager"]])
def test_a_route_must_state_exactly_one_role(roles):
    async def endpoint(): ...

    declare = APIRouter(route_class=Route).get("/", dependencies=[require(r) for r in roles])
    with pytest.raises(TypeError, match="exactly one"):
        declare(endpoint)


def test_a_route_cannot_take_a_body_that_the_class_would_not_read():
    async def endpoint(keys: list[str]): ...

    declare = APIRouter(route_class=Route).post("/", dependencies=[require("any")])
    with pytest.raises(TypeError, match="unread"):
        declare(endpoint)


def test_a_key_that_the_release_stored_is_replayed(api, server):
    api.post("/v1/projects", {"key": "released-keys"})
    store = "INSERT INTO idempotency_keys (project, key, digest, answer) VALUES ($1, $2, $3, $4)"
    for path, request, digest in RELEASED_REQUESTS:
        server.sql(store, "released-keys", key := new_key(), digest, b'"first"')
        answer = api.http.post(PROJECT + path, headers={"Idempotency-Key": key}, **request)
        assert (answer.json(), answer.headers["Idempotent-Replayed"]) == ("first", "true"), path


def test_the_names_in_stored_digests_stay():
    routes = {
        context.name: context.original_route for context in iter_route_contexts(router.routes)
    }
    for name, operations in BODY_NAMES.items():
        for operation in operations.split():
            route = routes[operation]
            assert (route.json or route.form).name == name, operation
