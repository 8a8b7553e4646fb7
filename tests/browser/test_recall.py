import pytest
from playwright.sync_api import expect

from tests.client.provider import serving
from tests.probes import planted

pytestmark = pytest.mark.slow


def test_connect_a_model_measure_it_and_draft_its_cap(page):
    with serving() as model:
        model.answer = planted.answer
        page.get_by_role("link", name="Samples and recall").click()
        page.get_by_role("link", name="Connections").click()
        page.get_by_role("link", name="Add a connection").click()
        for label, text in {
            "Name": "Local",
            "URL": model.url,
            "API key": "key",
            "Model": "gpt-4o",
        }.items():
            page.get_by_label(label, exact=True).fill(text)
        page.get_by_role("button", name="Save connection").click()
        page.get_by_role("button", name="Test").click()
        expect(page.get_by_text("Local works")).to_be_visible()

        page.get_by_role("link", name="Measure recall").click()
        design = {"Window": planted.WINDOW, "Fills": "15, 35, 90", "Depths": 7, "Repeats": 1}
        for label, value in design.items():
            page.get_by_label(label).fill(str(value))
        page.get_by_role("button", name="See the cost").click()
        expect(page.get_by_text("This will make 23 calls to gpt-4o, for about $0.1")).to_be_visible()
        page.get_by_role("button", name="Start measuring").click()
        expect(page.get_by_role("link", name="Run again")).to_be_visible()

    expect(page.get_by_text("cannot support a cap for 90% recall")).to_be_visible()
    expect(page.locator(".chart-plot.js-plotly-plot")).to_have_count(4)
    page.get_by_label("Recall wanted").fill("60")
    page.get_by_role("button", name="Find the cap").click()
    page.get_by_role("button", name="Put it in a draft").click()
    expect(page.get_by_text("gpt-4o: Recall stays at 60% or more up to 1,")).to_be_visible()
