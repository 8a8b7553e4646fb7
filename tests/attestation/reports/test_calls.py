import pytest

from attestation.models import Call
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import csv_rows, link, words

CALLS = "/t/acme/calls/"


def ids(page):
    return [call.record.id.removeprefix("msg_0123456789abcdef_") for call in page.context["calls"]]


def named(name, **changes):
    return line(requestId=f"msg_0123456789abcdef_{name}", **changes)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("from=&to=&model=&kind=&only=&upload=&tag=&q=", "cba"),
        ("from=2026-11-02&to=2026-11-02", "b"),
        ("model=+GPT-4o+", "b"),
        ("kind=substituted", "a"),
        ("requested=(none)", "c"),
        ("tag=project:x", "ba"),
        ("tag=project:x&tag=customer:+y", "b"),
        ("tag=project:", "c"),
        ("q=+msg_0123456789abcdef_b", "b"),
        ("upload={upload}", "c"),
    ],
)
def test_filters(team, as_viewer, query, found):
    alias = {"requestedModel": "gpt-4o", "servedModel": "gpt-4o-2024-08-06"}
    first = named("a", at="2026-11-01T12:00:00Z", tags={"project": "x"})
    ingest(
        team, [first, named("b", at="2026-11-02T12:00:00Z", tags={"project": "x", "customer": "y"}, **alias)]
    )
    upload = ingest(team, [named("c", at="2026-11-03T12:00:00Z", requestedModel=None)])
    assert ids(as_viewer.get(f"{CALLS}?{query.format(upload=upload.pk)}")) == list(found)


def test_paging_keeps_the_filter_and_shows_each_call_once(team, as_viewer):
    ingest(team, [named(n, at=f"2026-11-10T12:{n:02}:00Z") for n in range(60)] + [line(servedModel="gpt-5")])
    first = as_viewer.get(f"{CALLS}?served=claude-opus-4-8")
    second = as_viewer.get(link(first, "Older ›"))
    assert "60 calls cost $45.00. The requested models would have cost $90.00, a gap of −$45.00." in words(
        second
    )
    assert ids(first) + ids(second) == [str(n) for n in reversed(range(60))]
    assert ids(as_viewer.get(link(second, "‹ Newer"))) == ids(first)


def test_no_match_differs_from_nothing_yet(team, as_viewer):
    ingest(team, [line()])
    assert "No calls match" in words(as_viewer.get(f"{CALLS}?model=gpt-5"))


def call_page(team, client, logged):
    ingest(team, [logged])
    return words(client.get(f"{CALLS}{Call.objects.get().pk}/"))


def test_a_call_shows_each_line_for_both_models_and_where_its_rate_came_from(team, as_viewer):
    usage = {"input_tokens": 100_000, "output_tokens": 10_000, "cache_read_input_tokens": 50_000}
    declined = {"type": "message", "model": "claude-fable-5", "input_tokens": 100_000, "output_tokens": 1_000}
    usage["iterations"] = [declined, {**usage, "type": "fallback_message", "model": "claude-opus-4-8"}]
    seen = call_page(team, as_viewer, line(usage=usage))
    assert "This call cost $1.825, against an estimate of $1.55: a gap of +$0.275." in seen
    actual, _, estimated = seen.partition("Estimated at the price of the model that was requested")
    assert "Cache reads 50,000 $0.50 / 1M $0.025" in actual and "Declined attempt: claude-fable-5" in actual
    assert "Cache reads 50,000 $1.00 / 1M $0.05" in estimated and "Declined" not in estimated
    assert "Price list: claude-opus-4-8" in actual and "Price list: claude-fable-5" in estimated


def test_a_gateways_name_is_said_to_be_estimated_at_the_served_price(team, as_viewer):
    assert "Estimated at the same price" in call_page(team, as_viewer, line(requestedModel="team-default"))


def test_an_unpriced_call_shows_no_money(team, as_editor):
    seen = call_page(team, as_editor, line(servedModel="house-model"))
    assert "No price is known for house-model" in seen and "$" not in seen


def test_another_teams_call_and_upload_show_nothing(team, other_team, as_viewer):
    theirs = ingest(other_team, [line()], name="secret.jsonl")
    assert as_viewer.get(f"{CALLS}{Call.objects.get().pk}/").status_code == 404
    ingest(team, [line()])
    seen = words(as_viewer.get(f"{CALLS}?upload={theirs.pk}"))
    assert "No calls match" in seen and "secret" not in seen


@pytest.mark.parametrize("query", ["", "tag=a:1&tag=b:2", "upload={upload}", "q=msg_0123456789abcdef_a"])
def test_any_filter_shows_its_count_and_total(team, as_viewer, query):
    upload = ingest(team, [named("a", tags={"a": "1", "b": "2"})])
    assert "1 call cost $0.75" in words(as_viewer.get(f"{CALLS}?{query.format(upload=upload.pk)}"))


def test_a_mistyped_tag_keeps_the_filter_in_force(team, as_viewer):
    ingest(team, [line(tags={"project": "search"})])
    page = as_viewer.get(f"{CALLS}?served=claude-opus-4-8&tag=project:search&tag=customer")
    assert page.context["carried"] == [("served", "claude-opus-4-8"), ("tag", "project:search")]
    assert 'value="customer"' in page.text and "Write a tag as key:value" in words(page)
    near = link(as_viewer.get(f"{CALLS}?tag=Project:Search"), "project: search")
    assert len(as_viewer.get(near).context["calls"]) == 1


def test_the_export_holds_every_matching_call_and_opens_in_japanese_excel(team, as_viewer):
    team.time_zone = "Asia/Tokyo"
    team.save()
    ingest(team, [line(tags={"部署": "髙橋①,営業"}) for _ in range(60)] + [line(servedModel="house-model")])
    page = as_viewer.get(f"{CALLS}?tag=部署:髙橋①,営業")
    content = as_viewer.get(link(as_viewer.get(link(page, "Older ›")), "Export CSV")).getvalue()
    assert content.startswith(b"\xef\xbb\xbf") and content.count(b"\r\n") == 61
    rows = csv_rows(as_viewer.get(f"{CALLS}export.csv"))
    assert {(row["time"], row["tag:部署"], row["actual_usd"]) for row in rows} == {
        ("2026-11-10 21:00:00+09:00", "髙橋①,営業", "0.75"),
        ("2026-11-10 21:00:00+09:00", "", ""),
    }
