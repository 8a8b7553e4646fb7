"""Reads an entry's prices for a day and a rate class, and fills the gaps that the list leaves."""

from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING

from budgetui.catalog.listing import Entry
from budgetui.catalog.rates import TIER_BOUNDS, RateClass
from budgetui.catalog.spelling import parse

if TYPE_CHECKING:
    from genai_prices.types import ConditionalPrice, ModelPrice, PriceVariant

Charges = dict[str, Decimal]

HALF = Decimal("0.5")
PER_THOUSAND = ("web_search", "request")

_LIST_KEYS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write_5m": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
    "audio_input": "input_audio_mtok",
    "audio_cache_read": "cache_audio_read_mtok",
    "audio_output": "output_audio_mtok",
    "image_output": "output_image_mtok",
    "web_search": "web_searches_kcount",
    "request": "requests_kcount",
}
_CONTEXTS = {
    "batch": [{"processing": "batch"}],
    "flex": [{"service_tier": "flex"}],
    "priority": [{"service_tier": "priority"}, {"service_tier": "fast"}],
    "ultrafast": [{"service_tier": "ultrafast"}],
    "fast": [{"speed": "fast"}],
}
_HALF_PRICE = {
    "batch": ("anthropic", "openai", "azure", "aws", "google", "mistral", "groq"),
    "flex": ("openai", "azure", "aws", "google"),
}
# From the makers' own price pages, where the list has nothing.
_FAST_MODE = {"claude-opus-4.6": Decimal(6), "claude-opus-4.7": Decimal(6)}
_UNLISTED = {
    "gpt-4o-audio-preview": {"audio_input": Decimal(40), "audio_output": Decimal(80)},
    "gpt-4o-mini-audio-preview": {"audio_input": Decimal(10), "audio_output": Decimal(20)},
}
# The list's notes give these days, which its data cannot hold beside a time of day.
_DEEPSEEK_PEAKS_BEGIN = date(2026, 8, 17)
_DEEPSEEK_WEEKENDS_OFF_PEAK = date(2026, 8, 23)


class TierUnknown(Exception):
    """A newer list steps up inside one of the stored tiers, so a call's side of the step is unknown."""


def standard_charges(entry: Entry, day: date, rate_class: RateClass) -> tuple[Charges, list[str]] | None:
    """The listed charges and any remarks on them, or None for a model that is not sold by the token."""
    charges = _read(_in_force(entry, day), rate_class.tier)
    if not charges and entry.info.id.endswith(":free"):
        return {"input": Decimal(0)}, []
    if "input" not in charges:
        return None
    remarks = []
    if charges != _read(_in_force(entry, day), 0):
        remarks.append("long-context rate")
    if peaks := [period for period in _periods(entry) if hasattr(period.constraint, "start_time")]:
        charges, remark = _by_clock(entry, charges, peaks, day, rate_class.clock)
        remarks += remark
    return _UNLISTED.get(entry.info.id, {}) | charges, remarks


def service_charges(entry: Entry, service: str, day: date, tier: int) -> Charges | None:
    """The charges that the list itself replaces for a service on a day."""
    active = [variant for variant in _variants(entry, service) if _start(variant) <= day]
    if not active:
        return None
    return {name: rate for variant in reversed(active) for name, rate in _read(variant.prices, tier).items()}


def service_factor(entry: Entry | None, provider: str, service: str) -> Decimal | None:
    """What a service multiplies token rates by, for days and rates that the list does not spell out."""
    if provider in _HALF_PRICE.get(service, ()):
        return HALF
    if entry is None:
        return None
    if variants := _variants(entry, service):
        first = min(variants, key=_start)
        standard = _read(_in_force(entry, _start(first)), 0).get("input")
        return ratio(_read(first.prices, 0).get("input", standard), standard) if standard else None
    spelling = parse(entry.info.id)
    if service == "priority" and spelling.maker == "anthropic":
        return Decimal(1)  # Capacity bought in advance, which has no rate of its own.
    return _FAST_MODE.get(spelling.model) if service == "fast" else None


def change_days(entry: Entry) -> list[date]:
    return sorted({_start(period) for period in _periods(entry)} - {date.min})


def scaled(charges: Charges, factor: Decimal) -> Charges:
    """Token rates times a factor. Searches and requests cost the same in every service."""
    return {name: rate if name in PER_THOUSAND else rate * factor for name, rate in charges.items()}


def ratio(part: Decimal | None, whole: Decimal) -> Decimal:
    return round((part or Decimal(0)) / whole, 6).normalize()


def _by_clock(
    entry: Entry, off_peak: Charges, peaks: list["ConditionalPrice"], day: date, clock: int | None
) -> tuple[Charges, list[str]]:
    doubles = len(peaks) > 1  # V4 and later have two peaks a day, at twice the rate of their day.
    weekend = day >= _DEEPSEEK_WEEKENDS_OFF_PEAK and day.weekday() >= 5
    if doubles and (day < _DEEPSEEK_PEAKS_BEGIN or weekend):
        return off_peak, []
    if clock is None:
        return off_peak, ["off-peak rate assumed, as the time of day is unknown"]
    moment = time(*divmod(clock, 60))
    for peak in peaks:
        start, end = (bound.replace(tzinfo=None) for bound in vars(peak.constraint).values())
        if start <= moment < end:
            return scaled(off_peak, Decimal(2)) if doubles else _read(peak.prices, 0), ["peak hours"]
    return off_peak, ["off-peak hours"]


def _periods(entry: Entry) -> list["ConditionalPrice"]:
    return entry.info.prices if isinstance(entry.info.prices, list) else []


def _in_force(entry: Entry, day: date) -> "ModelPrice":
    prices = entry.info.prices
    if not isinstance(prices, list):
        return prices
    begun = [p for p in prices if not hasattr(p.constraint, "start_time") and _start(p) <= day]
    return (begun[-1] if begun else prices[0]).prices


def _variants(entry: Entry, service: str) -> list["PriceVariant"]:
    return [v for v in entry.info.price_variants or () if v.when in _CONTEXTS.get(service, ())]


def _start(price: "ConditionalPrice | PriceVariant") -> date:
    return getattr(price.constraint, "start_date", date.min)


def _read(prices: "ModelPrice", tier: int) -> Charges:
    charges = {}
    for name, key in _LIST_KEYS.items():
        price = vars(prices).get(key)
        if isinstance(price, Decimal):
            charges[name] = price
        elif price is not None:
            if any(tier < step.start < _next_bound(tier) for step in price.tiers):
                raise TierUnknown
            charges[name] = [price.base, *(step.price for step in price.tiers if step.start <= tier)][-1]
    return charges


def _next_bound(tier: int) -> float:
    return next((bound for bound in TIER_BOUNDS if bound > tier), float("inf"))
