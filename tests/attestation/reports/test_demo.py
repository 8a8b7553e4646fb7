from datetime import UTC, datetime, timedelta

from attestation.months import Month
from attestation.prices.book import book_for
from attestation.queries.totals import totals
from attestation.reports import demo
from attestation.reports.demo_calls import demo_log
from attestation.reports.events import events_of
from attestation.reports.exploring import last_days
from attestation.reports.models import Note, Review
from attestation.reports.period import Period
from attestation.reports.selection import Selection
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums, report
from budgetui.server.demo import tasks
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import words


def test_the_demo_shows_every_kind_of_event_and_leaves_with_nothing_else(
    team, as_owner, run_jobs, monkeypatch
):
    monkeypatch.setattr(tasks, "APPS", (demo,))
    ingest(team, [line(at="2020-01-01T00:00:00Z")])
    as_owner.post("/t/acme/months/2020-01/notes/", {"text": "Mine"})
    own = report(totals(team))
    as_owner.post("/t/acme/demo/load/")
    run_jobs()

    events = events_of(Period.read(Selection(team, Filter(), ""), *last_days(90, team.today())))
    assert [((team.today() - event.first).days, event.title) for event in events] == [
        (42, "A price changed"),
        (36, "claude-fable-5 → claude-opus-4-8"),
        (18, "An unusually expensive day"),
        (16, "gpt-4o began to resolve to gpt-4o-2024-11-20"),
        (12, "A log may be missing"),
        (9, "claude-haiku-4-5 → claude-sonnet-4-6"),
        (3, "An unusually expensive day"),
    ]
    assert "“release: r42” accounts for" in words(as_owner.get("/t/acme/"))
    sums = Sums.of(totals(team))
    assert (
        sums.unpriced_models == {"acme-ft-7b"}
        and sums.cache_unknown_calls
        and sums.calls > sums.verified_calls
    )
    assert all(kind.savings for kind in as_owner.get("/t/acme/savings/").context["kinds"])
    last_month = Month.of(team.today()).previous
    assert "Changed since review" in words(as_owner.get(f"/t/acme/months/{last_month}/"))
    assert "Nothing has changed since" in words(as_owner.get(f"/t/acme/months/{last_month.previous}/"))

    as_owner.post("/t/acme/demo/remove/")
    run_jobs()
    assert report(totals(team)) == own
    assert [note.text for note in Note.objects.all()] == ["Mine"]
    assert not Review.objects.exists() and not book_for(team).terms


def test_the_calls_are_seeded_and_stop_at_the_present():
    now = datetime(2027, 3, 1, 12, tzinfo=UTC)
    earlier, later = list(demo_log(now)), list(demo_log(now + timedelta(hours=3)))
    assert len(earlier) < len(later) and later[: len(earlier)] == earlier
