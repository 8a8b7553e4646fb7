"""Timing the pages: alone on a small and a large team, and for many users during an ingest."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

import httpx2

from benchmarks.scale.logs import LATECOMER, Company
from tests.attestation.installs import Site
from tests.profiles.pages import Fields

Visit = Callable[[], httpx2.Response]
Times = dict[str, list[float]]


def all_days() -> str:
    today = datetime.now(UTC).date()
    return f"from={today - timedelta(Company.DAYS + 1)}&to={today}"


def addresses() -> dict[str, str]:
    month = f"{datetime.now(UTC) - timedelta(days=60):%Y-%m}"
    days = f"from={month}-01&to={month}-28"
    return {
        "Overview": "",
        "Drift": "drift/",
        "Months": "months/",
        "Month": f"months/{month}/",
        "Month, by customer": f"months/{month}/?by=customer",
        "Month, change by customer": f"months/{month}/?change=customer",
        "Month of one customer": f"months/{month}/?tag=customer:{LATECOMER}",
        "Statement by project": f"months/{month}/statement/?by=project",
        "Statement by customer": f"months/{month}/statement/?by=customer",
        "Explore": "explore/",
        "Explore by customer": "explore/?by=customer",
        "Explore by project and customer": "explore/?by=project&by=customer",
        "Explore by user": "explore/?by=user",
        "Explore all time": f"explore/?{all_days()}",
        "Explore all time by customer": f"explore/?by=customer&{all_days()}",
        "Conversations": "conversations/",
        "Conversations, by waste": "conversations/?sort=waste",
        "Conversations of one customer": f"conversations/?tag=customer:{LATECOMER}",
        "What to cut": "savings/",
        "What if": "savings/what-if/?on=claude-haiku-4-5",
        "Calls": "calls/",
        "Most expensive calls of a month": f"calls/?sort=cost&{days}",
        "Drifted calls of a month": f"calls/?kind=substituted&{days}",
        "Calls of one user": "calls/?tag=user:u999",
    }


def report_pages(site: Site) -> dict[str, Visit]:
    visits: dict[str, Visit] = {name: partial(site.browser.get, path) for name, path in addresses().items()}
    later = partial(site.browser.get, "", headers={"HX-Trigger": "slow-parts"})
    return visits | {"Overview, the parts fetched later": later, "Gate": partial(site.api.get, "/gate")}


def first_group(explored: httpx2.Response) -> list[str]:
    """The words of the first row that Explore lists."""
    row = explored.text.partition('id="groups"')[2].partition("<tbody>")[2].partition("</tr>")[0]
    return re.sub(r"<[^>]*>", " ", row).split()


def preview(site: Site) -> Visit:
    fields = Fields(site.browser.get("profiles/2/")).values
    return partial(site.browser.post, "profiles/preview/", data=fields, headers={"HX-Request": "true"})


def seconds(visit: Visit) -> float:
    started = time.perf_counter()
    visit().raise_for_status()
    return time.perf_counter() - started


def beside_a_month(
    small: Site, large: Site, rounds: int = 5
) -> Iterator[tuple[str, tuple[float, float, float]]]:
    """For each page of the large site: the median time of the small one's month, its own, and its first.

    The two are taken in turns, so that a busy machine slows both.
    """
    month = report_pages(small)["Month"]
    month().raise_for_status()
    for name, visit in report_pages(large).items():
        pairs = [(seconds(month), seconds(visit)) for _ in range(rounds)]
        yield name, (median(pair[0] for pair in pairs), median(pair[1] for pair in pairs), pairs[0][1])


def crowd(visits: dict[str, Visit], users: int, rounds: int) -> dict[str, float]:
    """Median times while users go from page to page with no pause. Any error ends the benchmark."""
    times: Times = defaultdict(list)
    names = list(visits)

    def browse(user: int) -> None:
        for step in range(user, user + rounds * len(names)):
            name = names[step % len(names)]
            times[name].append(seconds(visits[name]))

    with ThreadPoolExecutor(users) as pool:
        list(pool.map(browse, range(users)))
    return {name: median(times[name]) for name in names}
