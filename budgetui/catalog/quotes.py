"""Works out one model's rates, from the list or from a team's own rate, and says how."""

import re
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from budgetui.catalog import list_rates
from budgetui.catalog.list_rates import Charges, ratio, scaled
from budgetui.catalog.listing import Entry
from budgetui.catalog.providers import provider_label
from budgetui.catalog.rates import STANDARD, RateClass, Rates, plain
from budgetui.catalog.terms import OWN_CHARGES, OwnRate

_REGIONAL_UPLIFT = Decimal("1.1")
_BEFORE_UPLIFT = re.compile(r"-([123](\.\d)?|4(\.[1-5])?)$")  # It began with Claude 4.6.
_CLAUDE_WEB_SEARCH = Decimal(10)
_CLAUDE_CACHE = {
    "cache_read": Decimal("0.1"),
    "cache_write_5m": Decimal("1.25"),
    "cache_write_1h": Decimal(2),
}


class Quote(NamedTuple):
    charges: Charges
    provider: str
    remarks: list[str]

    def less(self, percent: Decimal) -> "Quote":
        charges = {name: rate * (100 - percent) / 100 for name, rate in self.charges.items()}
        return Quote(charges, self.provider, [*self.remarks, f"less your {plain(percent)}% discount"])

    def for_claude(self, model: str, regional: bool) -> "Quote":
        """Adds what holds for every Claude model, and that resellers' entries leave out."""
        usual = {name: self.charges["input"] * share for name, share in _CLAUDE_CACHE.items()}
        charges = usual | {"web_search": _CLAUDE_WEB_SEARCH} | self.charges
        # Bedrock's regional entries already hold the uplift.
        if not regional or self.provider == "aws" or _BEFORE_UPLIFT.search(model):
            return self._replace(charges=charges)
        remarks = [*self.remarks, "plus 10% for regional inference"]
        return Quote(scaled(charges, _REGIONAL_UPLIFT), self.provider, remarks)

    def rates(self) -> Rates:
        """Tokens with no rate of their own cost what plain input or output does."""
        charge = self.charges.get
        uncached, output = self.charges["input"], charge("output", Decimal(0))
        cache_read, cache_write = charge("cache_read", uncached), charge("cache_write_5m", uncached)
        return Rates(
            input=uncached,
            cache_read=cache_read,
            cache_write_5m=cache_write,
            cache_write_1h=charge("cache_write_1h", cache_write),
            output=output,
            audio_input=charge("audio_input", uncached),
            audio_cache_read=charge("audio_cache_read", cache_read),
            audio_output=charge("audio_output", output),
            image_output=charge("image_output", output),
            web_search=charge("web_search"),
            request=charge("request", Decimal(0)),
            provider=self.provider,
            source="; ".join(self.remarks),
        )


def services_of(rate_class: RateClass) -> list[str]:
    return [s for s in ("fast" if rate_class.fast else STANDARD, rate_class.service) if s != STANDARD]


def list_quote(entry: Entry, seller: str, day: date, rate_class: RateClass) -> Quote | None:
    found = list_rates.standard_charges(entry, day, rate_class)
    if found is None:
        return None
    charges, remarks = found
    remarks = [f"Bundled list: {entry.listed.id} at {provider_label(entry.provider)}", *remarks]
    if entry.assumed:
        remarks.append("this provider's price is assumed")
    for position, service in enumerate(services_of(rate_class)):
        listed = None if position else list_rates.service_charges(entry, service, day, rate_class.tier)
        if listed is not None:
            charges |= listed
            remarks.append(f"{service} rate")
        elif factor := list_rates.service_factor(entry, entry.provider, service):
            charges = scaled(charges, factor)
            remarks.append(f"{service} at {plain(factor)} × the standard rate")
        else:
            return None
    return Quote(charges, seller, remarks)


def own_quote(
    rate: OwnRate, entry: Entry | None, seller: str, day: date, rate_class: RateClass
) -> Quote | None:
    charges = _own_charges(rate, entry, day)
    remarks = [f"Your rate for {rate.model}" + (f" from {rate.first_day}" if rate.first_day else "")]
    if rate.above_tokens:
        remarks.append(f"above {rate.above_tokens:,} tokens")
    for service in services_of(rate_class):
        if service == rate.service:
            remarks.append(f"{service} rate")
        elif factor := list_rates.service_factor(entry, seller, service):
            charges = scaled(charges, factor)
            remarks.append(f"{service} at {plain(factor)} × that rate")
        else:
            return None
    return Quote(charges, seller, remarks)


def _own_charges(rate: OwnRate, entry: Entry | None, day: date) -> Charges:
    """What a team leaves blank keeps the list's proportion to input or output."""
    listed, _ = (entry and list_rates.standard_charges(entry, day, RateClass())) or ({}, [])
    charges = {}
    for name, price in listed.items():
        basis = "output" if name.endswith("output") else "input"
        if name in list_rates.PER_THOUSAND:
            charges[name] = price
        elif listed.get(basis):
            charges[name] = getattr(rate, basis) * ratio(price, listed[basis])
    return charges | {name: price for name in OWN_CHARGES if (price := getattr(rate, name)) is not None}
