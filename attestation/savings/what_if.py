"""The same usage on another model, in a batch, or both."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from msgspec.structs import asdict, replace

from attestation.queries.search import CallSearch
from attestation.queries.totals import expired_totals
from attestation.savings.basis import Basis
from attestation.savings.repricing import Difference, Swap, price_steps, rates_of, repriced
from budgetui.catalog import tokenizers
from budgetui.catalog.names import model_key
from budgetui.catalog.rates import TIER_BOUNDS, tier_of
from budgetui.catalog.spelling import parse
from budgetui.catalog.units import UNITS
from budgetui.catalog.windows import input_limit_of, window_of
from budgetui.ledger.costs import Total
from budgetui.ledger.filters import UNBOUNDED, with_usage
from budgetui.ledger.record import Usage
from budgetui.ledger.sums import rows_by

# Tokens for one of OpenAI's, on English and code. The first is the allocator's estimate for prose and for
# Python source. Anthropic's guide to token counting gives 30% more for the second.
TOKENIZER_SIZES = {tokenizers.CLAUDE_3: Decimal("1.2"), tokenizers.CLAUDE_4_7: Decimal("1.56")}
# Sound and pictures do not go through the tokenizer.
_TEXT_UNITS = [u.name for u in UNITS if u.side != "fee" and not u.name.endswith(("_audio", "_image"))]
_STANDARD = {"service_tier": "", "fast": False}
_BATCH = {"service_tier": "batch", "fast": False}

# Why calls are left out of both sums, or were moved with a change.
UNPRICED_THEN, TOO_LONG, LOST_SERVICE = "unpriced_then", "too_long", "lost_service"


@dataclass(frozen=True)
class ModelMove:
    model: str
    url: str
    calls: int
    token_factor: Decimal
    difference: Difference


class WhatIf:
    def __init__(self, basis: Basis, model: str, *, batch: bool, token_factor: Decimal | None = None) -> None:
        """No model keeps each call's own. `token_factor` replaces what the tokenizers suggest."""
        self.basis, self.model, self.batch, self._token_factor = basis, model, batch, token_factor
        meant = basis.pricing.book.resolve(model)
        self.longest = (input_limit_of(meant) or window_of(meant)) if model else None
        self.noted: Counter[str] = Counter()  # calls, by the constants above
        self.adds_writes = self.drops_charges = False
        self.difference = Difference(basis.exchange, [s for row in self._rows() if (s := self._swap(row))])

    @property
    def calls(self) -> int:
        return sum(swap.paid.calls for swap in self.difference.swaps)

    @property
    def monthly(self) -> Decimal:
        return self.basis.monthly(self.difference.saved)

    @property
    def monthly_change(self) -> Decimal:
        return self.basis.monthly(self.difference.change)

    @property
    def reads_cache(self) -> bool:
        return any(swap.paid.usage.cache_read for swap in self.difference.swaps)

    @cached_property
    def by_model(self) -> list[ModelMove]:
        moves = (
            ModelMove(
                model,
                self.basis.chosen.but(answered=model).here,
                sum(swap.paid.calls for swap in swaps),
                self._factor(model),
                Difference(self.basis.exchange, swaps),
            )
            for model, swaps in rows_by(self.difference.swaps, lambda s: s.paid.shape.call_model).items()
        )
        return sorted(moves, key=lambda move: (-move.difference.paid, move.model))

    def _moves(self, row: Total) -> bool:
        """An advisor, and a model that declined first, stay what they are."""
        return bool(self.model) and row.part not in ("advisor", "declined")

    def _factor(self, model: str) -> Decimal:
        old, new = map(self.basis.pricing.book.resolve, (model, self.model or model))
        if model_key(old) == model_key(new):
            return Decimal(1)
        sizes = [TOKENIZER_SIZES.get(tokenizers.tokenizer_for(name), Decimal(1)) for name in (old, new)]
        return self._token_factor or round(sizes[1] / sizes[0], 2)

    def _rows(self) -> list[Total]:
        """Split by size of prompt, where only some of a row would pass a tier or the window."""
        basis = self.basis
        cuts = sorted({cut for row in basis.rows if self._moves(row) for cut in self._cuts(row)})
        if not cuts:
            return basis.rows
        bands = (
            with_usage(basis.where, prompt_tokens=range(*ends)) for ends in pairwise([0, *cuts, UNBOUNDED])
        )
        expired = expired_totals(CallSearch(basis.chosen.team, basis.where), by_month=True)
        return expired + [row for band in bands for row in basis.read(band)]

    def _cuts(self, row: Total) -> Iterator[int]:
        tier, factor = row.rate_class.tier, self._factor(row.model)
        ceiling = next((bound for bound in TIER_BOUNDS if bound > tier), UNBOUNDED)
        steps = price_steps(self.basis.pricing, row, ceiling * factor, **self._names(row))
        limits = [*steps, self.longest] if self.longest else steps
        return (cut + 1 for limit in limits if tier < (cut := int(limit / factor)) < ceiling)

    def _names(self, row: Total) -> dict[str, Any]:
        """A model of the same maker is bought where the old one was, unless its name says where."""
        old, new = parse(row.model), parse(self.model)
        stays = not new.platform and new.maker in (old.maker, "")
        provider = (old.platform or row.shape.provider) if stays else ""
        return {"requested": self.model, "served": self.model, "part_model": None, "provider": provider}

    def _swap(self, row: Total) -> Swap | None:
        if not row.priced:
            return None
        usage, tier, shape = row.usage, row.rate_class.tier, {}
        if self._moves(row):
            usage, shape = _scaled(usage, self._factor(row.model)), self._names(row)
            if row.part != "session":  # whose count is not of requests
                size = -(-usage.prompt_tokens // row.count)
                if self.longest and size > self.longest:
                    self.noted[TOO_LONG] += row.calls
                    return None
                tier = tier_of(size)
        if (instead := self._priced(row, usage, tier, shape)) is None:
            self.noted[UNPRICED_THEN] += row.calls
            return None
        return self._like_for_like(row, self._with_writes(row, instead))

    def _priced(self, row: Total, usage: Usage, tier: int, shape: dict[str, Any]) -> Total | None:
        for service in [_BATCH] if self.batch else [{}, _STANDARD]:
            instead = repriced(self.basis.pricing, row, usage, tier, **shape, **service)
            if instead.priced:
                self.noted[LOST_SERVICE] += row.calls if service is _STANDARD else 0
                return instead
        return None

    def _with_writes(self, row: Total, instead: Total) -> Total:
        """Where writing to the cache was free the logs show no writes, but the new model charges for them."""
        old, new, usage = rates_of(row), rates_of(instead), instead.usage
        if not (old and new and usage.cache_read and usage.input):
            return instead
        if old.cache_write_5m > old.input or new.cache_write_5m <= new.input:
            return instead
        self.adds_writes = True
        written = replace(usage, input=0, cache_write_5m=usage.cache_write_5m + usage.input)
        return repriced(self.basis.pricing, instead, written)

    def _like_for_like(self, row: Total, instead: Total) -> Swap:
        """A charge that only one side has a price for would pass for a saving, or for a loss."""
        if not (lacking := dict.fromkeys(row.unpriced_units | instead.unpriced_units, 0)):
            return Swap(row, instead)
        self.drops_charges = True
        pricing = self.basis.pricing
        return Swap(*(repriced(pricing, side, replace(side.usage, **lacking)) for side in (row, instead)))


def _scaled(usage: Usage, factor: Decimal) -> Usage:
    counts = asdict(usage)
    return Usage(**counts | {unit: round(counts[unit] * factor) for unit in _TEXT_UNITS})
