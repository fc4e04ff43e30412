"""OpenAPI links from each answer that holds an id to every operation that takes it.

Those that Schemathesis infers lead to an eighth of the operations.
"""

import re

_FIRST, _OWN = "/items/0/id", "/id"
_RECEIPT = {"run": "/run/id", "trial": "/trial/id"}
_IDS = {
    "list_projects": {},
    "create_group": {"group": "/key"},
    "create_version": {"version": _OWN, "snapshot": "/snapshot_id", "number": "/number"},
    "list_versions": {"version": _FIRST, "snapshot": "/items/0/snapshot_id"},
    "create_run": _RECEIPT,
    "add_trial": _RECEIPT,
    "list_runs": {"run": _FIRST, "trial": "/items/0/trials/0/id"},
    "launch_run_group": {"run_group": _OWN},
    "list_run_groups": {"run_group": _FIRST},
    "create_goal": {"goal": _OWN},
    "list_goals": {"goal": _FIRST},
    "create_contribution": {"contribution": _OWN},
    "list_contributions": {"contribution": _FIRST},
    "list_case_draftings": {"drafting": _FIRST},
    "create_webhook": {"webhook": _OWN},
    "list_webhooks": {"webhook": _FIRST},
    "send_test_event": {"webhook": "/webhook_id", "delivery_id": _OWN},
    "create_audit": {"audit": _OWN},
    "list_audits": {"audit": _FIRST},
    "start_judge_comparison": {"judge_comparison": _OWN},
    "list_judge_comparisons": {"judge_comparison": _FIRST},
    "list_members": {"member_id": _FIRST},
}


def add_links(contract, fixed):
    """`fixed` names the path parameters that need no link. `list_projects` leads to those alone."""
    operations = [
        (path, operation, set(re.findall(r"{(\w+)}", path)) - fixed)
        for path, methods in contract["paths"].items()
        for operation in methods.values()
    ]
    for source, operation, _ in operations:
        publishes = operation["operationId"].startswith("publish_")
        ids = {"key": "/items/0/key"} if publishes else _IDS.get(operation["operationId"])
        if ids is not None:
            success = next(r for code, r in operation["responses"].items() if code < "300")
            success["links"] = {
                target["operationId"]: {
                    "operationId": target["operationId"],
                    "parameters": {f"path.{n}": f"$response.body#{ids[n]}" for n in wanted},
                }
                for path, target, wanted in operations
                if wanted <= ids.keys() and bool(wanted) == bool(ids)
                if not publishes or path.startswith(source)
            }
    return contract
