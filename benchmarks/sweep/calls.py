"""The parts by which calls, prices, budgets and bills come in."""

import gzip
import json
import subprocess
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from benchmarks.allocation.inputs import Json
from benchmarks.live.spans import FULL_BATCH, spans
from benchmarks.sweep.inputs import DAYS, MODELS, TOP_CUSTOMER, days_ago, jsonl, traffic
from benchmarks.sweep.trials import API, COMMAND, PAGE, Team, Trial
from benchmarks.transcripts import append_calls
from tests.readers import agents, lines
from tests.servers import BUDGETUI

# The lines of the nth call, which has so many input tokens.
FORMATS: dict[str, Callable[[int, int], list[Json]]] = {
    "OpenAI replies": lambda n, sent: [lines.chat(n, prompt_tokens=sent)],
    "LiteLLM": lambda n, sent: [lines.litellm(n, prompt_tokens=sent)],
    "Bedrock": lambda n, sent: [lines.invocation(n, input={"inputTokenCount": sent})],
    "Claude Code": lambda n, sent: agents.claude_views(n, sent, f"s{n // 200}")["file"],
    "Codex": lambda n, sent: agents.codex_views(n, sent)["file"][2 * (n > 1) :],
    "spans of one trace": lambda n, sent: [lines.export(lines.span(f"{n:016x}", sent=sent))],
}
CALLS_OF_A_TEAM = 2000


