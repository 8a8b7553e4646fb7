"""Millions of a company's calls in a fraction of an upload's time. It runs in `manage.py shell`.

DuckDB draws them as `logs.Company` does, but in conversations and with cache counts, and they go straight
into the tables.
"""

import math
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from django.db import connection, transaction
from duckdb import DuckDBPyConnection

from attestation.models import Call, DayTotal, Segment, Upload
from attestation.queries.scan import scanned_counts
from attestation.queries.search import CallSearch
from attestation.storage import bulk, columns, holdings, parquet
from attestation.storage.writer import Writer, first_number
from benchmarks.scale.logs import COMPANY_MODELS, CUSTOMERS, LATECOMER, SUBSTITUTES, USERS, Company
from budgetui.ledger.filters import Filter
from budgetui.ledger.identity import fingerprint
from budgetui.ledger.record import Record
from budgetui.ledger.shapes import shapes_of
from budgetui.ledger.tally import Tally
from budgetui.ledger.times import DAY

TAGS = ["conversation", "customer", "env", "project", "request", "user"]
COUNTS = ["count", "input", "output", "cache_read", "cache_write_5m"]
STEPS = 20
_FIELDS = ("id", "team_id", "fingerprint", "at", "shape_id", "record", "records")
_EULER = 0.5772
_RECORD = """concat(
    '{"id":"', name, '","at":', "at", ',"r":"', requested, '","s":"', served,
    '","u":{"i":', input, ',"o":', output, ',"cache_read":', cache_read,
    ',"cache_write_5m":', cache_write_5m, '},"tags":{"conversation":"', conversation,
    '","customer":"', customer, '","user":"', "user",
    '","project":"', project, '","env":"', env, '","request":"', request, '"}}'
)"""


# These are drawn once for a conversation, and the others for each call.
_OF_CONVERSATION = ("late", "model", "growth", "conversation")


def _hashed(name: str) -> str:
    drawn = f"n // {STEPS}" if name.startswith(_OF_CONVERSATION) else "n"
    return f"hash({drawn} + {fingerprint(name) << 30})"


def _chance(name: str) -> str:
    return f"({_hashed(name)} / {2.0**64})"


def _hexadecimal(name: str, digits: int) -> str:
    return f"left(lower(hex({_hashed(name)}) || hex({_hashed(name * 2)}) || '00000000'), {digits})"


def _by_rank(size: int, name: str) -> str:
    """The first n ranks weigh ln(n + ½) + Euler's constant, which can be solved for n."""
    weight = math.log(size + 0.5) + _EULER
    return f"floor(exp({weight} * {_chance(name)} - {_EULER}) - 0.5)::BIGINT"


def _copy_calls(path: Path) -> None:
    statement = f"COPY {Call._meta.db_table} ({', '.join(_FIELDS)}) FROM STDIN (FORMAT csv)"
    with path.open("rb") as file, connection.cursor() as cursor, cursor.copy(statement) as copy:
        shutil.copyfileobj(file, copy)
    path.unlink()
    connection.close()


