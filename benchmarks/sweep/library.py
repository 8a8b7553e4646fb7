"""The parts that run in a user's own process."""

import json
from collections.abc import Callable
from random import Random
from typing import Any

import anthropic
import openai
from click.testing import CliRunner

from benchmarks.allocation.inputs import Json
from benchmarks.sweep.inputs import agent, code, documents, joined, prose, talk
from benchmarks.sweep.trials import COMMAND, PYTHON, Trial
from budgetui import Allocation, Candidate, ProfileClient, Recorder, admit, allocate, tagged
from budgetui.cli import main as budgetui
from tests.client import provider
from tests.context.formats import stand_ins

MODEL = "claude-sonnet-4-6"
SEARCHING = {"history_search": 0.3}
FORMATS: dict[str, Any] = {
    "OpenAI Chat": stand_ins.OpenAIChat,
    "OpenAI Responses": stand_ins.Responses,
    "Anthropic": stand_ins.Anthropic,
    "Gemini": stand_ins.Gemini,
    "Bedrock Converse": stand_ins.Converse,
    "Vercel AI SDK": stand_ins.VercelAI,
    "LangChain": stand_ins.LangChain,
    "pydantic-ai": stand_ins.PydanticAI,
}


def _allocated(trial: Trial, feature: str, model: str = MODEL, **request: Any) -> Allocation:
    with trial.timing(f"`allocate`: {feature}", PYTHON):
        result = allocate(model=model, **request)
    assert result.messages and 0 < result.used_tokens <= result.budget
    return result


def _first_and_next(trial: Trial, feature: str, steps: list[list[Any]], **request: Any) -> Allocation:
    """Two next turns are timed, since a cut may fall on one of them."""
    _allocated(trial, feature, messages=joined(steps[:-2]), **request)
    _allocated(trial, f"{feature}, next turn", messages=joined(steps[:-1]), **request)
    return _allocated(trial, f"{feature}, next turn", messages=joined(steps), **request)


def _by_question(chat: list[Json]) -> list[list[Json]]:
    return [chat[:-4], chat[-4:-2], chat[-2:]]


