"""The price book: a team's own terms laid over a price list."""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from budgetui.catalog import list_rates, listing, supplement
from budgetui.catalog.names import Kind, kind_of, provider_of, resolve, same_snapshot
from budgetui.catalog.price_list import PriceList
from budgetui.catalog.providers import marketplace_of, provider_id
from budgetui.catalog.quotes import RateQuote, list_quote, own_quote, services_of
from budgetui.catalog.rates import STANDARD, TIER_BOUNDS, RateClass, Rates, plain, tier_of
from budgetui.catalog.spelling import normalise, parse
from budgetui.catalog.terms import Discount, ExpectedRoute, OwnRate, Term, aliases_in
from budgetui.phrases import Phrase, sentence

_PLAIN = RateClass()
_LONGEST = RateClass(tier=TIER_BOUNDS[-1])

_CHANGED = sentence("price_change.rates", "%(model)s: %(steps)s a million tokens")
_LONG_CHANGED = sentence("price_change.long_rates", "%(model)s: long context, %(steps)s a million tokens")
_PRICED = sentence("price_change.priced", "%(model)s: priced from this day")
_UNPRICED = sentence("price_change.unpriced", "%(model)s: no price from this day")
_BOTH = sentence("price_change.both", "%(first)s, %(second)s")
_STEPS = {
    "input": sentence("price_change.input", "input %(old)s → %(new)s"),
    "output": sentence("price_change.output", "output %(old)s → %(new)s"),
    "cache_read": sentence("price_change.cache_read", "cache read %(old)s → %(new)s"),
    "cache_write_5m": sentence("price_change.cache_write", "cache write 5m %(old)s → %(new)s"),
}


class PriceChange(NamedTuple):
    day: date
    model: str
    phrase: Phrase

    @property
    def text(self) -> str:
        return str(self.phrase)


