"""python -m benchmarks.scale [ingest] [growth] [crowd]. DATABASE_URL runs it on PostgreSQL."""

import csv
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.scale import logs, pages, usage
from tests.attestation.installs import Site

USERS = 20
MAIN_PAGES = ("Overview", "Drift", "Months", "Month", "Explore", "What to cut", "Calls", "Gate")
FEW_CALLS = 1000
LINES_A_FILE = 1_000_000


@contextmanager
def new_site() -> Iterator[Site]:
    with TemporaryDirectory() as folder, Site(Path(folder) / "data") as site:
        site.open("--processes", "2")
        yield site


def log_for(site: Site, text: Iterator[str]) -> Path:
    return logs.write(site.folder.with_name("log.jsonl"), text)


def read(site: Site, log: Path, count: int) -> float:
    """Returns the worker's peak memory."""
    upload, peak, polls = site.send(log), 0.0, 0
    while (state := site.api.get(upload).json())["status"] in ("queued", "running"):
        time.sleep(0.25)
        if (polls := polls + 1) % 8 == 0:
            peak = max(peak, usage.worker_peak_megabytes(site))
    assert state["added"] + state["duplicates"] == count, state
    return max(peak, usage.worker_peak_megabytes(site))


def timed_read(site: Site, log: Path, count: int) -> tuple[float, float, float]:
    """The elapsed and the CPU seconds until the overview has loaded, and the worker's peak memory."""
    cpu, started = usage.cpu_seconds(site), time.perf_counter()
    peak = read(site, log, count)
    site.browser.get("").raise_for_status()
    return time.perf_counter() - started, usage.cpu_seconds(site) - cpu, peak


def fill(site: Site, count: int) -> logs.Company:
    company = logs.Company(count)
    read(site, log_for(site, company.lines()), count)
    return company


def measure_ingest(lines: int) -> None:
    time_ingest("with no tags, against a loop that sums", logs.lines(lines), lines, logs.summing_seconds)
    time_ingest("of a company, against json.loads", logs.Company(lines).lines(), lines, logs.parsing_seconds)


def time_ingest(
    title: str, text: Iterator[str], lines: int, baseline: Callable[[Path], tuple[float, float]]
) -> None:
    with new_site() as site:
        read(site, log_for(site, logs.lines(10, seed=1)), 10)
        site.browser.get("").raise_for_status()
        log = log_for(site, text)
        before = baseline(log)
        elapsed, cpu, peak = timed_read(site, log, lines)
        loop_cpu, loop_elapsed = (sum(pair) / 2 for pair in zip(before, baseline(log), strict=True))
        click.echo(f"{lines:,} lines {title}, from upload to charts:")
        click.echo(f"  CPU      {cpu:6.1f} s / {loop_cpu:.1f} s = {cpu / loop_cpu:.2f}")
        click.echo(f"  elapsed  {elapsed:6.1f} s / {loop_elapsed:.1f} s = {elapsed / loop_elapsed:.2f}")
        own = usage.worker_peak_megabytes(site)
        click.echo(f"  the worker's peak memory: {own:.0f} MB, and {peak:.0f} MB with its reader's")


def draw(site: Site, count: int) -> logs.Company:
    """Upload a few of the calls, and have the rest written straight into the tables."""
    company = fill(site, FEW_CALLS)
    code = f"from benchmarks.scale.filling import fill; fill({count - FEW_CALLS})"
    command = [sys.executable, "manage.py", "shell", "--verbosity", "0", "--command", code]
    tokens, output = map(int, subprocess.check_output(command, env=site.env).split())
    company.late_input += tokens
    company.late_output += output
    return company


def measure_growth(lines: int) -> None:
    many = lines * 10
    with new_site() as large:
        started = time.perf_counter()
        company = draw(large, many)
        elapsed, size = time.perf_counter() - started, usage.database_bytes(large) / many
        click.echo(f"{many:,} calls, stored in {elapsed:.0f} s, at {size:.0f} bytes a call")
        time_pages(large)
        check_latecomer(large, company.latecomers_cost)
        click.echo(f"The largest web process's peak memory: {usage.web_peak_megabytes(large):.0f} MB")
        time_further_uploads(large, min(lines, LINES_A_FILE))


def time_further_uploads(site: Site, lines: int) -> None:
    for seed in range(1, 4):
        log = log_for(site, logs.Company(lines, seed).lines())
        elapsed, cpu, peak = timed_read(site, log, lines)
        ratio = elapsed / logs.parsing_seconds(log)[1]
        click.echo(f"{lines:,} more: {elapsed:.1f} s, {ratio:.1f} loops, CPU {cpu:.1f} s, peak {peak:.0f} MB")


def check_latecomer(site: Site, cost: Decimal) -> None:
    [first] = site.api.get("/report", params={"by": "customer", "limit": 1}).json()["groups"]
    assert (first["values"], Decimal(first["actual"])) == ([logs.LATECOMER], cost), first
    query = f"?by=customer&{pages.all_days()}"
    exported = site.browser.get(f"explore/export.csv{query}").content.decode("utf-8-sig")
    row = next(csv.DictReader(exported.splitlines()))
    assert (row["customer"], Decimal(row["actual_usd"])) == (logs.LATECOMER, cost), row
    listed = pages.first_group(site.browser.get(f"explore/{query}&exact=1"))
    assert (listed[0], Decimal(listed[1].lstrip("$").replace(",", ""))) == (logs.LATECOMER, cost), listed
    click.echo(f"The latecomer is first on the page, in the CSV and in the API, at exactly ${cost}.")


def time_pages(large: Site) -> None:
    with new_site() as small:
        fill(small, FEW_CALLS)
        click.echo(f"Milliseconds: page | a month on {FEW_CALLS:,} calls | median | first visit | ratio")
        for name, (month, usual, first) in pages.beside_a_month(small, large):
            times = " | ".join(f"{1000 * each:,.0f}" for each in (month, usual, first))
            click.echo(f"| {name} | {times} | {usual / month:.1f} |")


def measure_crowd(lines: int) -> None:
    with new_site() as site:
        fill(site, lines // 10)
        log = log_for(site, logs.Company(lines, seed=1).lines())
        visits = {name: visit for name, visit in pages.report_pages(site).items() if name in MAIN_PAGES}
        visits["Preview"] = pages.preview(site)
        pages.crowd(visits, users=4, rounds=1)
        idle = pages.crowd(visits, USERS, rounds=1)
        upload = site.send(log)
        while not site.api.get(upload).json()["added"]:
            time.sleep(0.2)
        busy = pages.crowd(visits, USERS, rounds=1)
        assert site.api.get(upload).json()["status"] == "running", "The ingest ended first: use more lines."
        compare(
            f"{USERS} users, idle and during an ingest:", {name: (idle[name], busy[name]) for name in idle}
        )


def compare(title: str, times: dict[str, tuple[float, float]]) -> None:
    click.echo(title)
    for name, (first, second) in times.items():
        click.echo(f"  {name:26} {first * 1000:6.0f} ms {second * 1000:6.0f} ms  {second / first:.2f}")


MEASURES: dict[str, Callable[[int], None]] = {
    "ingest": measure_ingest,
    "growth": measure_growth,
    "crowd": measure_crowd,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--lines", default=1_000_000, help="`growth` stores ten times as many.")
def main(parts: tuple[str, ...], lines: int) -> None:
    for part in parts or ("ingest", "growth", "crowd"):
        MEASURES[part](lines)


if __name__ == "__main__":
    main()
