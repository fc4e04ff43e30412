"""Let the model call tools until it has an answer."""

import json


def run(case, harness):
    system = harness.prompts["system"] + json.dumps(harness.tools)
    messages = [{"role": "user", "content": case["input"]}]
    for _ in range(harness.parameters["steps"]):
        step = harness.ask_json(messages, system=system)
        if "answer" in step:
            return step["answer"]
        try:
            found = harness.call_tool(step["tool"], **step["arguments"])
        except harness.ToolError as error:
            found = {"error": str(error)}
        messages.append({"role": "assistant", "content": json.dumps(step)})
        messages.append({"role": "user", "content": json.dumps(found)})
    raise RuntimeError("The model gave no answer within its steps.")
