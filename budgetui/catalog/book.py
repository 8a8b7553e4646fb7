"""The price book: a team's own terms laid over the bundled list."""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from budgetui.catalog import list_rates, listing
from budgetui.catalog.list_rates import Charges, ratio, scaled
from budgetui.catalog.listing import Entry
from budgetui.catalog.names import Kind, kind_of, provider_of, resolve, same_snapshot
from budgetui.catalog.providers import provider_id, provider_label
from budgetui.catalog.rates import STANDARD, RateClass, Rates, tier_of
from budgetui.catalog.spelling import normalise, parse
from budgetui.catalog.terms import OWN_CHARGES, Alias, Discount, ExpectedRoute, OwnRate, Term

_PLAIN = RateClass()
_REGIONAL_UPLIFT = Decimal("1.1")
_CLAUDE_CACHE = {
    "cache_read": Decimal("0.1"),
    "cache_write_5m": Decimal("1.25"),
    "cache_write_1h": Decimal(2),
}
_CLAUDE_WEB_SEARCH = Decimal(10)


class PriceChange(NamedTuple):
    day: date
    model: str
    text: str


class _Quote(NamedTuple):
    charges: Charges
    provider: str
    remarks: list[str]


class PriceBook:
    """Immutable, so that what it has looked up stays true. Build a new one when terms change."""

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        self.terms = tuple(terms)
        self.aliases = {normalise(t.name): normalise(t.model) for t in self.terms if isinstance(t, Alias)}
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
        """Whether this is a substitution that the team has marked as an expected fallback."""
        return bool(self.expectations(requested, served))

    def expectations(self, requested: str | None, served: str | None) -> list[ExpectedRoute]:
        if not self._expected or self.kind(requested, served) is not Kind.SUBSTITUTED:
            return []
        return [
            route
            for route in self._expected
            if Kind.SUBSTITUTED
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
        asked, answered = self._priced_as(requested or served, served or requested)
        actual = self.rates(answered, day, rate_class, provider)
        if actual is None:
            return None
        return self.rates(asked, day, rate_class, provider) or actual, actual

    def input_cost(self, model: str, tokens: int, day: date) -> Decimal | None:
        """What one request's uncached input costs."""
        rates = self.rates(model, day, RateClass(tier=tier_of(tokens)))
        return None if rates is None else rates.input * tokens / 1_000_000

    def changes(self, model: str, provider: str | None = None) -> list[PriceChange]:
        """The days on which a model's rates differ from the day before, oldest first."""
        entry = listing.find(self.resolve(model), provider or "")
        days = set(list_rates.change_days(entry) if entry else ())
        for term in (*self._own_for(model), *self._discounts):
            days.add(term.first_day or date.min)
            if term.last_day and term.last_day < date.max:
                days.add(term.last_day + timedelta(1))
        found = (self._change_on(day, model, provider) for day in sorted(days - {date.min}))
        return [change for change in found if change]

    def _change_on(self, day: date, model: str, provider: str | None) -> PriceChange | None:
        for rate_class, label in ((_PLAIN, ""), (RateClass(tier=tier_of(10**6)), "long context, ")):
            before, after = (self.rates(model, d, rate_class, provider) for d in (day - timedelta(1), day))
            if text := _difference(before, after):
                return PriceChange(day, model, f"{model}: {label}{text}")
        return None

    def _names_to_price(self, requested: str, served: str) -> tuple[str, str]:
        """Bedrock answers `us.anthropic.claude-…` with a plain `claude-…`, and still bills its own price."""
        if self.kind(requested, served) is not Kind.ALIAS or self._own_for(served):
            return requested, served
        asked, answered = parse(self.resolve(requested)), parse(self.resolve(served))
        if asked.model != answered.model:
            return served, served  # A line of models, such as `sonnet`, has no price of its own.
        if answered.platform and not asked.platform:
            return served, served
        on_platform = asked.platform and not answered.platform and listing.find(self.resolve(requested))
        snapshot_differs = listing.find(asked.bare) != listing.find(answered.bare) and answered.snapshot
        if self._own_for(requested) or (on_platform and not (snapshot_differs and asked.maker == "openai")):
            return requested, requested
        return requested, served

    def _own_rates_naming(self, model: str) -> list[OwnRate]:
        """The team's rates for this name, the closest spelling last."""
        name, meant = normalise(model), self.resolve(model)
        spelling = parse(meant)

        def closeness(rate: OwnRate) -> int:
            if normalise(rate.model) in (name, meant):
                return 4 if normalise(rate.model) == name else 3
            theirs = parse(rate.model)
            if kind_of(rate.model, meant) is Kind.SUBSTITUTED or theirs.model != spelling.model:
                return 0
            if theirs.platform and theirs.platform != spelling.platform:
                return 0
            return 1 if not theirs.snapshot else 2 * same_snapshot(theirs.snapshot, spelling.snapshot)

        return sorted(filter(closeness, self._own_rates), key=closeness)

    def _look_up(self, model: str, day: date, rate_class: RateClass, provider: str) -> Rates | None:
        meant = self.resolve(model)
        entry = listing.find(meant, provider)
        seller = entry.provider if entry and not entry.assumed else provider_of(meant, provider)
        sellers = ("", seller, provider_id(provider))
        own = [r for r in self._own_for(model) if r.covers(day) and r.provider in sellers]
        try:
            quote = _own_quote(own, entry, seller, day, rate_class)
            if quote is None and entry and (quote := _list_quote(entry, day, rate_class)):
                quote = self._discounted(quote._replace(provider=seller or entry.provider), day)
        except list_rates.TierUnknown:
            return None
        return quote and _finished(quote, parse(meant).maker == "anthropic", rate_class)

    def _discounted(self, quote: _Quote, day: date) -> _Quote:
        offers = [d for d in self._discounts if d.covers(day) and d.provider in ("", quote.provider)]
        if not offers:
            return quote
        percent = max(offers, key=lambda d: (bool(d.provider), d.first_day or date.min)).percent
        charges = {name: rate * (100 - percent) / 100 for name, rate in quote.charges.items()}
        return _Quote(charges, quote.provider, [*quote.remarks, f"less your {plain(percent)}% discount"])


def plain(number: Decimal) -> str:
    """A decimal without an exponent or trailing zeros."""
    return f"{number.normalize():f}"


def _services(rate_class: RateClass) -> list[str]:
    return [s for s in ("fast" if rate_class.fast else STANDARD, rate_class.service) if s != STANDARD]


def _list_quote(entry: Entry, day: date, rate_class: RateClass) -> _Quote | None:
    found = list_rates.standard_charges(entry, day, rate_class)
    if found is None:
        return None
    charges, remarks = found
    remarks = [f"Bundled list: {entry.info.id} at {provider_label(entry.provider)}", *remarks]
    if entry.assumed:
        remarks.append("this provider's price is assumed")
    for position, service in enumerate(_services(rate_class)):
        listed = None if position else list_rates.service_charges(entry, service, day, rate_class.tier)
        if listed is not None:
            charges |= listed
            remarks.append(f"{service} rate")
        elif factor := list_rates.service_factor(entry, entry.provider, service):
            charges = scaled(charges, factor)
            remarks.append(f"{service} at {plain(factor)} × the standard rate")
        else:
            return None
    return _Quote(charges, entry.provider, remarks)


def _own_quote(
    own: list[OwnRate], entry: Entry | None, seller: str, day: date, rate_class: RateClass
) -> _Quote | None:
    services = _services(rate_class)
    fitting = [r for r in own if r.above_tokens <= rate_class.tier and r.service in (STANDARD, *services)]
    if not fitting:
        return None
    names = [rate.model for rate in fitting]
    rate = max(
        fitting,
        key=lambda r: (
            r.service != STANDARD,
            names.index(r.model),
            bool(r.provider),
            r.above_tokens,
            r.first_day or date.min,
        ),
    )
    charges = _own_charges(rate, entry, day)
    remarks = [f"Your rate for {rate.model}" + (f" from {rate.first_day}" if rate.first_day else "")]
    if rate.above_tokens:
        remarks.append(f"above {rate.above_tokens:,} tokens")
    for service in services:
        factor = Decimal(1) if service == rate.service else list_rates.service_factor(entry, seller, service)
        if factor is None:
            return None
        charges = scaled(charges, factor)
        remarks.append(f"{service} rate" if factor == 1 else f"{service} at {plain(factor)} × that rate")
    return _Quote(charges, seller, remarks)


def _own_charges(rate: OwnRate, entry: Entry | None, day: date) -> Charges:
    """What a team leaves blank keeps the list's proportion to input or output."""
    listed = ((entry and list_rates.standard_charges(entry, day, _PLAIN)) or ({}, []))[0]
    charges = {}
    for name, price in listed.items():
        basis = "output" if name.endswith("output") else "input"
        if name in list_rates.PER_THOUSAND:
            charges[name] = price
        elif listed.get(basis):
            charges[name] = getattr(rate, basis) * ratio(price, listed[basis])
    return charges | {name: price for name in OWN_CHARGES if (price := getattr(rate, name)) is not None}


def _finished(quote: _Quote, claude: bool, rate_class: RateClass) -> Rates:
    charges, remarks = quote.charges, quote.remarks
    if claude:
        usual = {name: charges["input"] * share for name, share in _CLAUDE_CACHE.items()}
        charges = usual | {"web_search": _CLAUDE_WEB_SEARCH} | charges
    # Bedrock's regional entries already hold the uplift.
    if claude and rate_class.regional and quote.provider != "aws":
        charges = scaled(charges, _REGIONAL_UPLIFT)
        remarks = [*remarks, "plus 10% for regional inference"]
    uncached, output = charges["input"], charges.get("output", Decimal(0))
    cache_read, cache_write = charges.get("cache_read", uncached), charges.get("cache_write_5m", uncached)
    return Rates(
        input=uncached,
        cache_read=cache_read,
        cache_write_5m=cache_write,
        cache_write_1h=charges.get("cache_write_1h", cache_write),
        output=output,
        audio_input=charges.get("audio_input", uncached),
        audio_cache_read=charges.get("audio_cache_read", cache_read),
        audio_output=charges.get("audio_output", output),
        image_output=charges.get("image_output", output),
        web_search=charges.get("web_search"),
        request=charges.get("request", Decimal(0)),
        provider=quote.provider,
        source="; ".join(remarks),
    )


def _difference(before: Rates | None, after: Rates | None) -> str:
    if before is None or after is None:
        return "" if before is after else "priced from this day" if after else "no price from this day"
    steps = [
        f"{name.replace('_', ' ')} ${plain(old)} → ${plain(new)}"
        for name in OWN_CHARGES[:4]
        if (old := getattr(before, name)) != (new := getattr(after, name))
    ]
    return f"{', '.join(steps[:2])} a million tokens" if steps else ""
