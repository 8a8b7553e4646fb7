"""Cache misses: calls that did not read from the cache what the same agent's call before them had sent.

Whether a call missed depends on the call before it, which a filter may leave out. So each agent's calls are
put in order first, whatever the filter, and only then are the matching ones judged. Nothing is stored with
a call, so the order of arrival does not matter.

A miss is priced as two usages: the tokens that were missed as they were charged, and as cache reads.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, TypeVar

from duckdb import DuckDBPyConnection

from attestation.queries.extracts import Extracted, Extracts, in_partitions
from attestation.queries.scan import KIND, Scan, among
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment
from attestation.queries.tariffs import total_of, with_rates
from attestation.storage import parquet
from budgetui.base.teams.models import Team
from budgetui.catalog.names import model_key
from budgetui.catalog.spelling import parse
from budgetui.catalog.units import UNITS
from budgetui.ledger.costs import Total
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import MONTH
from budgetui.ledger.tags import CONVERSATION, PROMPT_CHANGE, SUBAGENT
from budgetui.ledger.times import LAST_DAY, MICROSECOND
from budgetui.replay.caching import HOUR, rules_for

T = TypeVar("T")

# After a longer pause, a call counts as its conversation's first. It bounds how far back a query reads.
LONGEST_PAUSE = timedelta(days=31)
# Dropped thinking shortens a prompt a little. One that loses more than this was cut.
CUT_PERCENT = 5
CHANGES = ("model", "tools", "system", "history")
# The units that a prompt's start is charged in when it is not read, in the order in which they come.
FRESH = ("cache_write_12h", "cache_write_1h", "cache_write_5m", "input")

_PROMPT = [unit.name for unit in UNITS if unit.side == "prompt"]
_LONGEST = LONGEST_PAUSE // MICROSECOND
_TOLD = [*CHANGES, "cut"]
_SECOND, _MOST_TOKENS = 1_000_000, 2**31 - 1


class MissCause(StrEnum):
    CHANGED = "changed"
    EXPIRED = "expired"
    OFF = "off"
    CUT = "cut"


WASTEFUL = (MissCause.CHANGED, MissCause.EXPIRED, MissCause.OFF)


class Misses(NamedTuple):
    """Those that share a cause, a month and their rates."""

    cause: MissCause
    change: str  # one of `CHANGES`, or empty where nobody tells
    lapsed: bool  # after a pause longer than the cache lives
    within_an_hour: bool
    calls: int
    opening: int  # the tokens of the agents' first calls, where the second is among these
    paid: Total
    hit: Total


@dataclass(frozen=True)
class CacheWaste:
    misses: list[Misses] = field(default_factory=list)
    judged: int = 0
    unknown: int = 0  # calls of conversations that lack cache counts, a time or a price
    outside: int = 0  # calls of no conversation

    @property
    def can_tell(self) -> bool:
        return bool(self.judged) or not (self.unknown or self.outside)

    def of(self, *causes: MissCause) -> list[Misses]:
        return [each for each in self.misses if each.cause in causes]


def study(team: Team, where: Filter, work: Callable[["Study"], T], nothing: T) -> T:
    """What `work` makes of the matching calls, or `nothing` if there are none."""
    with one_moment():
        search = CallSearch(team, where)
        if (matching := Scan(search)).empty:
            return nothing
        days = Filter(first=search.first - LONGEST_PAUSE, last=search.last, utc=where.utc)
        scan = Scan(CallSearch(team, days, search.pricing.book))

        def read(extracted: Extracted) -> T:
            return scan.run(lambda duck, rows: work(Study(duck, scan, rows, matching, extracted)))

        return Extracts(matching, ["misses", str(team.zone)], _misses_in, LONGEST_PAUSE).read(read)


def _misses_in(duck: DuckDBPyConnection, scan: Scan, rows: str, partition: int) -> str | None:
    """With all their columns, so that any filter can be applied to them."""
    if CONVERSATION not in scan.keys:
        return None
    counts = (f'{scan.count(name)} AS "{name}"' for name in scan.counts[1:])
    columns = [*counts, *map(scan.tag, sorted(scan.keys))]
    misses = Study(duck, scan, rows, scan, {}, [partition]).misses_with(columns)
    # Parquet has no 128-bit whole number, but it has a decimal of that size.
    return f"SELECT * REPLACE (extra::DECIMAL(38) AS extra) FROM {misses}"


def cache_waste(team: Team, where: Filter) -> CacheWaste:
    return study(team, where, lambda found: found.waste, CacheWaste())


class _Traits(NamedTuple):
    """What the queries need to know of a shape whose calls have a size, and a place in their conversation."""

    shape: int
    judged: bool  # it has cache counts and a price
    model: int  # its place in `Study.models`
    family: int  # a number that all names of a model share
    must_ask: bool
    minimum: int
    lifetime: int
    block: int
    slack: int  # Providers cache in blocks, or leave a request's last words out, so a hit may fall short.


class Study:
    """One connection's view of the matching calls, and of those that came before them."""

    def __init__(
        self,
        duck: DuckDBPyConnection,
        scan: Scan,
        rows: str,
        matching: Scan,
        extracted: Extracted,
        partitions: Sequence[int] = (),
    ) -> None:
        """`extracted` has some partitions' misses. It finds those of `partitions`, or else of the rest."""
        self.duck, self.scan, self.matching, self._around = duck, scan, matching, rows
        self._extracted, self._own = extracted, matching.conditions
        if partitions or extracted:
            others = {segment.partition for segment in matching.segments} - extracted.keys()
            self._own += f" AND {in_partitions(partitions or others)}"
        self.conversation = scan.tag(CONVERSATION)
        self.agent = f"hash({self.conversation}, {scan.tag(SUBAGENT)})"
        self.month = scan.day_of(MONTH, scan.search.team.zone)
        self.rows = f"{rows} AND {matching.conditions} AND {self.conversation} IS NOT NULL"
        self._own_rows = f"{rows} AND {self._own} AND {self.conversation} IS NOT NULL"
        self.models = sorted({shape.call_model for shape in scan.search.admitted.values()})
        self._traits = list(self._traits_of_steps())
        self.can_judge = among("shape", (each.shape for each in self._traits if each.judged))

    def _traits_of_steps(self) -> Iterator[_Traits]:
        book, families = self.scan.search.pricing.book, dict[str, int]()
        for pk, shape in self.scan.search.admitted.items():
            if shape.part != "call" or shape.time_assigned or shape.usage_unknown or shape.unbilled:
                continue
            model = book.resolve(shape.call_model)
            rules = rules_for(model)
            priced = book.route_rates(shape.requested, shape.served, LAST_DAY, provider=shape.provider)
            yield _Traits(
                shape=pk,
                judged=priced is not None and not shape.cache_unknown,
                model=bisect_left(self.models, shape.call_model),
                family=families.setdefault(model_key(model), len(families)),
                must_ask=parse(model).maker in ("anthropic", "amazon"),
                minimum=rules.minimum,
                lifetime=rules.lifetime,
                block=rules.rounded_to,
                slack=1024 if rules.at_breakpoints else max(rules.minimum, rules.rounded_to),
            )

    @cached_property
    def traits(self) -> str:
        """The name of a table of `_Traits`."""
        kinds = {"shape": "BIGINT", "judged": "BOOLEAN", "must_ask": "BOOLEAN"}
        select, values = parquet.table_of(
            {
                name: (kinds.get(name, "INT"), [getattr(each, name) for each in self._traits])
                for name in _Traits._fields
            }
        )
        self.duck.execute(f"CREATE TEMPORARY TABLE traits AS {select}", values)
        return "traits"

    def steps(self, columns: str, rows: str = "") -> str:
        """A table of `id`, these columns and `_Traits`, for these rows or else the matching ones."""
        standing = self.scan.standing(f"shape, {columns}", rows or self.rows)
        return f"({standing}) JOIN {self.traits} USING (shape)"

    @cached_property
    def waste(self) -> CacheWaste:
        counted = f"""SELECT shape, {self.conversation} IS NULL, sum("count")
            {self._around} AND {self.matching.conditions} GROUP BY ALL HAVING sum("count") <> 0"""
        judged, shapes = {each.shape for each in self._traits if each.judged}, self.scan.search.shapes
        calls: Counter[str] = Counter()
        for shape, outside, count in self.duck.execute(counted).fetchall():
            if shapes[shape].part == "call":
                calls["outside" if outside else "judged" if shape in judged else "unknown"] += count
        return CacheWaste(self._summed() if calls["judged"] else [], **calls)

    def _summed(self) -> list[Misses]:
        sums = ", ".join(f"sum(missed_{unit})" for unit in FRESH)
        rows = self.duck.execute(f"""
            SELECT cause, change, lapsed, pause <= {HOUR * _SECOND}, count(*), sum(opening),
                month, [{KIND}], sum(missed), sum(unwritten), [{sums}]
            FROM {self.misses} GROUP BY ALL ORDER BY ALL""").fetchall()
        found = []
        for cause, change, lapsed, soon, calls, opening, month, kind, missed, unwritten, fresh in rows:
            counts = dict(zip(FRESH, fresh, strict=True))
            paid = total_of(self.scan, month, kind, counts | {"input": counts["input"] + unwritten})
            hit = total_of(self.scan, month, kind, {"cache_read": missed, "cache_write_5m": unwritten})
            found.append(Misses(MissCause(cause), change, lapsed, soon, calls, opening, paid, hit))
        return found

    @cached_property
    def misses(self) -> str:
        """The name of a table with a row for each miss and cut. `extra` is what it cost beyond a hit."""
        self.duck.execute(f"CREATE TEMPORARY VIEW misses AS {self._and_extracted(f'FROM {self._found}')}")
        return "misses"

    def misses_with(self, columns: Iterable[str]) -> str:
        """`misses` as a subquery, with these tags' or counts' columns too."""
        calls = self.scan.standing(", ".join(["shape", *columns]), self._own_rows)
        # A call's extra work has its number, but another shape.
        own = f'SELECT * EXCLUDE ("count") FROM {self._found} JOIN ({calls}) USING (id, shape)'
        return f"({self._and_extracted(own)})"

    def _and_extracted(self, own: str) -> str:
        if not self._extracted:
            return own
        names = ", ".join(f'"{name}"' for name in self.duck.sql(own).columns)
        stored = (
            f"SELECT * REPLACE (extra::HUGEINT AS extra) FROM {parquet.reading(self._extracted.values())}"
        )
        # The empty part brings the columns that these partitions lack.
        rows = f"{stored} UNION ALL BY NAME {self._around} AND false"
        return f"{own} UNION ALL SELECT {names} FROM ({rows}) WHERE {self.matching.conditions}"

    @cached_property
    def _found(self) -> str:
        """The name of a table of the misses that no extract has."""
        self._link()
        self.duck.execute(f"CREATE TEMPORARY TABLE suspects AS {self._judged('linked')}")
        units = [unit for unit in FRESH if unit in self.scan.counts] or FRESH
        saved = " + ".join(f"missed_{unit} * (rate_{unit} - rate_cache_read)" for unit in units)
        self.duck.execute(f"""
            CREATE TEMPORARY TABLE found AS
            SELECT suspects.*, {saved} - unwritten * (rate_cache_write_5m - rate_input) AS extra
            FROM {with_rates(self.duck, self.scan, "suspects")} WHERE extra > 0 OR cause = 'cut'""")
        return "found"

    def _link(self) -> None:
        """Make the table `linked`, of calls that read less than the one before had sent.

        A prompt too short to cache is no step. Sorting takes most of the time, so only what it needs goes
        through it, in narrow columns.
        """
        scan = self.scan
        # The shortest-lived of a call's writes ends its prompt. 0 stands for the model's usual lifetime.
        writes = zip(FRESH[2::-1], (0, HOUR, 12 * HOUR), strict=True)
        lives = " ".join(f"WHEN {scan.count(unit)} > 0 THEN {seconds}" for unit, seconds in writes)
        read = f"{scan.count('cache_read')} + {scan.count('cache_read_audio')}"
        columns = f""""at", {self.agent} AS agent, (CASE {lives} END)::INT AS lives,
            least({scan.count("prompt_tokens")}, {_MOST_TOKENS})::INT AS prompt,
            least({read}, {_MOST_TOKENS})::INT AS read"""
        steps = " UNION ALL ".join(
            f"""SELECT id, "at", agent, lives, prompt, read, family
                FROM {self.steps(columns, rows)} WHERE prompt >= minimum"""
            for rows in (self._own_rows, self._neighbours())
        )
        self.duck.execute(f"""
            CREATE TEMPORARY TABLE linked AS
            SELECT id, prompt, read, lives, lag(prompt) OVER agent AS before, lag(lives) OVER agent AS lived,
                "at" - lag("at") OVER agent AS pause, family <> lag(family) OVER agent AS moved,
                coalesce("at" - lag("at", 2) OVER agent > {_LONGEST}, true) AS is_second
            FROM ({steps}) WINDOW agent AS (PARTITION BY agent ORDER BY "at", prompt, read)
            QUALIFY read < before AND pause <= {_LONGEST}""")

    def _neighbours(self) -> str:
        """The other rows of the same conversations, where they can come before one of its own."""
        name = self.conversation
        # As a table, whose size DuckDB knows. It would take a subquery for the larger side of the join.
        self.duck.execute(f"""
            CREATE TEMPORARY TABLE names AS
            SELECT {name} AS name, min("at") AS began, max("at") AS ended {self._own_rows} GROUP BY ALL""")
        [(first, last)] = self.duck.execute("SELECT min(began), max(ended) FROM names").fetchall()
        near = "false" if first is None else f'"at" BETWEEN {first - _LONGEST} AND {last}'
        return f"""{self._around} AND {near} AND NOT coalesce({self._own}, false)
            AND {name} IN (SELECT name FROM names)"""

    def _judged(self, linked: str) -> str:
        scan, fresh = self.scan, [self.scan.count(unit) for unit in FRESH]
        counts = ", ".join(f'{scan.count(unit)} AS "{unit}"' for unit in _PROMPT)
        columns = (
            f'"at", hash({self.conversation}) AS conversation, {scan.tag(PROMPT_CHANGE)} AS tag, {counts}'
        )
        facts = f"""
            SELECT *, if(list_contains({_TOLD}, tag), tag, NULL) AS said,
                prompt < before * {1 - CUT_PERCENT / 100}::DOUBLE AS shrank,
                least(before, prompt) // block * block AS reusable,
                greatest(least(reusable - read, {" + ".join(fresh)}), 0) AS missed,
                pause // {_SECOND} > greatest(coalesce(lived, lives, 0), lifetime) AS lapsed,
                must_ask AND lives IS NULL AS unasked
            FROM {self.steps(columns, self._own_rows)} JOIN {linked} USING (id) WHERE judged"""
        # Each unit holds the missed tokens that the units before it do not.
        shares = ", ".join(
            f"least({count}, greatest(missed - ({' + '.join(['0', *fresh[:n]])}), 0)) AS missed_{unit}"
            for n, (unit, count) in enumerate(zip(FRESH, fresh, strict=True))
        )
        # A shorter call to another model, such as one for a title, is neither a cut nor a miss.
        return f"""
            SELECT id, "at", conversation, pause, lapsed, missed, {shares}, {scan.kind()},
                {self.month} AS month,
                CASE WHEN said = 'cut' OR shrank AND NOT moved THEN 'cut'
                    WHEN unasked AND (read = 0 OR said IS NULL) THEN 'off'
                    WHEN lapsed THEN 'expired' ELSE 'changed' END AS cause,
                coalesce(nullif(said, 'cut'), if(moved, 'model', '')) AS change,
                if(cause = 'off', {scan.count("input")} - missed_input, 0) AS unwritten,
                if(cause = 'off' AND is_second AND read = 0, before, 0) AS opening
            FROM ({facts})
            WHERE (cause = 'cut' OR read = 0 OR missed >= slack)
                AND NOT (shrank AND moved AND said IS NULL)"""
