"""Each page of the console, and the API's reads that give what it shows.

A page with no reads is a blank form, a redirect or a page of the API reference.
"""

_PROJECT, _VERSION = "/console/projects/{project}", "/console/versions/{version}"
_RUNS = "runs={baseline}&runs={run}"

READS: dict[str, str] = {
    "/": "",
    "/docs": "",
    "/docs/{topic}": "",
    "/docs/schemas/{name}": "",
    "/console": "list_projects",
    "/console/account": "get_me list_own_tokens",
    "/console/command-line": "",
    "/console/expert": "list_own_contributions",
    "/console/new-project": "",
    "/console/sign-in": "",
    "/console/admin": "list_users",
    "/console/admin/allowlist": "get_ip_allowlist",
    "/console/admin/audit": "list_audit_events",
    "/console/admin/groups": "list_groups",
    "/console/admin/groups/{group}": "list_group_users list_users",
    "/console/admin/jobs": "list_failed_jobs",
    "/console/admin/jobs/attempts": "list_job_attempts",
    "/console/admin/providers": "list_provider_states list_stopped_evaluations",
    "/console/admin/users/{user}": "get_user list_user_groups list_groups list_user_tokens",
    "/console/case-drafts/{drafting}": "get_case_drafting",
    "/console/case-drafts/{drafting}/drafts/{draft}": "get_case_drafting",
    "/console/contributions/{contribution}": "get_contribution",
    "/console/contributions/{contribution}/tasks/{task}": "get_expert_task",
    "/console/contributions/{contribution}/tasks/{task}/record": (
        "get_contribution get_expert_task_record get_expert_task"
    ),
    "/console/goals/{goal}": "get_goal",
    "/console/goals/{goal}/evolution": "get_goal get_goal_evolution",
    "/console/goals/{goal}/harnesses": "get_goal get_goal_harnesses",
    "/console/goals/{goal}/results": "get_goal get_goal_results",
    "/console/judge-comparisons/{judge_comparison}": "get_judge_comparison get_version",
    "/console/run-groups/{run_group}": "get_run_group get_version",
    "/console/runs/{run}": "",
    "/console/trials/{trial}": "",
    "/console/webhooks/{webhook}": "get_webhook list_deliveries",
    _PROJECT: "get_project list_benchmarks list_versions",
    f"{_PROJECT}/approvals": "list_proposals",
    f"{_PROJECT}/approvals/decided": "list_policies list_rubrics",
    f"{_PROJECT}/benchmarks/{{benchmark}}": (
        "get_benchmark get_next_version list_versions list_proposals list_artifacts"
    ),
    f"{_PROJECT}/benchmarks/{{benchmark}}/changes": "list_next_version_changes",
    f"{_PROJECT}/benchmarks/{{benchmark}}/versions/{{number}}": "",
    f"{_PROJECT}/case-drafts": "list_case_draftings",
    f"{_PROJECT}/case-drafts/new?topic=crates": "list_patterns list_case_draftings list_providers",
    f"{_PROJECT}/case-imports": "list_benchmarks",
    f"{_PROJECT}/cases": "list_cases count_cases list_versions",
    f"{_PROJECT}/cases/edit?key=k1": "get_case?key=k1 count_cases",
    f"{_PROJECT}/cases/new": "list_cases list_benchmarks count_cases",
    f"{_PROJECT}/cases/view?key=k1": "get_case?key=k1 list_case_history?key=k1 list_versions",
    f"{_PROJECT}/contributions": "list_contributions list_artifacts",
    f"{_PROJECT}/contributions/artifacts": "list_artifacts list_contributions",
    f"{_PROJECT}/contributions/new": (
        "list_versions get_manifest list_runs list_review_screens list_comparison_directions"
    ),
    f"{_PROJECT}/coverage": "list_benchmarks get_current_coverage get_coverage_grid",
    f"{_PROJECT}/coverage/cell?topic=crates": "list_benchmarks list_coverage_cases?topic=crates",
    f"{_PROJECT}/facets": "list_topics get_current_coverage",
    f"{_PROJECT}/facets/edit?kind=topic": "get_current_coverage",
    f"{_PROJECT}/facets/history?kind=topic_group&key=all": "list_topic_group_history?key=all",
    f"{_PROJECT}/goals": "list_goals",
    f"{_PROJECT}/harnesses": "list_harnesses",
    f"{_PROJECT}/harnesses/run-groups": "list_versions list_harnesses list_run_groups",
    f"{_PROJECT}/harnesses/saved/{{key}}": "get_harness list_harness_history diff_harnesses",
    f"{_PROJECT}/new-benchmark": "get_project list_benchmarks",
    f"{_PROJECT}/policies": "list_policies list_proposals",
    f"{_PROJECT}/policies/edit?key=p": "get_policy?key=p preview_scope count_cases",
    f"{_PROJECT}/policies/new": "preview_scope count_cases",
    f"{_PROJECT}/policies/view?key=p": (
        "get_policy?key=p list_policy_history?key=p search_rubrics preview_scope"
    ),
    f"{_PROJECT}/reference-materials": "list_reference_materials list_reference_citations",
    f"{_PROJECT}/reference-materials/blocks/{{block}}": "",
    f"{_PROJECT}/reference-materials/blocks/{{block}}/cite": "get_reference_block list_rubrics",
    f"{_PROJECT}/reference-materials/{{material}}": (
        "get_reference_material?key={material} list_reference_material_history?key={material} "
        "list_reference_blocks list_reference_citations"
    ),
    f"{_PROJECT}/rubric-report": "list_versions report_rubrics",
    f"{_PROJECT}/rubrics": "search_rubrics list_proposals",
    f"{_PROJECT}/rubrics/blocks?q={{q}}": "search_references",
    f"{_PROJECT}/rubrics/edit?key=confirms": (
        "get_rubric?key=confirms list_policies preview_scope count_cases list_runs"
    ),
    f"{_PROJECT}/rubrics/new": "list_policies preview_scope count_cases list_runs",
    f"{_PROJECT}/rubrics/scope": "preview_scope",
    f"{_PROJECT}/rubrics/view?key=confirms": (
        "get_rubric?key=confirms get_policy?key=p list_rubric_history?key=confirms preview_scope"
    ),
    f"{_PROJECT}/settings": "get_project",
    f"{_PROJECT}/settings/access?who={{user}}": "list_users explain_access?user={user}",
    f"{_PROJECT}/settings/audit": "list_project_audit_events",
    f"{_PROJECT}/settings/budget": "get_budget",
    f"{_PROJECT}/settings/context": "get_brief list_brief_history",
    f"{_PROJECT}/settings/input-schema": "list_input_schemas",
    f"{_PROJECT}/settings/members": "list_members list_users list_groups",
    f"{_PROJECT}/settings/memo": "get_memo",
    f"{_PROJECT}/settings/tokens": "list_project_tokens",
    f"{_PROJECT}/settings/webhooks": "list_webhooks",
    f"{_PROJECT}/stories": "list_benchmarks list_coverage_stories get_current_coverage",
    f"{_PROJECT}/stories/edit": "list_benchmarks get_current_coverage",
    f"{_PROJECT}/stories/history?benchmark={{benchmark}}&key={{story}}": (
        "list_coverage_story_history?key={story}"
    ),
    f"{_PROJECT}/versions": "",
    _VERSION: "get_dashboard get_score_history list_audits",
    f"{_VERSION}/agent-task": (
        "compose_agent_task list_versions list_version_policies list_version_rubrics list_runs"
    ),
    f"{_VERSION}/agreement": "list_runs get_agreement list_disagreements",
    f"{_VERSION}/agreement/judges": "list_judge_comparisons list_version_rubrics list_providers",
    f"{_VERSION}/arena?{_RUNS}": f"get_arena?{_RUNS} list_runs",
    f"{_VERSION}/audits": "list_runs list_audits get_audit",
    f"{_VERSION}/audits/{{audit_id}}": "get_audit get_contribution",
    f"{_VERSION}/cases/{{case}}?{_RUNS}": f"get_case_view?{_RUNS} get_matrix?{_RUNS}",
    f"{_VERSION}/changes": "diff_versions plan_reevaluations list_versions",
    f"{_VERSION}/changes/all": "list_version_changes",
    f"{_VERSION}/comparison?{_RUNS}": "get_comparison list_runs",
    f"{_VERSION}/import": "list_runs",
    f"{_VERSION}/import/standing?candidate=old": "preview_run?candidate=old list_runs",
    f"{_VERSION}/matrix?{_RUNS}": f"get_matrix?{_RUNS} list_runs",
    f"{_VERSION}/runs": "list_runs list_audits",
    f"{_VERSION}/runs/{{run}}/classification": "get_run list_classifications",
    f"{_VERSION}/scores": "get_dashboard list_distributions list_runs",
    f"{_VERSION}/scores/{{run}}": "get_run list_distributions",
}
"""The reads are operations' names, each with any parameters that it needs."""