class Filling:
    def __init__(self, upload: Upload, count: int) -> None:
        self.upload, self.count, self.writer = upload, count, Writer(upload.team)
        first = first_number(upload.team) + self.writer.state.numbered
        self.pks = range(first, first + count)
        self.late_input = self.late_output = 0
        self._began = time.time_ns() // 1000 - Company.DAYS * DAY
        self._routes = self._numbered_routes()
        self._copier = ThreadPoolExecutor(1)
        self._copied: Future[None] = self._copier.submit(lambda: None)

    def _numbered_routes(self) -> dict[str, tuple[str, Sequence[Any]]]:
        """Route 6n is the nth model answering for itself, and the five after it are its substitutes."""
        routes = [(asked, served) for asked in COMPANY_MODELS for served in (asked, *SUBSTITUTES)]
        shapes = shapes_of(Record(requested=r, served=s) for r, s in routes)
        self.writer.shapes.register(shapes)
        return {
            "route": ("BIGINT", list(range(len(routes)))),
            "requested": ("VARCHAR", [asked for asked, _ in routes]),
            "served": ("VARCHAR", [served for _, served in routes]),
            "writes": ("BOOLEAN", [served.startswith("claude") for _, served in routes]),
            "shape": ("BIGINT", [self.writer.shapes.numbers[shape] for shape in shapes]),
        }

    def write(self) -> None:
        for pks in self.partitions():
            with parquet.duck() as duck, transaction.atomic():
                self.draw(duck, pks)
                self.write_calls(duck)
                self.write_segment(duck, pks)
        self._copied.result()
        self.finish()

    def partitions(self) -> Iterator[range]:
        for start in range(
            self.pks.start // columns.PARTITION_SIZE * columns.PARTITION_SIZE,
            self.pks.stop,
            columns.PARTITION_SIZE,
        ):
            yield range(max(start, self.pks.start), min(start + columns.PARTITION_SIZE, self.pks.stop))

    def _drawn(self, pks: range) -> str:
        step, others = Company.DAYS * DAY // self.count, len(SUBSTITUTES)
        numbered = f"""
            SELECT id, id - {self.pks.start} AS n, 2 * n > {self.count} AND {_chance("late")} < 0.1 AS late
            FROM range({pks.start}, {pks.stop}) AS numbers(id)"""
        usual_route = f"""{others + 1} * {_by_rank(len(COMPANY_MODELS), "model")}
            + if({_chance("drift")} < 0.02, 1 + {_hashed("served")} % {others}, 0)::BIGINT"""
        return f"""
            SELECT id, late, 'msg_' || {_hexadecimal("id", 24)} AS name,
                ({self._began} + n * {step}) // 1000000 * 1000000 AS "at",
                if(late, {(others + 1) * COMPANY_MODELS.index("gpt-4o")}, {usual_route}) AS route,
                (200 + {_hashed("growth")} % 1800)::BIGINT AS growth, 5000 + n % {STEPS} * growth AS prompt,
                if(late OR n % {STEPS} = 0 OR {_chance("miss")} < 0.05, 0, prompt - growth) AS cache_read,
                prompt * if(late, 3, 1) - cache_read AS fresh,
                {_hexadecimal("conversation", 32)} AS conversation,
                (1 + {_hashed("output")} % 1024)::BIGINT AS output,
                if(late, '{LATECOMER}', 'c' || {_by_rank(CUSTOMERS, "customer")}) AS customer,
                'u' || {_by_rank(USERS, "user")} AS "user", 'p' || {_hashed("project")} % 8 AS project,
                if(n % 5 = 0, 'staging', 'prod') AS env, {_hexadecimal("request", 32)} AS request
            FROM ({numbered})"""

    def draw(self, duck: DuckDBPyConnection, pks: range) -> None:
        """Make the table `calls`."""
        duck.execute(f"CREATE TEMPORARY TABLE drawn AS {self._drawn(pks)}")
        [(names,)] = duck.execute("SELECT string_agg(name, ' ' ORDER BY id) FROM drawn").fetchall()
        marks, values = parquet.table_of({"fingerprint": ("BIGINT", list(map(fingerprint, names.split())))})
        routes, more = parquet.table_of(self._routes)
        joined = f"drawn POSITIONAL JOIN ({marks}) JOIN ({routes}) USING (route)"
        charged = "SELECT *, if(writes, 0, fresh) AS input, if(writes, fresh, 0) AS cache_write_5m"
        duck.execute(f"CREATE TEMPORARY TABLE calls AS {charged} FROM {joined} ORDER BY id", values + more)
        [(tokens, output)] = duck.execute("SELECT sum(input), sum(output) FROM calls WHERE late").fetchall()
        self.late_input += tokens or 0
        self.late_output += output or 0

    def write_calls(self, duck: DuckDBPyConnection) -> None:
        rows = f"""SELECT id, {self.upload.team_id}, fingerprint, "at", shape, {_RECORD}, '' FROM calls"""
        if connection.vendor == "sqlite":
            bulk.insert(Call, _FIELDS, duck.execute(rows).fetchall())
            return
        # PostgreSQL takes one file while the next is drawn.
        path = parquet.folder() / f"{uuid4().hex}.csv"
        duck.execute(f"COPY ({rows}) TO {parquet.literal(str(path))} (HEADER false)")
        self._copied.result()
        self._copied = self._copier.submit(_copy_calls, path)

    def write_segment(self, duck: DuckDBPyConnection, pks: range) -> None:
        [(first, last)] = duck.execute('SELECT min("at"), max("at") FROM calls').fetchall()
        segment = Segment(team=self.upload.team, partition=pks.start // columns.PARTITION_SIZE, tags=TAGS)
        segment.first_at, segment.last_at, segment.counts = first, last, COUNTS
        tags = ", ".join(f'"{key}" AS {columns.tag_column(key)}' for key in TAGS)
        counts = ", ".join(COUNTS[1:])
        rows = f'SELECT id, "at", fingerprint, shape, 1::BIGINT AS "count", {counts}, {tags} FROM calls'
        columns.written(segment, duck, rows).save()

    @transaction.atomic
    def finish(self) -> None:
        team, held, tally = self.upload.team, holdings.bitmaps(), Tally(self.upload.team.zone)
        holdings.mark_new(held, self.pks)
        holdings.add(self.upload, held)
        counted = scanned_counts(CallSearch(team, Filter()), None, by_month=False)[""]
        tally.counts = {bucket: list(counts) for bucket, counts in counted}
        DayTotal.objects.filter(team=team).delete()
        self.writer.state.numbered += self.count
        self.writer.save_totals(tally)


@contextmanager
def _indexes_made_afterwards() -> Iterator[None]:
    with connection.schema_editor() as editor:
        for index in Call._meta.indexes:
            editor.remove_index(Call, index)
    yield
    with connection.schema_editor() as editor:
        for index in Call._meta.indexes:
            editor.add_index(Call, index)


def fill(count: int) -> None:
    """Add calls to the only upload, and print the latecomer's tokens among them, in and out."""
    filling = Filling(Upload.objects.get(), count)
    with _indexes_made_afterwards():
        filling.write()
    bulk.refresh_statistics(Call)
    sys.stdout.write(f"{filling.late_input} {filling.late_output}\n")
