"""A team's spikes, and what made each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from statistics import median

from django.utils.translation import gettext

from attestation.currency.exchange import exchange_for
from attestation.months import day_name
from attestation.queries.conversations import OF_A_STEP
from attestation.queries.groups import groups
from attestation.queries.hours import waste_by_hour
from attestation.queries.misses import MissCause
from attestation.queries.totals import tag_keys, totals
from attestation.reports.analysis.spikes import HISTORY, Spike, find_spikes
from attestation.reports.wording import MISS_NAMES
from budgetui.base.teams.models import Team
from budgetui.figures import percent
from budgetui.ledger.costs import ZERO
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import DAY, EXPIRED, MODEL, narrowed, tag_dimension, tag_key
from budgetui.ledger.tags import CONVERSATION
from budgetui.ledger.times import FIRST_DAY, MINUTE, day_start, moment
from budgetui.phrases import Phrase, sentence

CACHE = "cache"
MOST_CAUSES, DAYS_COMPARED = 4, 5
LEAST_SHARE, LEAST_STRENGTH, ABOUT_AS_STRONG = Decimal("0.3"), Decimal("0.15"), Decimal("0.15")

_SIZE = sentence("spike.size", "The day reached %(cost)s, %(times)s times the usual %(usual)s.")
_CAUSE = sentence("spike.cause", "“%(cause)s” accounts for %(share)s of the rise.")
_NO_CAUSE = sentence("spike.no_cause", "No single conversation, tag or model explains it.")


@dataclass(frozen=True)
class SpikeCause:
    """In dollars. Causes overlap: a conversation's calls also have its customer's tag."""

    spike: Spike
    dimension: str  # a tag's, `MODEL` or `CACHE`
    value: str
    actual: Decimal
    usual: Decimal

    @property
    def text(self) -> str:
        return f"{tag_key(self.dimension) or self.dimension}:{self.value}"

    @property
    def name(self) -> Phrase | str:
        if self.dimension == CACHE:
            return MISS_NAMES[MissCause(self.value)]()
        return self.value if self.dimension == MODEL else f"{tag_key(self.dimension)}: {self.value}"

    @property
    def share(self) -> Decimal:
        """Of the day's rise."""
        return min((self.actual - self.usual) / self.spike.excess, Decimal(1))

    @property
    def strength(self) -> Decimal:
        """A model that makes all of every day's spend also makes all of the rise, and explains nothing."""
        return self.share - self.usual / self.spike.usual

    @property
    def breadth(self) -> int:
        """Of two that explain as much, the narrower tells more of what to do."""
        return {tag_dimension(CONVERSATION): 0, MODEL: 2, CACHE: 3}.get(self.dimension, 1)

    def calls(self, where: Filter) -> Filter:
        that_day = replace(where, first=self.spike.day, last=self.spike.day)
        return that_day if self.dimension == CACHE else narrowed(that_day, [self.dimension], (self.value,))


def spikes_of(team: Team, where: Filter) -> list[Spike]:
    first = max(where.first or FIRST_DAY, FIRST_DAY)
    return find_spikes(totals(team, replace(where, first=first - HISTORY)), first, where.last or date.max)


def causes_of(team: Team, where: Filter, spike: Spike) -> list[SpikeCause]:
    """The best explanation first. There is none where everything rose alike."""
    dimensions = [*(tag_dimension(key) for key in tag_keys(team) if key not in OF_A_STEP), MODEL]
    found = [cause for dimension in dimensions for cause in _of_values(team, where, spike, dimension)]
    found += _of_the_cache(team, where, spike)
    left = [cause for cause in found if cause.share >= LEAST_SHARE and cause.strength >= LEAST_STRENGTH]
    ordered: list[SpikeCause] = []
    while left and len(ordered) < MOST_CAUSES:
        enough = max(cause.strength for cause in left) - ABOUT_AS_STRONG
        strong = (cause for cause in left if cause.strength >= enough)
        ordered.append(best := min(strong, key=lambda cause: (cause.breadth, -cause.strength, cause.text)))
        left.remove(best)
    return ordered


def _around(where: Filter, spike: Spike) -> tuple[Filter, Filter]:
    """The day itself, and the days that it is compared with."""
    like = spike.like_days[-DAYS_COMPARED:]
    return replace(where, first=spike.day, last=spike.day), replace(where, first=like[0], last=like[-1])


def _usual(spike: Spike, by_day: Mapping[date, Decimal]) -> Decimal:
    return median(by_day.get(day, ZERO) for day in spike.like_days[-DAYS_COMPARED:])


def _of_values(team: Team, where: Filter, spike: Spike, dimension: str) -> Iterator[SpikeCause]:
    that_day, earlier = _around(where, spike)
    large = {
        value: group.sums.actual
        for group in groups(team, that_day, [dimension], limit=10).groups
        if (value := group.values[0]) and value != EXPIRED and group.sums.actual >= LEAST_SHARE * spike.excess
    }
    before = groups(team, earlier, [dimension, DAY], among={dimension: large}).groups if large else []
    for value, actual in large.items():
        own = (group for group in before if group.values[0] == value)
        by_day = {date.fromisoformat(str(group.values[1])): group.sums.actual for group in own}
        yield SpikeCause(spike, dimension, value, actual, _usual(spike, by_day))


def _of_the_cache(team: Team, where: Filter, spike: Spike) -> list[SpikeCause]:
    that_day, earlier = _around(where, spike)
    large = {
        cause: days[spike.day]
        for cause, days in _waste_by_day(team, that_day).items()
        if days[spike.day] >= LEAST_SHARE * spike.excess
    }
    before = _waste_by_day(team, earlier) if large else {}
    return [
        SpikeCause(spike, CACHE, cause.value, actual, _usual(spike, before.get(cause, {})))
        for cause, actual in large.items()
    ]


def _waste_by_day(team: Team, where: Filter) -> dict[MissCause, dict[date, Decimal]]:
    start = day_start(where.first or FIRST_DAY, team.zone)
    found: dict[MissCause, dict[date, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for (cause, hour), waste in waste_by_hour(team, where).items():
        found[cause][moment(start + hour * 60 * MINUTE).astimezone(team.zone).date()] += waste
    return found


def in_money(team: Team, day: date, dollars: Decimal) -> str:
    exchange = exchange_for(team, day)
    return exchange.currency.money(exchange.convert(dollars, day))


def size_of(team: Team, spike: Spike) -> dict[str, str]:
    cost, usual = (in_money(team, spike.day, each) for each in (spike.actual, spike.usual))
    cost = f"≥ {cost}" if spike.sums.is_lower_bound else cost
    return {"cost": cost, "times": f"{spike.actual / spike.usual:,.1f}", "usual": usual}


def about_size(team: Team, spike: Spike) -> Phrase:
    return _SIZE(**size_of(team, spike))


def about_cause(causes: Sequence[SpikeCause]) -> Phrase:
    return _CAUSE(cause=causes[0].name, share=percent(causes[0].share, 0)) if causes else _NO_CAUSE()


def told(team: Team, spike: Spike, causes: Sequence[SpikeCause]) -> str:
    opening = gettext("Spend spiked on %(day)s.") % {"day": day_name(spike.day)}
    return f"{opening} {about_size(team, spike)} {about_cause(causes)}"
