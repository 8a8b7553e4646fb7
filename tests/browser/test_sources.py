import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from playwright.sync_api import expect

from tests.attestation.logs import line
from tests.live.sending import Tracing, chat, jsonl
from tests.servers import wait_for

pytestmark = pytest.mark.slow


def program_of(page, server):
    return server.program(server.key(page.team_slug))


def test_a_source_appears_by_itself_and_an_editor_deletes_one_of_its_days(page, server):
    program = program_of(page, server)
    page.get_by_role("link", name="Connect a tool").click()
    page.get_by_text("OpenTelemetry", exact=True).click()
    expect(page.get_by_text(f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={server.url}/api/v1/otlp")).to_be_visible()

    lines = [line(at=f"2026-03-0{day}T12:00:00Z") for day in (1, 2, 2)]
    program.post("/calls?source=gateway", content=jsonl([*lines, line(inputTokens=-1)]))
    expect(page.get_by_role("row", name="gateway")).to_contain_text("2 Mar 2026")
    page.get_by_role("link", name="gateway").click()
    expect(page.get_by_role("row", name="inputTokens")).to_contain_text("This must not be negative.")

    page.get_by_label("First day").fill("2026-03-02")
    page.get_by_label("Last day").fill("2026-03-02")
    page.get_by_role("button", name="Count the calls").click()
    expect(page.get_by_text("2 calls would be removed.")).to_be_visible()
    page.get_by_role("button", name="Delete calls").click()
    expect(page.get_by_text("1 held nowhere else")).to_be_visible()


def test_an_attribute_becomes_a_tag_and_its_budget_raises_an_alert(page, server):
    program, tracing = program_of(page, server), Tracing()

    def send(number):
        tracing.call(chat(number, **{"customer.id": "globex"}))
        body = encode_spans(tracing.spans[-1:]).SerializeToString()
        program.post("/otlp/v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"})
        wait_for(lambda: program.get("/report").json()["calls"] == number)

    send(1)
    page.goto(f"{page.team_url}sources/tags/")
    page.get_by_role("button", name="Keep customer.id as a tag").click()
    expect(page.get_by_role("button", name="Remove customer.id")).to_be_visible()
    send(2)

    page.get_by_role("link", name="Budgets and alerts").click()
    page.get_by_role("link", name="New budget").first.click()
    page.get_by_label("Name").fill("Globex")
    page.get_by_label("Amount", exact=True).fill("1")
    page.get_by_label("Tag", exact=True).fill("customer.id")
    page.get_by_label("Tag value").fill("Globex")
    expect(page.get_by_text("globex", exact=True)).to_be_visible()
    page.get_by_label("Tag value").fill("globex")
    page.get_by_role("button", name="Save budget").click()
    expect(page.get_by_text("75% of the budget")).to_be_visible()

    send(3)
    wait_for(lambda: "budget_100" in program.get("/alerts").text)
    page.goto(f"{page.team_url}alerts/")
    expect(page.get_by_text("The budget “Globex” is used up")).to_be_visible()


def test_a_webhooks_secret_is_shown_once_and_a_reload_adds_no_other(page, server):
    page.goto(f"{page.team_url}alerts/")
    page.get_by_role("link", name="Email and webhooks").click()
    page.get_by_label("Webhook URL").fill(f"{server.url}/hook")
    page.get_by_role("button", name="Add webhook").click()
    expect(page.get_by_text("whsec_")).to_be_visible()
    page.reload()
    expect(page.get_by_text("whsec_")).to_have_count(0)
    expect(page.get_by_role("button", name="Send a test")).to_have_count(1)
