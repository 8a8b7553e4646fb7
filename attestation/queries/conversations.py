"""Conversations: the most expensive ones, the spread of their cost, and where their waste is concentrated."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from attestation.queries.misses import WASTEFUL, MissCause, Study
from attestation.queries.scan import KIND, day_numbered
from attestation.queries.tariffs import CHARGED_COUNTS, cost, total_of, with_rates
from budgetui.ledger.costs import Total
from budgetui.ledger.grouping import DAY, MODEL, tag_dimension
from budgetui.ledger.money import ATTO, attodollars, dollars
from budgetui.ledger.tags import CONVERSATION, PROMPT_CHANGE, SUBAGENT, VERSION
from budgetui.ledger.times import EPOCH, MICROSECOND, moment

# These say what a call is within its conversation, and not whose it is.
OF_A_STEP = frozenset({SUBAGENT, PROMPT_CHANGE, VERSION})
EXAMPLES = 3
_MOST_OF_IT = 0.5


@dataclass
class ConversationSpend:
    id: str
    first: datetime
    last: datetime
    judged: bool  # whether any of its calls can show a miss
    rows: list[Total] = field(default_factory=list)
    waste: list[tuple[MissCause, date, Decimal]] = field(default_factory=list)  # in dollars, by month


class Band(NamedTuple):
    """Conversations that cost from one step up to the next. Steps 0, 1, 2 and 3 are 1, 3, 10 and 30."""

    step: int
    conversations: int
    cost: float


class Spread(NamedTuple):
    conversations: int = 0
    median: float = 0
    p95: float = 0
    bands: tuple[Band, ...] = ()


class Conversations:
    def __init__(self, study: Study) -> None:
        self._study, self._duck, self._scan = study, study.duck, study.scan
        self._counts = [name for name in study.scan.counts if name in CHARGED_COUNTS]

    @cached_property
    def _costs(self) -> str:
        """A table with a row for each conversation, month and kind."""
        study, scan = self._study, self._scan
        counts = [f'{scan.count(name)} AS "{name}"' for name in self._counts[1:]]
        columns = ", ".join([f'{study.conversation} AS name, "at", shape', *counts])
        self._duck.execute(f"""
            CREATE TEMPORARY TABLE tokens AS
            SELECT name, {study.month} AS month, {scan.kind()}, {scan.sums(self._counts)},
                min("at") AS first_at, max("at") AS last_at
            FROM ({scan.standing(columns, study.rows)}) GROUP BY ALL""")
        priced = (
            f"SELECT tokens.*, {cost(self._counts)} AS cost FROM {with_rates(self._duck, scan, 'tokens')}"
        )
        self._duck.execute(f"CREATE TEMPORARY TABLE costs AS {priced}")
        return "costs"

    def ranked(
        self, limit: int, skip: int = 0, *, by_waste: bool = False, since: datetime = EPOCH
    ) -> list[ConversationSpend]:
        """Most expensive first, without their waste. `since` keeps those that have a call from then on."""
        waste = "0"
        if by_waste:
            wasted = f"SELECT sum(extra) FROM {self._study.misses} WHERE cause <> 'cut'"
            waste = f"coalesce(({wasted} AND conversation = hash(name)), 0)"
        self._duck.execute(f"""
            CREATE OR REPLACE TEMPORARY TABLE listed AS
            SELECT *, {waste} AS waste FROM (
                SELECT name, min(first_at) AS began, max(last_at) AS ended,
                    bool_or({self._study.can_judge}) AS judged, sum(cost) AS whole
                FROM {self._costs} GROUP BY name HAVING ended >= {(since - EPOCH) // MICROSECOND}
            ) ORDER BY waste DESC, whole DESC, name LIMIT {limit} OFFSET {skip}""")
        heads = "SELECT name, began, ended, judged FROM listed ORDER BY waste DESC, whole DESC, name"
        found = {
            name: ConversationSpend(name, moment(first), moment(last), judged)
            for name, first, last, judged in self._duck.execute(heads).fetchall()
        }
        counts = ", ".join(f'"{name}"' for name in self._counts)
        rows = f"SELECT name, month, [{KIND}], [{counts}] FROM costs SEMI JOIN listed USING (name)"
        for name, *row in self._duck.execute(rows).fetchall():
            found[name].rows.append(self._total(*row))
        return list(found.values())

    def totals(self) -> list[Total]:
        """Of all the conversations together."""
        counts = ", ".join(f'sum("{name}")' for name in self._counts)
        rows = self._duck.execute(f"SELECT month, [{KIND}], [{counts}] FROM {self._costs} GROUP BY 1, {KIND}")
        return [self._total(*row) for row in rows.fetchall()]

    def _total(self, month: int, kind: list[int], counts: list[int]) -> Total:
        return total_of(self._scan, month, kind, dict(zip(self._counts, counts, strict=True)))

    def with_waste(self, limit: int, skip: int = 0, *, by_waste: bool = False) -> list[ConversationSpend]:
        found = {each.id: each for each in self.ranked(limit, skip, by_waste=by_waste)}
        if any(each.judged for each in found.values()):
            rows = self._duck.execute(f"""
                SELECT name, cause, month, sum(extra) FROM {self._study.misses}
                JOIN listed ON conversation = hash(name) WHERE cause <> 'cut' GROUP BY ALL""")
            for name, cause, month, extra in rows.fetchall():
                found[name].waste.append((MissCause(cause), day_numbered(month), dollars(extra)))
        return list(found.values())

    def spread(self, rates: Mapping[date, Decimal] | None = None, before: datetime | None = None) -> Spread:
        """`rates` converts each month's dollars. `before` keeps the conversations that had ended by then."""
        whens = " ".join(
            f"WHEN {(month - EPOCH.date()).days} THEN {rate:f}" for month, rate in (rates or {}).items()
        )
        rate = f"CASE month {whens} END" if whens else 1
        ended = f"HAVING max(last_at) < {(before - EPOCH) // MICROSECOND}" if before else ""
        each = f"SELECT sum(cost::DOUBLE * {rate}) / {ATTO} AS cost FROM {self._costs} GROUP BY name {ended}"
        self._duck.execute(f"CREATE OR REPLACE TEMPORARY TABLE spread AS {each}")
        # One with no price has no place among the costs.
        quantiles = "quantile_disc(cost, [0.5, 0.95]) FILTER (cost > 0)"
        [(count, marks)] = self._duck.execute(f"SELECT count(*), {quantiles} FROM spread").fetchall()
        step = "floor(log10(cost)) + floor(log10(cost / 3)) + 1"
        bands = f"SELECT ({step})::INT, count(*), sum(cost) FROM spread WHERE cost > 0"
        found = self._duck.execute(f"{bands} GROUP BY ALL ORDER BY ALL").fetchall()
        median, p95 = marks or (0, 0)
        return Spread(count, median, p95, tuple(Band(*row) for row in found))


class Miss(NamedTuple):
    cause: MissCause
    change: str
    pause: timedelta
    tokens: int
    extra: Decimal  # in dollars


def each_miss(study: Study) -> dict[int, Miss]:
    """By the number of the call."""
    if not study.waste.judged:
        return {}
    rows = study.duck.execute(
        f"SELECT id, cause, change, pause, missed, extra FROM {study.misses}"
    ).fetchall()
    return {
        pk: Miss(MissCause(cause), change, pause * MICROSECOND, missed, dollars(max(extra, 0)))
        for pk, cause, change, pause, missed, extra in rows
    }


class Focus(NamedTuple):
    """A value of a tag, a model or a day, with its share of one cause's waste and of all calls."""

    dimension: str
    value: str
    of_waste: float
    of_calls: float


@dataclass
class Concentration:
    foci: list[Focus] = field(default_factory=list)  # those that hold at least half of the waste
    examples: list[str] = field(default_factory=list)  # the conversations that wasted the most


def concentrations(study: Study) -> dict[MissCause, Concentration]:
    found: defaultdict[MissCause, Concentration] = defaultdict(Concentration)
    if not study.waste.of(*WASTEFUL):
        return found
    scan, duck = study.scan, study.duck
    tags = {tag_dimension(key): scan.tag(key) for key in sorted(scan.keys - OF_A_STEP)}
    by = tags | {MODEL: "model", DAY: scan.local_day(scan.search.zone)}
    _make_shares(study, by, tags.values())
    name = f"v{list(by).index(tag_dimension(CONVERSATION))}"
    examples = f"SELECT cause, min_by({name}, (-share, {name}), {EXAMPLES}) FROM shares"
    for cause, names in duck.execute(f"{examples} WHERE {name} IS NOT NULL GROUP BY cause").fetchall():
        found[MissCause(cause)].examples = names
    most = duck.execute(f"FROM shares WHERE share >= {_MOST_OF_IT} ORDER BY ALL").fetchall()
    leading = [
        (MissCause(cause), dimension, value, round(share, 9))
        for n, dimension in enumerate(by)
        for cause, share, *values in most
        if (value := values[n]) is not None
    ]
    if not leading:
        return found
    counts = ", ".join(f'sum("count") FILTER ({by[dimension]} = ?)' for _, dimension, _, _ in leading)
    steps = study.steps(", ".join(['"at"', *tags.values()]))
    asked = duck.execute(f"SELECT {counts} FROM {steps} WHERE judged", [each[2] for each in leading])
    for (cause, dimension, value, share), calls in zip(leading, asked.fetchall()[0], strict=True):
        text = (
            study.models[value] if dimension == MODEL else day_numbered(value) if dimension == DAY else value
        )
        found[cause].foci.append(Focus(dimension, str(text), share, calls / study.waste.judged))
    return found


def _make_shares(study: Study, by: Mapping[str, str], tags: Iterable[str]) -> None:
    """Make the table `shares`: a cause, a share of its waste, and in one of v0… the value that has it.

    It has every conversation, and the other values that hold most of a cause.
    """
    wholes = " ".join(
        f"WHEN '{cause}' THEN {attodollars(sum(m.paid.actual - m.hit.actual for m in study.waste.of(cause)))}"
        for cause in WASTEFUL
    )
    values = ", ".join(f"{value} AS v{n}" for n, value in enumerate(by.values()))
    study.duck.execute(f"""
        CREATE TEMPORARY TABLE shares AS
        SELECT cause, round(sum(extra::DOUBLE) / (CASE cause {wholes} END)::DOUBLE, 12) AS share, {values}
        FROM {study.misses_with(tags)} JOIN {study.traits} USING (shape) WHERE cause <> 'cut'
        GROUP BY cause, GROUPING SETS ({", ".join(f"v{n}" for n in range(len(by)))})
        HAVING share >= {_MOST_OF_IT} OR {study.conversation} IS NOT NULL""")
