"""What the profile and the model each say about cutting history."""

from dataclasses import dataclass
from functools import lru_cache

from budgetui.catalog.attachments import RequestLimits, request_limits
from budgetui.catalog.book import PriceBook
from budgetui.catalog.price_list import bundled
from budgetui.catalog.thinking import binds_thinking
from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.context.profile import Profile
from budgetui.context.request import Request
from budgetui.context.slots import share_of


@dataclass(frozen=True)
class Rules:
    trigger: int | None
    """The tokens past which a request is cut. None: only for want of room."""
    size: int | None
    """The weight of history past which it is cut to save money."""
    keeps_working_set: bool
    request_limits: RequestLimits
    most_turns: int | None
    summarises: bool
    search_share: float
    has_items: bool
    binds_thinking: bool
    """Thinking after a changed turn would be refused, so a cut takes it out."""
    opens_with_thinking: bool
    """A tool loop that began with thinking must still begin with it."""
    rewrite_cost: float
    """What it costs to write a token to the cache again, in reads of that token."""

    @property
    def traces_added_text(self) -> bool:
        """Thinking is valid only back to the request where the items or recalled turns last changed."""
        return self.binds_thinking and (self.has_items or self.search_share > 0)


def rules_of(request: Request, profile: Profile, budget: int) -> Rules:
    model, slot = request.model, profile.slot("history")
    compressible = slot is None or slot.compressible
    return Rules(
        trigger=share_of(budget, profile.compress_at) if compressible else None,
        size=profile.history_tokens if compressible else None,
        keeps_working_set=profile.keep_working_set,
        request_limits=RequestLimits(*map(min, request_limits(model), request.chat_format.limits)),
        most_turns=profile.history_turns if compressible else None,
        summarises=compressible and profile.history_method != "truncate",
        search_share=profile.history_search,
        has_items=bool(request.items),
        binds_thinking=binds_thinking(model),
        opens_with_thinking=tokenizer_for(model).is_claude and not binds_thinking(model),
        rewrite_cost=_rewrite_cost(model),
    )


@lru_cache(maxsize=256)
def _rewrite_cost(model: str) -> float:
    """At the list's own date, so that a request gives the same result on any day."""
    rates = PriceBook().rates(model, bundled().taken)
    if rates is None or not rates.cache_read:
        return 0
    return float(max(rates.cache_write_5m, rates.input) / rates.cache_read) - 1
