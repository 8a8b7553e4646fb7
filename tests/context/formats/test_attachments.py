"""A fitted request is within its provider's limits on images, files and bytes, and counts what it bills."""

import base64
import json
import struct
from itertools import pairwise

import pytest
from pydantic_ai import messages as pai

from budgetui import allocate
from budgetui.catalog.attachments import image_tokens
from budgetui.context.messages.reading import read
from tests.context.formats.stand_ins import Anthropic
from tests.context.making import assistant, recounted, user

WHOLE = {"history_tokens": None}


def png(width, height, padding=0):
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
        + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
        + bytes(8 + padding)
    )


def image(*size):
    data = base64.b64encode(png(*size)).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def screenshots(count, picture):
    chat = [user("Check each page.")]
    for n in range(count):
        chat.append(assistant([{"type": "tool_use", "id": f"t{n}", "name": "look", "input": {}}]))
        chat.append(user([{"type": "tool_result", "tool_use_id": f"t{n}", "content": [picture]}]))
    return chat


def attachments(result):
    return [
        part.attachment
        for message in read(result.messages).messages
        for part in message.parts
        if part.attachment
    ]


@pytest.mark.parametrize(
    ("model", "pixels", "detail", "tokens"),
    [
        ("claude-opus-4-8", (1000, 1000), None, 1296),
        ("claude-opus-4-8", (1920, 1080), None, 2691),
        ("claude-opus-4-8", (8000, 8000), None, 4784),
        ("claude-sonnet-4-6", (200, 200), None, 64),
        ("claude-sonnet-4-6", (1920, 1080), None, 1568),
        ("gpt-5.5", (3200, 3200), "original", 12_000),
        ("gpt-5.5", (3200, 3200), None, 12_000),
        ("gpt-5.5", (3200, 3200), "high", 3000),
        ("gpt-5.4", (3200, 3200), None, 3000),
        ("gpt-4o", (3200, 3200), "low", 85),
        ("claude-opus-4-8", None, None, 1600),
    ],
)
def test_an_image_costs_what_its_model_charges(model, pixels, detail, tokens):
    assert image_tokens(model, pixels, detail) == tokens


@pytest.mark.parametrize(
    "block",
    [
        image(1920, 1080),
        {
            "type": "image_url",
            "image_url": {"url": "data:image/png;base64," + image(1920, 1080)["source"]["data"]},
        },
        {"image": {"format": "png", "source": {"bytes": png(1920, 1080)}}},
        {"type": "image", "image": image(1920, 1080)["source"]["data"]},
    ],
)
def test_an_images_size_is_read_in_every_format(block):
    assert recounted([user([block])], "claude-opus-4-8") == pytest.approx(2691, abs=10)


@pytest.mark.parametrize(
    ("model", "picture", "count", "most"),
    [
        ("claude-sonnet-4-6", image(2560, 1440), 45, 20),
        ("claude-sonnet-4-5", image(100, 100), 130, 100),
        ("claude-sonnet-4-6", image(100, 100, 1_500_000), 20, 15),
        ("us.anthropic.claude-sonnet-4-6", image(100, 100, 1_500_000), 14, 9),
    ],
    ids=["large", "many", "bytes", "bytes on Bedrock"],
)
def test_the_oldest_images_go_in_few_steps_and_the_rest_of_the_chat_stays(model, picture, count, most):
    chat = screenshots(count, picture)
    results = [
        allocate(model=model, profile=WHOLE, messages=chat[:end]) for end in range(3, len(chat) + 1, 2)
    ]
    assert max(len(attachments(result)) for result in results) == most
    assert sum(b.messages[: len(a.messages)] != a.messages for a, b in pairwise(results)) <= 3
    last = results[-1]
    assert (len(last.messages), last.messages[-1]) == (len(chat), chat[-1])
    assert (
        any("left out" in warning for warning in last.warnings) and last.decisions[2].outcome == "truncated"
    )


def test_thinking_stays_valid_as_images_go():
    provider = Anthropic()
    chat = provider.user("Go.", image=False, marked=False)
    for n in range(50):
        result = allocate(model=provider.model, profile=WHOLE, system=provider.system, messages=chat)
        provider.accept(result.system, result.messages)
        shown = user([{"type": "tool_result", "tool_use_id": f"t{n}", "content": [image(2560, 1440)]}])
        chat = [*chat, *provider.reply("Looking.", [f"t{n}"], thinks=True, searches=False), shown]
    assert len(attachments(result)) <= 20


@pytest.mark.parametrize(
    "source", [{"bytes": b"The plan."}, {"bytes": "VGhlIHBsYW4u"}, {"text": "The plan."}]
)
def test_converse_takes_five_documents_also_in_one_message(source):
    def ask(*names):
        return user(
            [
                {"text": "Sum up."},
                *({"document": {"format": "txt", "name": n, "source": source}} for n in names),
            ]
        )

    one_by_one = [message for name in "abcdefg" for message in (ask(name), assistant([{"text": "Done."}]))][
        :-1
    ]
    for chat, count in ((one_by_one, 3), ([ask(*"abcdefg")], 5)):
        result = allocate(model="us.amazon.nova-pro-v1:0", messages=chat)
        assert len(attachments(result)) == count
        assert result.messages[-1]["content"][-1]["document"]["name"] == "g"


def test_pydantic_ais_screenshots_go_too():
    chat = [pai.ModelRequest([pai.UserPromptPart("Check each page.")])]
    for n in range(25):
        shown = ["The page.", pai.BinaryContent(png(2560, 1440), media_type="image/png")]
        chat += [pai.ModelResponse([pai.ToolCallPart("look", {}, f"t{n}")])]
        chat += [pai.ModelRequest([pai.ToolReturnPart("look", shown, f"t{n}")])]
    assert len(attachments(allocate(model="claude-sonnet-4-6", profile=WHOLE, messages=chat))) == 14


SIGNATURE = base64.b64encode(bytes(4000)).decode()


@pytest.mark.parametrize(
    "signed",
    [
        {"extra_content": {"google": {"thought_signature": SIGNATURE}}},
        {"provider_specific_fields": {"thought_signature": SIGNATURE}},
        {"id": f"a__thought__{SIGNATURE}"},
        {"id": f"a__thought__{SIGNATURE}", "provider_specific_fields": {"thought_signature": SIGNATURE}},
    ],
)
def test_geminis_signature_in_chat_completions_counts_once_and_comes_back(signed):
    def chat(fields):
        call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}} | fields
        answer = {"role": "tool", "tool_call_id": call["id"], "content": "Nothing."}
        return [user("Go."), assistant(None) | {"tool_calls": [call]}, answer]

    model = "gemini-3-flash-preview"
    assert recounted(chat(signed), model) - recounted(chat({}), model) == 1000
    assert json.dumps(allocate(model=model, messages=chat(signed)).messages) == json.dumps(chat(signed))