def _run(trial: Trial, feature: str, *arguments: object) -> str:
    with trial.timing(feature, COMMAND):
        done = subprocess.run([BUDGETUI, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _log(trial: Trial, lines_of: Callable[[int, int], list[Json]]) -> bytes:
    return jsonl(
        line for n in range(trial.size) for line in lines_of(n + 1, trial.chance.randrange(50, 90_000))
    )


def _team_with_calls(trial: Trial) -> Team:
    team = trial.team()
    team.upload(jsonl(traffic(trial.chance, CALLS_OF_A_TEAM)))
    return team


def uploads(trial: Trial) -> None:
    for name, lines_of in FORMATS.items():
        team, log = trial.team(), _log(trial, lines_of)
        with trial.timing(f"An upload: {name}", API):
            team.upload(log)
        assert team.calls == trial.size, name
    team, log = trial.team(), jsonl(traffic(trial.chance, trial.size))
    for feature, file in (
        ("An upload: tagged calls, gzipped", gzip.compress(log, 1)),
        ("The same calls again", log),
    ):
        form = team.get("uploads/")
        with trial.timing(feature, PAGE):
            team.submit(form, file=file)
        assert team.calls == trial.size


def live(trial: Trial) -> None:
    def sent(feature: str, route: str, kind: str, bodies: list[bytes]) -> None:
        team = trial.team()
        with trial.timing(f"{feature}, until stored", API):
            for body in bodies:
                team.api.post(route, content=body, headers={"Content-Type": kind}).raise_for_status()
        assert team.calls == trial.size, feature

    def batches(made: Any) -> list[Any]:
        return [made[n : n + FULL_BATCH] for n in range(0, trial.size, FULL_BATCH)]

    sent(
        "`POST /calls`", "/calls", "text/plain", list(map(jsonl, batches(traffic(trial.chance, trial.size))))
    )
    encoded = [encode_spans(its).SerializeToString() for its in batches(spans(trial.size)[0])]
    sent("OTLP spans", "/otlp/v1/traces", "application/x-protobuf", encoded)
    events = [agents.claude_views(n, 1000 + n)["event"][0]["resourceLogs"][0] for n in range(trial.size)]
    exports = [jsonl([{"resourceLogs": its}]) for its in batches(events)]
    sent("OTLP events of one session", "/otlp/v1/logs", "application/json", exports)


def logs(trial: Trial) -> None:
    (log := trial.folder / "calls.jsonl").write_bytes(jsonl(traffic(trial.chance, trial.size)))
    for feature, options in (("", ()), (" again, by customer and day", ("--by", "customer", "--by", "day"))):
        report = _run(trial, f"`budgetui report`{feature}", "report", log, "--json", *options)
        assert json.loads(report)["calls"] == trial.size
    assert json.loads(_run(trial, "`budgetui gate`", "gate", log, "--json", "--threshold", "0.5"))["calls"]
    team = trial.team()
    _run(trial, "`budgetui push`", "push", log, "--url", team.site.url, "--key", team.key)
    assert team.calls == trial.size


def transcripts(trial: Trial) -> None:
    calls = 0
    for file in range(trial.size):
        append_calls(str(trial.folder), file, range(calls, calls := calls + trial.chance.randint(1, 20)), 500)
    report = _run(trial, "`budgetui report`: transcripts", "report", trial.folder, "--json")
    assert json.loads(report)["calls"] == calls
    team = trial.team()
    _run(
        trial, "`budgetui push`: transcripts", "push", trial.folder, "--url", team.site.url, "--key", team.key
    )
    assert team.calls == calls


def prices(trial: Trial) -> None:
    team, draw = _team_with_calls(trial), trial.chance.randrange
    before = team.ask("GET", "/report")["actual"]
    models = [*MODELS, *(f"own-{n}b" for n in range(trial.size - len(MODELS)))]
    file = "model,input,output\n" + "".join(
        f"{model},{draw(1, 99) / 10},{draw(30, 90)}\n" for model in models
    )
    form = team.get("prices/import/")
    with trial.timing("Importing prices, with the preview", PAGE):
        team.submit(team.submit(form, file=file.encode()), "[name=read]")
    assert team.ask("GET", "/report")["actual"] != before
    trial.visit("Prices", "prices/", models[-1])
    trial.visit("Exporting prices", "prices/export/", models[-1])
    trial.visit("The audit of that import", "audit/", models[-1])


def budgets(trial: Trial) -> None:
    team = _team_with_calls(trial)
    kinds = [{"each": "customer"}, {"tag_key": "customer", "tag_value": TOP_CUSTOMER}, {"period": "day"}]
    with trial.timing("`POST /budgets`", API):
        for n in range(trial.size):
            budget = {"name": f"Budget {n}", "amount": f"{(1 + n % 20) / 100:.2f}", "stop": True}
            team.ask("POST", "/budgets", json=budget | kinds[n % len(kinds)])
    with trial.timing("An upload that uses up every budget", API):
        team.upload(jsonl([lines.attested(at=days_ago(0).isoformat(), tags={"customer": TOP_CUSTOMER})]))
    for route in ("/budgets", "/limits", "/alerts?limit=200"):
        found = trial.ask(f"`GET {route.partition('?')[0]}`", "GET", route)
        assert json.dumps(found).count("Budget ") >= trial.size, found
    trial.visit("Budgets", "budgets/", "Budget 0")
    trial.visit("Alerts", "alerts/", "Budget ")


def bills(trial: Trial) -> None:
    _team_with_calls(trial)
    models = [*MODELS, *(f"claude-own-{n}" for n in range(trial.size // 50))]
    charges = [
        (
            days_ago(5 + n // len(models) % (DAYS - 10)),
            models[n % len(models)],
            trial.chance.randrange(1, 9999),
        )
        for n in range(trial.size)
    ]
    file = "date,model,amount\n" + "".join(
        f"{day:%F},{model},{cents / 100:.2f}\n" for day, model, cents in charges
    )
    trial.ask(
        "`POST /bills`", "POST", "/bills", files={"file": ("bill.csv", file)}, data={"provider": "anthropic"}
    )
    billed = trial.ask("The bill check", "GET", "/bills/check")["billed"]
    assert Decimal(billed) * 100 == sum(cents for *_, cents in charges)
    days = f"from={days_ago(DAYS):%F}&to={days_ago(0):%F}"
    trial.visit("The bill check", f"bills/?{days}", MODELS[0])
    trial.visit("The bill check's CSV", f"bills/check.csv?{days}", models[-1])