class PriceBook:
    """Immutable, so that what it has looked up stays true. Build a new one when terms change."""

    def __init__(self, terms: Iterable[Term] = (), prices: PriceList | None = None) -> None:
        self.prices = prices  # None for the bundled list
        self.terms = tuple(terms)
        self.aliases = aliases_in(self.terms)
        self._own_rates = [term for term in self.terms if isinstance(term, OwnRate)]
        self._discounts = [term for term in self.terms if isinstance(term, Discount)]
        self._expected = [term for term in self.terms if isinstance(term, ExpectedRoute)]
        self._rates = lru_cache(maxsize=65536)(self._look_up)
        self._priced_as = lru_cache(maxsize=16384)(self._names_to_price)
        self._own_for = lru_cache(maxsize=16384)(self._own_rates_naming)

    def resolve(self, name: str) -> str:
        return resolve(name, self.aliases)

    def kind(self, requested: str | None, served: str | None) -> Kind:
        return kind_of(requested, served, self.aliases)

    def is_expected(self, requested: str | None, served: str | None) -> bool:
        """Whether this is a route that the team has marked as expected. An alias matters to a strict gate."""
        return bool(self.expectations(requested, served))

    def expectations(self, requested: str | None, served: str | None) -> list[ExpectedRoute]:
        if not self._expected or (kind := self.kind(requested, served)) not in (Kind.SUBSTITUTED, Kind.ALIAS):
            return []
        return [
            route
            for route in self._expected
            if (kind is Kind.ALIAS) == (self.kind(route.requested, route.served) is Kind.ALIAS)
            and Kind.SUBSTITUTED
            not in (self.kind(route.requested, requested), self.kind(route.served, served))
        ]

    def rates(
        self, model: str, day: date, rate_class: RateClass = _PLAIN, provider: str | None = None
    ) -> Rates | None:
        """A model's rates on a UTC day, or None where it has no known price."""
        return self._rates(model, day, rate_class, provider or "")

    def route_rates(
        self,
        requested: str | None,
        served: str | None,
        day: date,
        rate_class: RateClass = _PLAIN,
        provider: str | None = None,
    ) -> tuple[Rates, Rates] | None:
        """The rates for a call's estimated and actual cost, or None if it is unpriced."""
        if not (requested or served):
            return None
        asked, answered = self._priced_as(requested or served, served or requested, provider or "")
        actual = self.rates(answered, day, rate_class, provider)
        if actual is None:
            return None
        return self.rates(asked, day, rate_class, provider) or actual, actual

    def input_cost(self, model: str, tokens: int, day: date) -> Decimal | None:
        """What one request's uncached input costs."""
        rates = self.rates(model, day, RateClass(tier=tier_of(tokens)))
        return None if rates is None else rates.input * tokens / 1_000_000

    def discount(self, provider: str, day: date) -> Decimal | None:
        """The percentage off a provider's list prices. Its own discount wins over one for all providers."""
        offers = [d for d in self._discounts if d.covers(day) and d.provider in ("", provider)]
        return (
            max(offers, key=lambda d: (bool(d.provider), d.first_day or date.min)).percent if offers else None
        )

    def changes(self, model: str, provider: str | None = None) -> list[PriceChange]:
        """The days on which a model's rates differ from the day before, oldest first."""
        found = (self._change_on(day, model, provider) for day in sorted(self.change_days(model, provider)))
        return [change for change in found if change]

    def change_days(self, model: str, provider: str | None = None) -> set[date]:
        """Unless the model is priced by the clock, all its rates are constant between these days."""
        meant, days = self.resolve(model), set[date]()
        if entry := self._listing(meant, provider or ""):
            seller = _seller_of(meant, provider or "", entry)
            days = list_rates.change_days(entry) | supplement.change_days(meant, seller)
            moved = supplement.fitting(supplement.MOVED_NAMES, meant, seller, date.max)
            if moved and (other := self._listing(moved.other, seller)):
                days |= list_rates.change_days(other)
        for term in (*(rate for _, rate in self._own_for(model)), *self._discounts):
            days.add(term.first_day or date.min)
            if term.last_day and term.last_day < date.max:
                days.add(term.last_day + timedelta(1))
        return days - {date.min}

    def _change_on(self, day: date, model: str, provider: str | None) -> PriceChange | None:
        for rate_class, wording in ((_PLAIN, _CHANGED), (_LONGEST, _LONG_CHANGED)):
            before, after = (self.rates(model, d, rate_class, provider) for d in (day - timedelta(1), day))
            if before and after and (steps := rate_steps(before, after)):
                return PriceChange(day, model, wording(model=model, steps=steps))
            if bool(before) != bool(after):
                return PriceChange(day, model, (_PRICED if after else _UNPRICED)(model=model))
        return None

    def _names_to_price(self, requested: str, served: str, provider: str) -> tuple[str, str]:
        """Two names for one model leave no gap, unless they are snapshots with different prices."""
        if self.kind(requested, served) is not Kind.ALIAS:
            return requested, served
        asked, answered = parse(self.resolve(requested)), parse(self.resolve(served))
        own_asked, own_answered = bool(self._own_for(requested)), bool(self._own_for(served))
        if own_asked != own_answered:
            return (requested, requested) if own_asked else (served, served)
        if asked.model != answered.model or (answered.platform and not asked.platform):
            return served, served
        # Bedrock answers `us.anthropic.claude-…` with a plain `claude-…`, and still bills its own price.
        resold = asked.platform in ("aws", "openrouter") and not answered.platform
        if resold and self._listing(self.resolve(requested), provider):
            return requested, requested
        return requested, served

    def _own_rates_naming(self, model: str) -> list[tuple[int, OwnRate]]:
        """The team's rates that apply to a name, each with how closely it spells it."""
        name, meant = normalise(model), self.resolve(model)
        return [(closeness, rate) for rate in self._own_rates if (closeness := _closeness(rate, name, meant))]

    def _own_rate(self, model: str, day: date, rate_class: RateClass, sellers: set[str]) -> OwnRate | None:
        """The most particular of the team's rates that fit a call, and of those the latest."""
        services = (STANDARD, *services_of(rate_class))
        fitting = {
            (r.service != STANDARD, closeness, bool(r.provider), r.above_tokens, r.first_day or date.min): r
            for closeness, r in self._own_for(model)
            if r.covers(day)
            and r.provider in sellers
            and r.service in services
            and r.above_tokens <= rate_class.tier
        }
        return fitting[max(fitting)] if fitting else None

    def _look_up(self, model: str, day: date, rate_class: RateClass, provider: str) -> Rates | None:
        meant = self.resolve(model)
        entry = self._listing(meant, provider)
        seller = _seller_of(meant, provider, entry)
        biller = marketplace_of(meant, provider) or seller
        own = self._own_rate(model, day, rate_class, {"", seller, biller, provider_id(provider)})
        try:
            if own:
                quote = own_quote(own, entry, seller, day, rate_class)
            else:
                quote = self._list_quote(meant, entry, seller, day, rate_class, provider) if entry else None
            if quote is None:
                return None
            quote = quote.completed(meant, day).with_surcharges(
                meant, None if own else entry, day, rate_class
            )
        except list_rates.RateUnknown:
            return None
        percent = None if own else self.discount(biller, day)
        quote = quote._replace(provider=biller)
        return (quote.less(percent) if percent else quote).rates()

    def _listing(self, model: str, provider: str) -> listing.Listing | None:
        if marketplace_of(model, provider):
            model, provider = model.rpartition("/")[2], "anthropic"
        return listing.find(model, provider, self.prices)

    def _list_quote(
        self, name: str, entry: listing.Listing, seller: str, day: date, rate_class: RateClass, logged: str
    ) -> RateQuote | None:
        rerouted = supplement.fitting(supplement.REROUTED, name, seller, day)
        if rerouted and ("vertex" in f"{logged} {name}".lower() or rate_class.regional):
            day = rerouted.since - timedelta(1)
        moved = supplement.fitting(supplement.MOVED_NAMES, name, seller, day)
        if moved and (other := self._listing(moved.other, seller)):
            quote = list_quote(other, seller, day, rate_class)
            return quote and quote.as_moved(name, moved.source)
        return list_quote(entry, seller, day, rate_class)


def _seller_of(model: str, provider: str, entry: listing.Listing | None) -> str:
    seller = provider_of(model, provider)
    return entry.seller if entry and not (entry.assumed and seller) else seller


def _closeness(rate: OwnRate, name: str, meant: str) -> int:
    """0 where a rate is for another model, snapshot or platform; highest for the very name."""
    if normalise(rate.model) in (name, meant):
        return 4 if normalise(rate.model) == name else 3
    theirs, ours = parse(rate.model), parse(meant)
    if theirs.model != ours.model or kind_of(rate.model, meant) is Kind.SUBSTITUTED:
        return 0
    if theirs.platform and theirs.platform != ours.platform:
        return 0
    return 2 * same_snapshot(theirs.snapshot, ours.snapshot) if theirs.snapshot else 1


def rate_steps(before: Rates, after: Rates) -> Phrase | None:
    """The first two of the main token rates that differ."""
    steps = [
        wording(old=f"${plain(old)}", new=f"${plain(new)}")
        for unit, wording in _STEPS.items()
        if (old := before.charges[unit]) != (new := after.charges[unit])
    ]
    return _BOTH(first=steps[0], second=steps[1]) if len(steps) > 1 else next(iter(steps), None)
