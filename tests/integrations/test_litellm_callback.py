"""One line in LiteLLM, and one in its proxy's configuration, fit and record."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2

from budgetui.catalog.providers import provider_id
from budgetui.ledger.record import Usage
from budgetui.readers.formats.attestation_log import read_line
from tests.client import provider
from tests.client.provider import serving
from tests.client.replies import REPLIES, api_of, expected, recorded
from tests.client.test_manual import Dashboard, code_in
from tests.client.test_profile_client import Profiles, version
from tests.servers import free_port, wait_for

CHAT = provider.long_chat()
USAGE = {
    "gpt-4o": Usage(input=1000, output=100, cache_read=2000),
    "claude-sonnet-4-6": Usage(input=1000, output=100, cache_read=2000, cache_write_5m=400),
}
PROGRAM = """
import asyncio, json, os, litellm
from budgetui import Recorder, tagged

litellm.callbacks = [Recorder(os.environ["LOG"]).litellm(profile={"base": "high", "max_tokens": 4000})]
chat, url = json.loads(os.environ["CHAT"]), os.environ["URL"]
gpt, claude = {"model": "gpt-4o", "api_base": url}, {"model": "anthropic/claude-sonnet-4-6", "api_base": url}

async def later():
    await litellm.acompletion(**gpt, messages=chat)
    async for _ in await litellm.acompletion(**claude, messages=chat, stream=True):
        pass
    await litellm.aresponses(**gpt, input=chat)
    await litellm.anthropic_messages(**claude, messages=chat, max_tokens=9)
    await litellm.acompletion(model="openai/unheard-of", api_base=url, messages=chat)
    while open(os.environ["LOG"]).read().count("\\n") < 9:
        await asyncio.sleep(0.1)

with tagged(customer="acme"):
    litellm.completion(**gpt, messages=chat)
    list(litellm.completion(**gpt, messages=chat, stream=True, stream_options={"include_usage": True}))
    litellm.completion(**claude, messages=chat)
    litellm.responses(**gpt, input=chat)
    asyncio.run(asyncio.wait_for(later(), 60))
