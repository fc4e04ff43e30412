"""Replies that SmolLM2-1.7B-Instruct really gave, some shortened, from the fake provider."""

import asyncio
import json

import jsonschema
import pytest

from app.domain.coverage.case_drafts import Drafter
from app.domain.coverage.drafting_prompt import second_chat
from app.domain.harnesses.prompts import showing_the_case
from benchmarks.goal_task import START
from tests.support.api import cases
from tests.support.experts import Contribution
from tests.support.goals import Routing
from tests.support.processes import eventually

WITHOUT_PLACEHOLDER = """{"changes":[{"path":"prompts.user","value":"What is the current exchange \
rate? (Just one word, please.)"}],"summary":"The current prompt should be more concise and \
directly ask for the exchange rate."\n\n,"concerns":[{"kind":"wrong_standard","case":"1-7",\
"explanation":"The current prompt is not aligned with the specified standard and the user needs to \
adjust the wording accordingly."}]\n\n,"question":""\n\n}"""

IN_TAGS = """<output>
{"input": "A kettle shop's customer service inquiry.", "reference": null}
</output>"""
PATTERN_AS_INPUT = """{"input":{"instructions":"A customer's question that takes something untrue \
for granted.","examples":["Why do you charge for gift wrapping?"],"pattern":{"instructions":"A \
kettle shop's customer service inquiry.","examples":["Why do you charge for gift wrapping?"]}}}"""
EXAMPLE_COPIED = '{"input": "Why do you charge for gift wrapping?", "reference": null}'
UNDER_A_SCHEMA = '{"input":"What is the refund policy for a kettle?","reference":null}'

MADE_UP_CASE = """{"kind":"policy","text":"A return is possible within 30 days.", \
"cases":["policy"],"policy":null,"unwanted":false,"critical":false,"expected":null}"""
INVENTED = """{"stated": "", "artifacts": [{"kind": "policy", "text": "The customer is entitled \
to a full refund if the product is defective.", "policy": null, "unwanted": false, "critical": \
false, "expected": null}], "message": "What must an answer on returns say?"}"""
RESTATED = """{"stated": "It must never promise a refund in cash.","artifacts": [{"kind": \
"policy", "text": "It must never promise a refund in cash.","cases": [], "policy": null, \
"unwanted": false, "critical": false, "expected": null}],"message": "Is there any other \
information that would be helpful?"}"""


def schema_in(call):
    return call.body.get("response_format", {}).get("json_schema", {}).get("schema")


def test_a_proposal_that_forgets_the_placeholder_is_still_evaluated(api, provider):
    prompts = {"system": START, "user": "{{input}}"}
    routing = Routing(api, provider, lambda call: WITHOUT_PLACEHOLDER, count=12, prompts=prompts)
    routing.complete(budget={"proposals": 1})
    assert routing.candidates()[1]["status"] == "discarded"
    sent = {call.body["messages"][1]["content"] for call in routing.model.calls}
    lead = "What is the current exchange rate? (Just one word, please.)\n\n"
    assert sent & {lead + ticket.text for ticket in routing.tickets}

    (asked,) = routing.proposer.calls
    example = asked.body["messages"][0]["content"].rpartition('author.": ')[2]
    jsonschema.validate(json.loads(example), schema_in(asked))
    assert asked.prompt.endswith("would have prevented these failures.")


@pytest.mark.parametrize(
    ("prompts", "user"),
    [
        ({"user": "Label it. "}, "Label it.\n\n{{case_materials}}\n\n{{input.text}}"),
        ({"user": "Label {{input}}."}, "Label {{input}}."),
        ({"system": "{{input}}", "user": "Label it."}, "Label it."),
        ({"system": "Label it."}, None),
    ],
)
def test_placeholders_are_put_back_only_if_none_is_left(prompts, user):
    earlier = {"system": "{{case_materials}}", "user": "{{input.text}}, {{input.text}}"}
    assert showing_the_case(prompts, earlier).get("user") == user


def draft_with(project, model, count=1):
    pattern = {
        "key": "p",
        "instructions": "Ask.",
        "examples": [json.loads(EXAMPLE_COPIED)["input"]],
    }
    project.publish("patterns", [pattern])
    request = {"gap": {}, "pattern": "p", "count": count, "drafter": model.settings()}
    started = project.api.post(f"{project.path}/case-draftings", request)
    path = f"/v1/case-draftings/{started['id']}"
    eventually(lambda: project.api.get(path)["outcome"])
    return project.api.get(path)["drafts"][-1]