def _command(trial: Trial, feature: str, name: str, body: Json, *options: str) -> Any:
    """In this process, since the time to start Python would hide how the rest grows."""
    (file := trial.folder / "request.json").write_text(json.dumps(body))
    with trial.timing(feature, COMMAND):
        done = CliRunner().invoke(budgetui, [name, str(file), "--json", *options], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def formats(trial: Trial) -> None:
    for name, kind in FORMATS.items():
        steps = agent(trial.chance, trial.size, stand_in := kind())
        result = _first_and_next(trial, name, steps, model=stand_in.model, system=stand_in.system)
        stand_in.accept(result.system, result.messages)


def chats(trial: Trial) -> None:
    for name, japanese in (("a chat", False), ("a Japanese chat", True)):
        for feature, profile in ((name, {}), (f"{name} with `history_search`", SEARCHING)):
            chat = talk(trial.chance, trial.size, japanese)
            result = _first_and_next(trial, feature, _by_question(chat), profile=profile, window=8000)
            assert len(result.messages) < len(chat)
    body = {"model": MODEL, "messages": talk(trial.chance, trial.size)}
    assert len(_command(trial, "`budgetui allocate`", "allocate", body)["decisions"]) >= trial.size


def items(trial: Trial) -> None:
    for feature, japanese, profile in (
        ("items", False, {}),
        ("Japanese items", True, {}),
        ("items, all compressed", False, {"top_k": None, "max_tokens": 40 * trial.size + 2000}),
    ):
        chat, given = talk(trial.chance, 5, japanese), documents(trial.chance, trial.size, japanese)
        result = _first_and_next(trial, feature, _by_question(chat), items=given, profile=profile)
        assert {its.outcome for its in result.decisions if its.slot == "retrieval"} - {"rejected"}


def attachments(trial: Trial) -> None:
    steps = agent(trial.chance, trial.size, stand_ins.Anthropic(), screenshots=True)
    _first_and_next(trial, "screenshots", steps)


def tools(trial: Trial) -> None:
    def tool(number: int) -> Json:
        fields = {f"field_{n}": {"type": "string", "description": prose(trial.chance, 1)} for n in range(4)}
        return {"name": f"tool_{number}", "input_schema": {"type": "object", "properties": fields}}

    chat, defined = talk(trial.chance, 21), [tool(n) for n in range(trial.size)]
    result = _first_and_next(trial, "tool definitions", _by_question(chat), tools=defined)
    assert result.used_tokens > 100 * trial.size


def long_input(trial: Trial) -> None:
    stand_in, chance = stand_ins.Anthropic(), trial.chance
    for feature, text in (
        ("a file", "\n".join(code(chance, 100) for _ in range(trial.size // 100))),
        ("JSON", json.dumps([{"id": n, "note": prose(chance, 1)} for n in range(trial.size)])),
    ):
        chat = talk(chance, 1) + stand_in.reply("On it.", ["a"], False, False) + stand_in.results({"a": text})
        result = _allocated(trial, f"{feature} as a tool's result", messages=chat, window=4 * trial.size)
        assert len(json.dumps(result.messages)) < len(text)


def admission(trial: Trial) -> None:
    draw = trial.chance.randrange
    offered = [
        Candidate(id=str(n), text="", priority=draw(9), est_tokens=draw(900)) for n in range(trial.size)
    ]
    with trial.timing("`admit`", PYTHON):
        result = admit(offered, model_window=200 * trial.size)
    assert result.admitted and len(result.admitted) + len(result.rejected) == trial.size


def wrapped(trial: Trial) -> None:
    """Conversations of five calls each, which take turns."""
    with provider.serving() as server:
        for name, sdk, model in (
            ("Anthropic", anthropic.Anthropic, MODEL),
            ("OpenAI", openai.OpenAI, "gpt-4o"),
        ):
            lines: list[Json] = []
            client: Any = sdk(base_url=server.url, api_key="key")
            client = Recorder(lines.append).wrap(client, profile={"max_tokens": 3000})
            create = (client.messages if name == "Anthropic" else client.chat.completions).create
            chats = [talk(trial.chance, 21) for _ in range(trial.size // 5)]
            with trial.timing(f"A wrapped {name} client, fitting", PYTHON):
                for length in range(13, 23, 2):
                    for chat in chats:
                        create(model=model, max_tokens=100, messages=chat[:length])
            assert len(lines) == 5 * len(chats) and all("profile_changed" in line["tags"] for line in lines)


def recorder(trial: Trial) -> None:
    team = trial.team()
    sending = Recorder(url=team.site.url, key=team.key)
    with trial.timing("`Recorder.record`, until stored", PYTHON):
        for n in range(trial.size):
            with tagged(customer=f"c{trial.chance.randrange(trial.size)}", conversation=f"chat-{n // 5}"):
                sending.record(provider.message(MODEL), requested_model=MODEL)
        assert sending.flush(600)
    assert team.calls == trial.size
    profiles = ProfileClient(team.site.url, team.key)
    chats = [talk(trial.chance, 5) for _ in range(trial.size // 10)]
    with trial.timing("`ProfileClient.allocate`, for a tenth of them", PYTHON):
        assert all(profiles.allocate(model=MODEL, profile="medium", messages=its).messages for its in chats)


def agent_run(chance: Random, steps: int) -> Json:
    return {"model": MODEL, "messages": joined(agent(chance, steps - 1, stand_ins.Anthropic()))}


def small_chat(chance: Random, steps: int) -> Json:
    return {"model": MODEL, "messages": talk(chance, 2 * steps - 1), "window": 8000}


def replay(kind: str, make: Callable[[Random, int], Json], trial: Trial) -> None:
    for feature, profile, given in (
        ("", {}, 0),
        (" with items", {}, 20),
        (" with `history_search`", SEARCHING, 0),
    ):
        body = make(trial.chance, trial.size) | {"items": documents(trial.chance, given)}
        name = f"`budgetui replay`: {kind}{feature}"
        played = _command(trial, name, "replay", body, "--profile", json.dumps(profile))
        assert played["steps"] == trial.size and float(played["cost"]) > 0