assert chat == json.loads(os.environ["CHAT"])
"""


def records_in(log):
    text = log.read_text() if log.exists() else ""
    assert "secret" not in text
    return [record for line in text.splitlines() for record in read_line(json.loads(line))]


def lengths_sent(server):
    return [len(sent.get("messages") or sent["input"]) for _, sent in server.requests]


def test_the_library(libraries, server, tmp_path):
    def answer(request):
        if request.get("stream") and "claude" in request["model"]:
            return list(
                provider.message_events(provider.message(request["model"]), request, repeat_usage=True)
            )
        return None

    server.answer = answer
    libraries.run(PROGRAM, LOG=str(tmp_path / "log"), URL=server.url, CHAT=json.dumps(CHAT))

    *fitted, unfitted = lengths_sent(server)
    assert (len(fitted), max(fitted) < 30, unfitted) == (8, True, len(CHAT))
    records = records_in(tmp_path / "log")
    assert [record.tags["customer"] for record in records] == ["acme"] * 9
    known = [record for record in records if record.served in USAGE]
    assert [(record.profile, record.usage) for record in known] == [
        ("high", USAGE[each.served]) for each in known
    ]
    assert len(known) == 8


def test_the_manuals_example(libraries, server, tmp_path):
    [example] = [code for code in code_in("production") if "litellm" in code]
    with serving(Dashboard) as dashboard:
        dashboard.published, dashboard.lines = version(3, 0.5), []
        settings = {"BUDGETUI_URL": dashboard.url, "BUDGETUI_KEY": "key", "BUDGETUI_STATE_DIR": str(tmp_path)}
        libraries.run(example, OPENAI_BASE_URL=server.url, **settings)
    assert [json.loads(line)["profileVersion"] for line in dashboard.lines] == [3]


def test_the_proxy(libraries, server, tmp_path):
    models = {"gpt-4o": "openai/gpt-4o", "smart": "anthropic/claude-sonnet-4-6"}
    configuration = {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": model, "api_base": server.url, "api_key": "key"}}
            for name, model in models.items()
        ],
        "litellm_settings": {"callbacks": ["budgetui.client.litellm.proxy"]},
        "general_settings": {"master_key": "sk-a-long-key-for-this-test-alone"},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(configuration))
    server.answer = lambda request: (
        provider.completion("gpt-4o-mini") if request["model"] == "gpt-4o" else None
    )
    port, log = free_port(), tmp_path / "log"
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)
    http.headers["Authorization"] = f"Bearer {configuration['general_settings']['master_key']}"
    command = [
        Path(libraries.python).with_name("litellm"),
        "--config",
        "config.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]

    def is_up():
        assert proxy.poll() is None
        with suppress(httpx2.TransportError):
            return http.get("/health/liveliness").is_success

    with serving(Profiles) as dashboard:
        _, published = version(3, 0.004)
        rollout = {"key": "support-1", "share": 1, "control": published, "candidate": published}
        dashboard.published = 200, published | {"rollout": rollout}
        settings = {
            "URL": dashboard.url,
            "KEY": "key",
            "PROFILE": "support",
            "LOG": str(log),
            "STATE_DIR": str(tmp_path),
        }
        environment = libraries.env | {f"BUDGETUI_{name}": value for name, value in settings.items()}
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as proxy:
            try:
                wait_for(is_up, 240)
                for path, model in [
                    ("chat/completions", "gpt-4o"),
                    ("chat/completions", "smart"),
                    ("messages", "smart"),
                ]:
                    request = {"model": model, "messages": CHAT, "max_tokens": 9}
                    request["metadata"] = {"conversation_id": "ticket-7"}
                    http.post(f"/v1/{path}", json=request).raise_for_status()
                streamed = request | {"model": "gpt-4o", "stream": True}
                http.post("/v1/chat/completions", json=streamed).raise_for_status()
                wait_for(lambda: len(records_in(log)) == 4, 30)
            finally:
                proxy.terminate()

    assert max(lengths_sent(server)) < 30
    placed = {(each.tags["conversation"], each.tags["profile_rollout"]) for each in records_in(log)}
    assert placed == {("ticket-7", "support-1 candidate 1")}
    whole, *routed, streamed = sorted(records_in(log), key=lambda record: record.at)
    for drifted in (whole, streamed):
        assert (drifted.requested, drifted.served, drifted.profile_version) == ("gpt-4o", "gpt-4o-mini", 3)
    assert [(each.served, each.usage, each.profile_version) for each in routed] == [
        ("claude-sonnet-4-6", USAGE["claude-sonnet-4-6"], 3)
    ] * 2


TABLE = """
import asyncio, gc, json, os, litellm
from budgetui import Recorder, tagged

lines = []
litellm.callbacks = [Recorder(lines.append).litellm()]

async def main():
    for name, api, model in json.loads(os.environ["CASES"]):
        seller = "anthropic" if api == "message" else "openai"
        request = {"model": f"{seller}/{model}", "api_base": os.environ["URL"], "metadata": {"tags": ["a:b"]}}
        request["input" if api == "response" else "messages"] = [{"role": "user", "content": name}]
        call = "responses" if api == "response" else "completion"
        with tagged(case=name):
            getattr(litellm, call)(**request)
            list(getattr(litellm, call)(**request, stream=True))
            await getattr(litellm, f"a{call}")(**request)
            async for _ in await getattr(litellm, f"a{call}")(**request, stream=True):
                pass
    while len(lines) < 4 * len(json.loads(os.environ["CASES"])):
        await asyncio.sleep(0.1)

asyncio.run(asyncio.wait_for(main(), 120))
gc.collect()
print(json.dumps(lines))
"""


def test_a_reply_is_billed_as_through_the_bare_sdk(libraries, server):
    def answer(request):
        return next(reply for name, reply in REPLIES.items() if f'"{name}"' in json.dumps(request))

    server.answer = answer
    cases = [(name, api_of(reply), reply["model"]) for name, reply in REPLIES.items()]
    lines = json.loads(libraries.run(TABLE, URL=server.url, CASES=json.dumps(cases)).splitlines()[-1])

    for name in REPLIES:
        assert [recorded(line) for line in lines if line["tags"]["case"] == name] == [expected(name)] * 4, (
            name
        )
    assert not any(line["drift"] for line in lines)


UNFINISHED = """
import asyncio, contextlib, os, litellm
from budgetui import Recorder

