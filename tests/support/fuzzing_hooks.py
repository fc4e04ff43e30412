"""What Schemathesis does to each request before it sends it. Its settings name this module."""

import os

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    name = case.operation.definition.raw["operationId"]
    if name in ("create_webhook", "amend_webhook") and isinstance(case.body, dict):
        # Only a request that disables the webhook keeps its made-up URL.
        if case.body.get("enabled") is not False:
            case.body["url"] = os.environ["FUZZ_RECEIVER"]
    elif case.operation.path.endswith("/progress"):
        case.query = {**(case.query or {}), "wait": 0}
