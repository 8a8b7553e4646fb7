"""What a price is, and the facts about a call that choose among a model's prices."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

STANDARD = "standard"

# Every prompt size past which some model's price steps up. Stored totals are keyed by these, the same
# for all models, so that a new alias, rate or price list never needs the calls read again.
TIER_BOUNDS = (0, 32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 524_288)

# Minutes of the UTC day at which one of DeepSeek's peak or off-peak prices begins.
CLOCK_BOUNDS = (0, 30, 60, 240, 360, 600, 990)

_SERVICES = {
    "batch": "batch",
    "batches": "batch",
    "flex": "flex",
    "on_demand_flex": "flex",
    "priority": "priority",
    "on_demand_priority": "priority",
    "fast": "priority",
    "ultrafast": "ultrafast",
}


class RateClass(NamedTuple):
    service: str = STANDARD
    """From `service_of`."""
    fast: bool = False
    """Anthropic's `speed: fast`."""
    regional: bool = False
    """From `is_regional`."""
    tier: int = 0
    """From `tier_of`."""
    clock: int | None = None
    """From `clock_of`, where `priced_by_clock` and the call's time is known."""


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars for a million tokens, or for a thousand searches or requests."""

    input: Decimal
    cache_read: Decimal
    cache_write_5m: Decimal
    cache_write_1h: Decimal
    output: Decimal
    audio_input: Decimal
    audio_cache_read: Decimal
    audio_output: Decimal
    image_output: Decimal
    web_search: Decimal | None
    """None where no price is known: searches are then unpriced, not free."""
    request: Decimal
    provider: str
    source: str
    """Where the rates came from, with each adjustment and assumption, in words for the reader."""


def service_of(logged: str | None) -> str:
    """The service for a log's `service_tier` or `trafficType`."""
    return _SERVICES.get((logged or "").lower(), STANDARD)


def is_regional(inference_geo: str | None) -> bool:
    return (inference_geo or "").lower() not in ("", "global", "not_available")


def tier_of(prompt_tokens: int) -> int:
    """The largest bound that one request's whole input, cache reads and writes included, is above."""
    return TIER_BOUNDS[bisect_left(TIER_BOUNDS, prompt_tokens, 1) - 1]


@lru_cache(maxsize=4096)
def priced_by_clock(model: str | None) -> bool:
    return "deepseek" in (model or "").lower()


def clock_of(epoch_seconds: float) -> int:
    return CLOCK_BOUNDS[bisect_right(CLOCK_BOUNDS, epoch_seconds % 86_400 // 60) - 1]


def plain(number: Decimal) -> str:
    """A decimal without an exponent or trailing zeros."""
    return f"{number.normalize():f}"
