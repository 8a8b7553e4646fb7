"""The parts that read a team's calls, and those that look after them."""

from benchmarks.sweep.inputs import (
    DAYS,
    MODELS,
    RUNAWAY,
    TOP_CUSTOMER,
    conversation,
    days_ago,
    jsonl,
    traffic,
)
from benchmarks.sweep.trials import COMMAND, PAGE, Trial

_MONTH = f"months/{days_ago(45):%Y-%m}"
_DAYS = f"from={days_ago(DAYS):%F}&to={days_ago(0):%F}"
# Each with its URL, and something of the calls that it must show.
PAGES = {
    "The overview": ("", MODELS[0]),
    "Drift": ("drift/", MODELS[0]),
    "Months": ("months/", _MONTH),
    "A month": (f"{_MONTH}/", MODELS[0]),
    "A month by customer": (f"{_MONTH}/?by=customer", TOP_CUSTOMER),
    "A month's CSV": (f"{_MONTH}/summary.csv", MODELS[0]),
    "A month's days as CSV": (f"{_MONTH}/days.csv", MODELS[0]),
    "The statement": (f"{_MONTH}/statement/?by=customer", TOP_CUSTOMER),
    "The statement's CSV": (f"{_MONTH}/statement.csv?by=customer", TOP_CUSTOMER),
    "Explore by project and customer": (f"explore/?by=project&by=customer&{_DAYS}", TOP_CUSTOMER),
    "Explore's CSV by conversation": (f"explore/export.csv?by=conversation&{_DAYS}", RUNAWAY),
    "Calls, most expensive first": (f"calls/?sort=cost&{_DAYS}", MODELS[2]),
    "Calls of a customer as CSV": (f"calls/export.csv?tag=customer:{TOP_CUSTOMER}&{_DAYS}", RUNAWAY),
    "Conversations": (f"conversations/?{_DAYS}", RUNAWAY),
    "A spike": (f"explore/day/?from={days_ago(5):%F}", RUNAWAY),
    "What to cut": (f"savings/?{_DAYS}", "saving="),
    "What if": (f"savings/what-if/?on={MODELS[1]}&{_DAYS}", MODELS[2]),
}
ROUTES = {
    "/report?by=customer&by=day": TOP_CUSTOMER,
    "/calls?limit=1000": MODELS[0],
    "/conversations": RUNAWAY,
    "/spikes": RUNAWAY,
    "/savings": "cache_waste",
    "/gate": MODELS[0],
}


def reading(trial: Trial) -> None:
    team = trial.team()
    team.upload(jsonl(traffic(trial.chance, trial.size)))
    assert team.calls == trial.size
    for feature, (url, shows) in PAGES.items():
        trial.visit(feature, url, shows)
    for route, shows in ROUTES.items():
        assert shows in str(trial.ask(f"`GET {route.partition('?')[0]}`", "GET", route)), route
    month = team.get(f"{_MONTH}/")
    with trial.timing("Reviewing a month", PAGE):
        assert "is marked as reviewed" in team.submit(month, "[name=figures]").text
    team.upload(jsonl(conversation(trial.chance, "late", days_ago(45), 3, customer=TOP_CUSTOMER)))
    trial.visit("A month that changed since its review", f"{_MONTH}/", "since-review")


def long_conversation(trial: Trial) -> None:
    team = trial.team()
    team.upload(jsonl(conversation(trial.chance, RUNAWAY, days_ago(5), trial.size)))
    trial.visit("One long conversation", f"conversations/one/?id={RUNAWAY}", f"{trial.size:,}")


def upkeep(trial: Trial) -> None:
    """A backup holds every team, so this has an install of its own."""
    site, backup = trial.servers.new(), trial.folder / "backup.zip"
    team = trial.team(site)
    team.upload(jsonl(traffic(trial.chance, trial.size)))
    with trial.timing("`budgetui check-totals`", COMMAND):
        assert f"{team.slug}: the totals are exact" in site.run("check-totals").stdout
    with trial.timing("`budgetui backup`", COMMAND):
        site.run("backup", backup)
    with trial.timing("Erasing a customer", PAGE):
        team.submit(team.get("retention/"), key="customer", value=TOP_CUSTOMER, confirmed=1)
    assert not team.ask("GET", f"/report?tag=customer:{TOP_CUSTOMER}")["calls"]
    with trial.timing("Expiring old months", PAGE):
        team.submit(team.get("retention/"), months=1, confirmed=1)
    report = team.ask("GET", "/report")
    assert report["calls_kept_from"] and report["calls"] == trial.size
    site.kill()
    with trial.timing("`budgetui restore`", COMMAND):
        site.run("restore", "--overwrite", backup)
    with site.queries() as query:
        assert query("SELECT COUNT(*) FROM attestation_call") == [(trial.size,)]