litellm.callbacks = [Recorder(os.environ["LOG"]).litellm()]

def request(words):
    return {
        "model": "anthropic/claude-sonnet-4-6", "api_base": os.environ["URL"], "stream": True,
        "messages": [{"role": "user", "content": words}], "metadata": {"tags": [f"conversation:{words}"]},
    }

async def later():
    await anext(await litellm.acompletion(**request("left")))
    with contextlib.suppress(Exception):
        async for _ in await litellm.acompletion(**request("broken")):
            pass

next(litellm.completion(**request("left")))
with contextlib.suppress(Exception):
    list(litellm.completion(**request("broken")))
asyncio.run(later())
"""


def test_a_stream_that_is_left_or_breaks_is_a_call(libraries, server, tmp_path):
    def answer(request):
        events = list(provider.message_events(provider.message(request["model"]), request))
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        return [*events[:3], error] if "broken" in json.dumps(request) else events

    server.answer = answer
    libraries.run(UNFINISHED, LOG=str(tmp_path / "log"), URL=server.url)

    records = records_in(tmp_path / "log")
    assert sorted(record.tags["conversation"] for record in records) == ["broken", "broken", "left", "left"]
    assert [record.usage.prompt_tokens for record in records] == [3400] * 4
    assert all(record.usage_unknown for record in records if record.tags["conversation"] == "broken")


OTHERS = """
import os, litellm
from budgetui import Recorder

litellm.callbacks = [Recorder(os.environ["LOG"]).litellm()]
request = {"api_base": os.environ["URL"], "api_key": "key", "messages": [{"role": "user", "content": "Hi"}]}
for model in "gemini/gemini-2.5-flash", "bedrock/us.anthropic.claude-sonnet-4-6":
    litellm.completion(model=model, **request)
    list(litellm.completion(model=model, **request, stream=True))
litellm.cache = litellm.Cache()
for _ in range(2):
    litellm.completion(model="gpt-4o", **request, caching=True)
"""


def test_other_providers_and_litellms_own_cache(libraries, server, tmp_path):
    libraries.run(OTHERS, LOG=str(tmp_path / "log"), URL=server.url, AWS_REGION_NAME="us-east-1")

    records = sorted(records_in(tmp_path / "log"), key=lambda record: record.at)
    assert [(provider_id(record.provider), record.usage, record.unbilled) for record in records] == [
        *[("google", USAGE["gpt-4o"], False)] * 2,
        *[("aws", USAGE["claude-sonnet-4-6"], False)] * 2,
        ("openai", USAGE["gpt-4o"], False),
        ("openai", USAGE["gpt-4o"], True),
    ]
    assert len({record.id for record in records}) == 6


LOOP = """
import asyncio, os, litellm
from budgetui import Recorder

litellm.callbacks = [Recorder(os.environ["LOG"]).litellm(profile="medium")]
call = {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
request = {
    "api_base": os.environ["URL"],
    "tools": [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}],
    "messages": [
        {"role": "user", "content": "Count the pens."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "Two."},
    ],
}
litellm.completion(model="anthropic/claude-sonnet-4-6", **request)
for model in "anthropic/claude-sonnet-4-6", "bedrock/us.anthropic.claude-sonnet-4-6":
    asyncio.run(litellm.acompletion(model=model, **request))
"""


def test_a_tool_loop_on_claude_asks_for_the_cache(libraries, server, tmp_path):
    libraries.run(LOOP, LOG=str(tmp_path / "log"), URL=server.url, AWS_REGION_NAME="us-east-1")

    assert ["cache" in json.dumps(sent["messages"][-1]) for _, sent in server.requests] == [True] * 3
    assert [record.usage for record in records_in(tmp_path / "log")] == [USAGE["claude-sonnet-4-6"]] * 3
