"""What the server's processes have used, from Linux's /proc."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from tests.attestation.installs import Site

_PROC = Path("/proc")
_PARENT, _SESSION, _CHILDREN_USER_TIME, _CHILDREN_SYSTEM_TIME = 1, 3, 13, 14


def _status(process: Path) -> list[str]:
    with suppress(OSError):
        return (process / "stat").read_text().rpartition(")")[2].split()
    return []


def cpu_seconds(site: Site) -> float:
    """Of the web server, the worker and, on this host, PostgreSQL's processes for this database."""
    assert site.process
    seconds, ticks = 0.0, 0
    for process in _PROC.glob("[0-9]*"):
        status = _status(process)
        with suppress(OSError):
            of_database = site.database and site.database.encode() in (process / "cmdline").read_bytes()
            if status and (int(status[_SESSION]) == site.process.pid or of_database):
                # The clock that clock_getcpuclockid names. /proc counts in ticks, too coarse for one page.
                seconds += time.clock_gettime(~int(process.name) << 3 | 2)
                ticks += int(status[_CHILDREN_USER_TIME]) + int(status[_CHILDREN_SYSTEM_TIME])
    return seconds + ticks / os.sysconf("SC_CLK_TCK")


def _processes(site: Site) -> list[Path]:
    assert site.process
    return [each for each in _PROC.glob("[0-9]*") if _status(each)[_SESSION:][:1] == [str(site.process.pid)]]


def _peak_megabytes(process: Path) -> float:
    with suppress(OSError):
        return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text()))) * 1024 / 1e6
    return 0


def megabytes(site: Site) -> float:
    """What the server's processes hold now. A page that several of them share counts once."""
    sizes = (re.findall(r"Pss:\s+(\d+)", (each / "smaps_rollup").read_text())[0] for each in _processes(site))
    return sum(map(int, sizes)) * 1024 / 1e6


def _of_worker(site: Site) -> list[Path]:
    worker = str(site.worker_pid())
    return [each for each in _processes(site) if worker in (each.name, *_status(each)[_PARENT:][:1])]


def worker_peak_megabytes(site: Site) -> float:
    """The worker's own peak so far, plus that of the process which is now reading a file for it."""
    return sum(map(_peak_megabytes, _of_worker(site)))


def web_peak_megabytes(site: Site) -> float:
    return max(map(_peak_megabytes, set(_processes(site)) - set(_of_worker(site))))


def database_bytes(site: Site) -> int:
    if not site.database:
        return int((site.folder / "budgetui.sqlite3").stat().st_size)
    with site.queries() as query:
        return int(query("SELECT pg_database_size(current_database())")[0][0])
