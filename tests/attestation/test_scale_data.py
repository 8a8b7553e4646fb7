"""The scale benchmark writes most of its calls straight into the tables. They must be as an upload's are."""

from attestation.queries.groups import groups
from attestation.queries.misses import MissCause, cache_waste
from attestation.storage import columns, uploads
from attestation.storage.recounting import wrong_days
from benchmarks.scale.filling import Filling
from benchmarks.scale.logs import LATECOMER, Company
from budgetui.ledger.filters import Filter
from tests.attestation.logs import ingest


def test_drawn_calls_agree_with_their_totals_and_can_be_deleted(team, run_jobs, monkeypatch):
    monkeypatch.setattr(columns, "PARTITION_SIZE", 512)
    monkeypatch.setattr(Company, "DAYS", 10)
    company = Company(200)
    upload = ingest(team, map(str.strip, company.lines()))
    filling = Filling(upload, 800)
    filling.write()
    company.late_input += filling.late_input
    company.late_output += filling.late_output

    found = groups(team, Filter(), ["tag:customer"], limit=1)
    assert (found.groups[0].values, found.groups[0].sums.actual) == ((LATECOMER,), company.latecomers_cost)
    assert (found.whole.sums.calls, wrong_days(team)) == (1000, [])
    waste = cache_waste(team, Filter())
    assert waste.judged == 800 and waste.of(MissCause.EXPIRED)
    uploads.delete(upload)
    run_jobs()
    assert groups(team, Filter(), ["model"]).count == 0