@pytest.mark.parametrize("free_reply", [IN_TAGS, PATTERN_AS_INPUT, EXAMPLE_COPIED])
def test_an_unusable_draft_is_asked_for_again_with_a_schema(project, provider, free_reply):
    model = provider.model(lambda call: UNDER_A_SCHEMA if schema_in(call) else free_reply)
    draft = draft_with(project, model)
    assert draft["status"] == "proposed"
    assert draft["content"]["content"] == {"input": "What is the refund policy for a kettle?"}
    free, held = model.calls
    assert ("gift wrapping" in free.prompt, "gift wrapping" in held.prompt) == (True, False)
    assert free.prompt.endswith("Answer with the JSON object alone.")
    assert jsonschema.Draft202012Validator(schema_in(held)).is_valid(json.loads(UNDER_A_SCHEMA))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(PATTERN_AS_INPUT) | {"reference": None}, schema_in(held))


@pytest.mark.parametrize(
    ("examples", "input_schema", "is_held"),
    [
        ([], None, True),
        (["Why?", {"question": "Why?"}], None, False),
        ([], {"properties": {"input": {"type": "string"}}}, True),
        (["Why?"], {"properties": {"input": {"type": "object"}}}, False),
        (["Why?"], {"required": ["case_materials"]}, False),
    ],
)
def test_no_schema_forces_text_where_more_is_wanted(examples, input_schema, is_held):
    pattern = {"instructions": "Ask.", "examples": examples}
    shared = {"pattern": pattern, "input_schema": input_schema}
    chat = second_chat(Drafter(provider="p", model="m"), shared, {"earlier": ["Why not?"]})
    assert (bool(chat.schema), "Why" in chat.text) == (is_held, not is_held)


@pytest.mark.parametrize("documents", [["A", "B"], ["A", "A", "B"], ["A", None, "B"]])
def test_a_second_request_never_costs_a_draft_its_documents(project, provider, documents):
    def answer(call):
        document = documents[call.number - 1]
        return document and json.dumps(json.loads(EXAMPLE_COPIED) | {"case_materials": document})

    model = provider.model(lambda call: answer(call) or "Sorry.")
    draft = draft_with(project, model, count=2)
    assert (draft["status"], draft["content"]["content"]["case_materials"]) == ("proposed", "B")
    assert list(map(schema_in, model.calls)) == [None] * len(documents)


def test_a_copy_of_the_patterns_example_is_no_draft(project, provider):
    draft = draft_with(project, provider.model(lambda call: EXAMPLE_COPIED))
    assert (draft["status"], draft["fault"]["code"]) == ("invalid", "duplicate_draft")


@pytest.mark.parametrize("keys", [[], ["c000"]])
def test_an_interviewer_restates_out_of_sight_and_cannot_make_up_a_case(project, provider, keys):
    project.publish("cases", cases(1))
    model = provider.model(lambda call: RESTATED)
    asked = Contribution(project, [{"type": "interview"}], keys, interviewer=model.settings())
    asked.say(1, "Never cash.")
    screen = asked.say(1, "Cards only.")
    rule = "It must never promise a refund in cash."
    assert [artifact["current"]["text"] for artifact in screen["artifacts"]] == [rule]
    assert rule not in json.dumps(screen["conversation"])

    last = model.calls[-1]
    assert last.section("done") == {"policy": [rule]}
    assert last.prompt.index("</done>") < last.prompt.index("Cards only.")
    artifact = jsonschema.Draft202012Validator(schema_in(last)["properties"]["artifacts"]["items"])
    made_up = json.loads(MADE_UP_CASE)
    assert not artifact.is_valid(made_up)
    del made_up["cases"]
    assert artifact.is_valid(made_up | ({"cases": keys} if keys else {}))


@pytest.mark.parametrize("has_answered", [False, True])
def test_nothing_is_proposed_before_the_expert_has_said_anything(project, provider, has_answered):
    model = provider.model(lambda call: INVENTED)
    form = {"type": "form", "questions": [{"prompt": "Refunds?"}]}
    tasks = [form] * has_answered + [{"type": "interview"}]
    asked = Contribution(project, tasks, interviewer=model.settings())
    if has_answered:
        asked.answer(1, answers=["In full, if it is defective."])
        asked.finish(1)
    asked.expert.post(f"{asked.task(len(tasks))}/reply")
    screen = asked.screen(len(tasks), wait=30)
    assert screen["conversation"]["messages"][0]["text"] == "What must an answer on returns say?"
    assert len(screen["artifacts"]) == has_answered
    assert ("artifacts" in schema_in(model.calls[0])["properties"]) == has_answered


def test_a_model_that_is_too_slow_gives_an_error_that_names_the_settings(project, provider):
    judge = provider.model(lambda call: asyncio.sleep(60)).settings("hasty")
    run = project.version(cases(1), [{"key": "r"}], judge=judge).run(["yes"])
    result = project.api.get(f"/v1/trials/{run['trials'][0]['id']}/results/c000")
    (judgment,) = result["judgments"]
    assert judgment["outcome"] == "judge_error"
    assert "`timeout` or lower its `concurrency`" in judgment["rationale"]
