"""The parts about prompts that need a server."""

import json
import re
from collections.abc import Callable
from random import Random
from urllib.parse import urlencode

from benchmarks.allocation.inputs import Json
from benchmarks.sweep.inputs import conversation, days_ago, documents, jsonl, prose
from benchmarks.sweep.library import MODEL
from benchmarks.sweep.trials import API, PAGE, Trial
from budgetui.client.rollouts import Split
from tests.client.provider import serving
from tests.probes import planted
from tests.profiles.pages import Fields

# Each part of the editor, with its URL and something that only a finished answer holds.
EDITOR = {
    "The editor's preview": ("", 'id="used"'),
    "The editor's replay": ("replay/", "This profile"),
    "The editor's dimmed controls": ("effects/", "<p>"),
}


def editor(kind: str, make: Callable[[Random, int], Json], items: int, trial: Trial) -> None:
    team, chance = trial.team(), trial.chance
    sent, sample = (make(chance, trial.size) | {"items": documents(chance, items)} for _ in range(2))
    fitted = trial.ask(f"`POST /allocate`: {kind}", "POST", "/allocate", json=sent)
    assert len(fitted["decisions"]) >= len(sent["messages"])
    form = team.get("samples/add/")
    with trial.timing(f"Adding a sample and opening the editor: {kind}", PAGE):
        opened = team.submit(form, file=json.dumps(sample).encode())
    assert "sample" in opened.url.params
    typed = Fields(opened).values | {"fill_cap": 45}
    for feature, (url, sign) in EDITOR.items():
        with trial.timing(f"{feature}: {kind}", PAGE):
            assert sign in team.browser.post(f"profiles/preview/{url}", data=typed).text


def sample_sets(trial: Trial) -> None:
    team, chance = trial.team(), trial.chance

    def request() -> Json:
        given, fact = documents(chance, chance.randint(3, 9)), prose(chance, 1)
        chance.choice(given)["text"] += f" {fact}"
        question = {"role": "user", "content": " ".join(fact.split()[:8])}
        return {"model": MODEL, "messages": [question], "items": given, "must_survive": [fact]}

    form, file = team.get("sets/upload/"), jsonl(request() for _ in range(trial.size))
    with trial.timing("Uploading a sample set", PAGE):
        url = team.submit(form, file=file).url
    page = trial.visit("A sample set", url, "tune_profile")
    for feature, having in (("Running a set", "#run_profile"), ("The tuner", "#tune_profile")):
        with trial.timing(feature, PAGE):
            url = team.submit(page, having).url
        assert "cancel/" not in trial.visit(f"{feature}: its result", url, "$").text


def probes(trial: Trial) -> None:
    team = trial.team()
    with serving() as model:
        model.answer = planted.answer
        listed = team.submit(team.get("connections/new/"), address=model.url, name="local", model="gpt-4o")
        design = planted.DESIGN | {
            "connection": re.findall(r"connections/(\d+)/", listed.text)[0],
            "repeats": max(1, trial.size // 6),
            "seed": trial.chance.randrange(10**6),
        }
        with trial.timing("A recall probe", PAGE):
            url = team.submit(team.get(f"recall/new/review/?{urlencode(design)}"), limit=50).url
        assert len(model.requests) >= trial.size
    trial.visit("A recall curve", url, "csv/")


def rollouts(trial: Trial) -> None:
    team, chance, route = trial.team(), trial.chance, "/profiles/medium/rollout"
    team.ask("POST", route, json={"profile": {"top_k": 2}, "share": 0.5})
    split = Split(team.ask("GET", "/profiles/medium?rollout=true")["rollout"]["key"], 0.5)
    names = [f"chat-{chance.getrandbits(64):x}" for _ in range(trial.size)]
    calls = (
        {key: value for key, value in call.items() if key != "at"}
        for name in names
        for call in conversation(chance, name, days_ago(0), 3, profile_rollout=split.place(name).tag)
    )
    team.ask("POST", "/calls", content=jsonl(calls))
    with trial.timing("`POST /outcomes`", API):
        team.ask(
            "POST", "/outcomes", json=[{"conversation": n, "success": chance.random() < 0.8} for n in names]
        )
    found = trial.ask("A rollout's results", "GET", route)
    assert found["control"]["outcomes"] + found["candidate"]["outcomes"] == trial.size
    url = re.findall(r"profiles/rollouts/\d+/", team.get("profiles/").text)[0]
    trial.visit("A rollout's results", url, f"{found['control']['conversations']:,}")
    assert trial.ask("Finishing a rollout", "POST", f"{route}/finish")["state"] == "finished"
