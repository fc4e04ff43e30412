"""Every page takes the role that it should, whatever its services check."""

from collections import defaultdict

import pytest

from app.console.deps import PublicAccess
from app.domain.access.actors import ROLES
from tests.support.api import Project
from tests.support.console import Visitor, pages
from tests.support.everything import contribution, one_of_everything

# A page that is not listed must be a GET that takes a viewer.
PAGES_BY_ROLE = {
    "public": """open_console show_sign_in sign_in sign_out welcome_expert open_link
        list_operations show_operations show_schema""",
    "any": "list_projects show_contribution show_task work_on_task refuse_unknown_page",
    "submitter": """show_import show_standing preview_import confirm_import launch_run_group
        complete_without_the_rest retry_evaluation cancel_evaluation cancel_run_group
        resume_run_group reevaluate_runs""",
    "editor": """draw_sample
        prepare_judge_comparison start_judge_comparison cancel_judge_comparison
        retry_judge_comparison
        send_goal_message resume_goal conclude_goal stop_goal change_activation
        freeze_changes""",
    "manager": """ask_for_audit_review
        decide_proposal correct_judgment show_request_form ask_for_contribution
        reissue_link revoke_link cancel_contribution reconcile_artifact""",
}
RULES_BY_ROLE = {
    "editor": "show_rule_form send_rule_form show_scope show_blocks bring_rule_back",
    "manager": "retire_rule",
}
SETTINGS_BY_ROLE = {
    "public": "begin_company_sign_in finish_company_sign_in",
    "any": "show_account issue_own_token revoke_own_token show_login_request confirm_login",
    "editor": "save_brief retire_brief save_input_schema retire_input_schema",
    "manager": """describe_project archive_project save_budget show_memo save_memo set_member
        remove_member list_project_tokens issue_project_token revoke_project_token
        show_project_audit""",
    "admin": """list_users create_user show_user describe_user change_standing issue_user_token
        revoke_user_token list_groups create_group show_group delete_group change_group_users
        show_allowlist save_allowlist show_providers list_failed_jobs list_job_attempts
        show_instance_audit unlink_user""",
}
EXPECTED = {
    name: role
    for role, names in [*PAGES_BY_ROLE.items(), *RULES_BY_ROLE.items(), *SETTINGS_BY_ROLE.items()]
    for name in names.split()
}
WEBHOOK_PAGES = """list_webhooks create_webhook show_webhook save_webhook switch_webhook
    rotate_webhook_secret send_test_event redeliver_event remove_webhook"""
EXPECTED |= dict.fromkeys(WEBHOOK_PAGES.split(), "manager")
COVERAGE_EDITING = """show_facet_form save_facet retire_facet declare_used_values show_story_form
    save_story retire_story show_drafting_form start_drafting adopt_drafts discard_drafts
    show_draft_form adopt_edited_draft upload_reference_material retire_material
    choose_citing_rubric"""
EXPECTED |= dict.fromkeys(COVERAGE_EDITING.split(), "editor")
EXPECTED |= dict.fromkeys(["show_project_form", "start_project"], "admin")
CASE_PAGES = """show_benchmark_form start_benchmark label_cases show_new_case show_case_form
    save_case attach_image retire_case bring_case_back show_case_import preview_case_import
    confirm_case_import"""
EXPECTED |= dict.fromkeys(CASE_PAGES.split(), "editor")


@pytest.fixture(scope="module")
def owned(server):
    return one_of_everything(server.admin)


def send(visitor, page, values):
    """A POST has no CSRF token, which is checked after the role, so that nothing is changed."""
    path = page.path_format.format_map(defaultdict(lambda: "absent", values))
    return visitor.http.request("GET" if page.is_get else "POST", path, follow_redirects=False)


def test_every_page_states_its_role():
    assert {page.name for page in pages()} >= EXPECTED.keys()
    for page in pages():
        stated = "public" if isinstance(page.access, PublicAccess) else page.access.role
        assert stated == EXPECTED.get(page.name, page.is_get and "viewer"), page.path


@pytest.mark.parametrize("role", ROLES)
def test_every_page_refuses_a_lesser_role_and_no_other(server, owned, role):
    project, values = owned
    visitor = Visitor(server.url, project.client(role).token)
    for page in pages():
        if page.access.role in ROLES:
            is_lesser = ROLES.index(role) < ROLES.index(page.access.role)
            answer = send(visitor, page, values)
            assert answer.status_code < 500, page.path
            assert ("insufficient_role" in answer.text) == is_lesser, page.path
        elif page.access.role == "admin":
            assert "admin_required" in send(visitor, page, values).text, page.path


@pytest.mark.parametrize("who", ["outsider", "recipient of another Contribution"])
def test_every_page_of_a_project_is_absent_for_a_stranger(server, owned, project, who):
    token = project.client("manager").token
    if who != "outsider":
        token = contribution(owned[0])["invitation"]["token"]
    visitor = Visitor(server.url, token)
    for page in pages():
        if page.param_convertors.keys() & owned[1]:
            assert send(visitor, page, owned[1]).status_code == 404, page.path


def test_every_page_that_is_not_public_needs_a_session(server, owned):
    nobody = Visitor(server.url)
    for page in pages():
        if not isinstance(page.access, PublicAccess):
            answer = send(nobody, page, owned[1])
            if page.is_get:
                assert answer.headers["location"].startswith("/console/sign-in"), page.path
            else:
                assert answer.status_code == 401, page.path


def test_a_form_cannot_carry_a_role_into_another_project(server, api, owned):
    other, values = owned
    own = Project(api)
    api.post("/v1/users", {"key": own.key})
    api.post(f"{own.path}/members", {"user": own.key, "role": "manager"})
    api.post(f"{other.path}/members", {"user": own.key, "role": "viewer"})
    token = api.post(f"/v1/users/{own.key}/tokens", {"name": "browser"})["token"]
    forms = {
        "harnesses/run-groups": {"version_id": values["version"], "harnesses": "app@1"},
        "contributions/artifacts": {"reject": "a", "a.contribution": values["contribution"]},
    }
    for path, form in forms.items():
        answer = Visitor(server.url, token).post(f"/console/projects/{own.key}/{path}", **form)
        assert (answer.status_code, "insufficient_role" in answer.text) == (403, True), path
