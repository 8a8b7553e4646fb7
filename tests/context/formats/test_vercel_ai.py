"""vercel_ai_6.json is what `generateText` of the AI SDK 6.0 kept of a tool loop with Claude."""

import json
from pathlib import Path

from budgetui import allocate
from tests.context.making import filler, user

CHAT = json.loads(Path(__file__).with_name("vercel_ai_6.json").read_text())


def test_the_sdks_own_messages_come_back_as_they_were_through_the_api(api):
    body = {"model": "claude-sonnet-4-6", "messages": CHAT[:-1], "tools": {"read": {"description": "Reads."}}}
    answer = api.post("/api/v1/allocate", body, "application/json").json()
    assert (answer["messages"], answer["warnings"]) == (CHAT[:-1], [])


def test_a_shortened_result_keeps_the_type_of_its_output():
    for at, value, kind in ((2, filler(900), str), (4, {"rows": filler(900).split(".")}, dict)):
        chat = json.loads(json.dumps(CHAT[: at + 1]))
        chat[at]["content"][0]["output"]["value"] = value
        result = allocate(model="gpt-4o", messages=chat, window=2000)
        assert type(result.messages[-1]["content"][0]["output"]["value"]) is kind and not result.over_budget


def test_a_call_that_waits_for_its_approval_stays_with_the_answer():
    call = {"type": "tool-call", "toolCallId": "a", "toolName": "pay", "input": {}}
    asking = {"type": "tool-approval-request", "approvalId": "b", "toolCallId": "a"}
    answer = {"type": "tool-approval-response", "approvalId": "b", "approved": True}
    chat = [
        user("Pay."),
        {"role": "assistant", "content": [call, asking]},
        {"role": "tool", "content": [answer]},
    ]
    assert allocate(model="gpt-4o", messages=chat).messages == chat
