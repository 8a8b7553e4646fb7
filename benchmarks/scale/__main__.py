"""python -m benchmarks.scale [ingest] [growth] [crowd]. DATABASE_URL runs it on PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.scale import logs, pages, usage
from tests.attestation.installs import Site

USERS = 20


@contextmanager
def new_site() -> Iterator[Site]:
    with TemporaryDirectory() as folder, Site(Path(folder) / "data") as site:
        site.open("--processes", "2")
        yield site


def log_for(site: Site, count: int, seed: int = 0, tagged: bool = False) -> Path:
    return logs.write(site.folder.with_name("log.jsonl"), logs.lines(count, seed=seed, tagged=tagged))


def read(site: Site, log: Path, count: int) -> None:
    upload = site.send(log)
    while (state := site.api.get(upload).json())["status"] in ("queued", "running"):
        time.sleep(0.5)
    assert state["added"] + state["duplicates"] == count, state


def measure_ingest(lines: int, tagged: bool) -> None:
    with new_site() as site:
        log = log_for(site, lines, tagged=tagged)
        read(site, logs.write(log.with_name("first.jsonl"), logs.lines(10, seed=1)), 10)
        overview = pages.report_pages(site)["Overview"]
        before = logs.baseline_seconds(log)
        cpu, started = usage.cpu_seconds(site), time.perf_counter()
        read(site, log, lines)
        overview().raise_for_status()
        cpu, elapsed = usage.cpu_seconds(site) - cpu, time.perf_counter() - started
        loop_cpu, loop_elapsed = (
            sum(pair) / 2 for pair in zip(before, logs.baseline_seconds(log), strict=True)
        )
        click.echo(f"{lines:,} lines, from upload to charts, against the json.loads loop:")
        click.echo(f"  CPU      {cpu:6.1f} s / {loop_cpu:.1f} s = {cpu / loop_cpu:.2f}")
        click.echo(f"  elapsed  {elapsed:6.1f} s / {loop_elapsed:.1f} s = {elapsed / loop_elapsed:.2f}")
        click.echo(f"  the worker's peak memory: {usage.worker_peak_megabytes(site):.0f} MB")


def measure_growth(lines: int, tagged: bool) -> None:
    few, many = lines // 10, lines * 10
    with new_site() as large:
        log = log_for(large, many, tagged=tagged)
        cpu = usage.cpu_seconds(large)
        read(large, log, many)
        cpu, size = usage.cpu_seconds(large) - cpu, usage.database_bytes(large) / many
        click.echo(f"{many:,} lines: {cpu:.0f} s of CPU, {size:.0f} bytes a call")
        click.echo(f"  the worker's peak memory: {usage.worker_peak_megabytes(large):.0f} MB")
        log.unlink()
        with new_site() as small:
            read(small, log_for(small, few, tagged=tagged), few)
            compare(f"Pages at {few:,} and at {many:,} calls:", pages.side_by_side(small, large))


def measure_crowd(lines: int, tagged: bool) -> None:
    with new_site() as site:
        read(site, log_for(site, lines // 10, tagged=tagged), lines // 10)
        log = log_for(site, lines, seed=1, tagged=tagged)
        visits = pages.report_pages(site) | {"Preview": pages.preview(site)}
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


MEASURES = {"ingest": measure_ingest, "growth": measure_growth, "crowd": measure_crowd}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--lines", default=1_000_000, help="`growth` compares a tenth of this with ten times it.")
@click.option(
    "--tagged", is_flag=True, help="Give each call a project out of 5, and a user out of a million."
)
def main(parts: tuple[str, ...], lines: int, tagged: bool) -> None:
    for part in parts or MEASURES:
        MEASURES[part](lines, tagged)


if __name__ == "__main__":
    main()
