"""Published prices that genai-prices lacks or cannot express. Each row names its source.

In each table the first row that fits a call applies. Patterns match a whole text.
"""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal as D
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

from budgetui.catalog.rates import Charges
from budgetui.catalog.spelling import normalise, parse

_ANTHROPIC = "platform.claude.com/docs/en/about-claude/pricing"
_OPENAI = "developers.openai.com/api/docs/pricing"
_OPENAI_BACKGROUND = "developers.openai.com/api/docs/guides/background"
_GEMINI = "ai.google.dev/gemini-api/docs/pricing"
_VERTEX = "cloud.google.com/vertex-ai/generative-ai/pricing"
_DEEPSEEK = "api-docs.deepseek.com/quick_start/pricing"
_BEDROCK = "aws.amazon.com/bedrock/pricing"
# These vendors' rates are as LiteLLM 1.114's price list records them.
_BEDROCK_BY_LITELLM = f"{_BEDROCK} (LiteLLM)"
_AZURE_BY_LITELLM = "azure.microsoft.com/pricing/details/azure-openai (LiteLLM)"
_MISTRAL_BY_LITELLM = "docs.mistral.ai/models/mistral-large-3-25-12 (LiteLLM)"

_CLAUDE = r"claude.*"
_CLAUDE_FROM_4_5 = r"claude-\D+-(4\.[5-9]|[5-9].*)"
_CLAUDE_FROM_4_6 = r"claude-\D+-(4\.[6-9]|[5-9].*)"


class Fact(Struct, frozen=True, kw_only=True):
    source: str
    seller: str = ".*"
    model: str = ".*"  # as `Spelling.model` has it: `claude-opus-4.6`, `gemini-pro-2.5`
    name: str = ".*"  # as it was logged, in lower case
    since: date = date.min

    def fits(self, name: str, seller: str, day: date) -> bool:
        return self.since <= day and _matches(self.seller, self.model, self.name, name, seller)


@lru_cache(maxsize=16384)
def _matches(sellers: str, models: str, names: str, name: str, seller: str) -> bool:
    pairs = (sellers, seller), (models, parse(name).model), (names, normalise(name))
    return all(re.fullmatch(pattern, text) for pattern, text in pairs)


class AddedRates(Fact, frozen=True, kw_only=True):
    charges: Charges


class Multiple(Fact, frozen=True, kw_only=True):
    """What token rates are multiplied by. None where a higher price is known to apply, but not which."""

    times: D | None
    reply_times: D | None = None  # where the reply's differs


class PricedAs(Fact, frozen=True, kw_only=True):
    other: str


F = TypeVar("F", bound=Fact)


def fitting(table: Iterable[F], name: str, seller: str, day: date) -> F | None:
    return next((fact for fact in table if fact.fits(name, seller, day)), None)


# Dollars for a million tokens, where the list has the model but not these units.
MISSING_RATES = (
    AddedRates(model="gpt-4o-audio.*", charges={"input_audio": D(40), "output_audio": D(80)}, source=_OPENAI),
    AddedRates(
        model="gpt-4o-mini-audio.*", charges={"input_audio": D(10), "output_audio": D(20)}, source=_OPENAI
    ),
)
# Multiples of the input rate, where a model's list price or a team's own rate lacks these units.
SHARES_OF_INPUT = (
    AddedRates(
        model=_CLAUDE,
        charges={"cache_read": D("0.1"), "cache_write_5m": D("1.25"), "cache_write_1h": D(2)},
        source=_ANTHROPIC,
    ),
    AddedRates(model=r"ft:gpt-4o.*", charges={"cache_read": D("0.5")}, source=_OPENAI),
    AddedRates(model=r"ft:(gpt-4\.1|o4-mini).*", charges={"cache_read": D("0.25")}, source=_OPENAI),
    AddedRates(model=r"gpt-6\.1-terra", charges={"cache_write_12h": D("2.5")}, source=_OPENAI),
    AddedRates(model=r"gpt-(6\.2-(astra|sol)|6\.3-astra)", charges={"cache_write_12h": D(2)}, source=_OPENAI),
)
# Dollars for a thousand, likewise.
MISSING_FEES = (AddedRates(model=_CLAUDE, charges={"web_searches": D(10)}, source=_ANTHROPIC),)

# Where the list has no rate for a service.
SERVICES = {
    "batch": (
        Multiple(seller="anthropic", times=D("0.5"), source=_ANTHROPIC),
        Multiple(seller="openai", times=D("0.5"), source=_OPENAI),
        Multiple(seller="azure", times=D("0.5"), source=_AZURE_BY_LITELLM),
        Multiple(seller="aws", times=D("0.5"), source=_BEDROCK),
        Multiple(seller="google", times=D("0.5"), source=_GEMINI),
        Multiple(seller="mistral", times=D("0.5"), source="docs.mistral.ai/inference/pricing"),
        Multiple(seller="groq", times=D("0.5"), source="groq.com/pricing"),
    ),
    "flex": (
        Multiple(seller="openai|azure", times=D("0.5"), source=_OPENAI),
        Multiple(seller="aws", times=D("0.5"), source=_BEDROCK),
        Multiple(seller="google", times=D("0.5"), source=_GEMINI),
    ),
    "priority": (
        # Capacity that is bought in advance, and has no rate of its own.
        Multiple(seller="anthropic", times=D(1), source=_ANTHROPIC),
        Multiple(seller="google", model=r"gemini-\D+-(2\.5|3.*)", times=D("1.8"), source=_GEMINI),
    ),
    "2h": (Multiple(seller="openai", times=D("0.7"), source=_OPENAI_BACKGROUND),),
    "8h": (Multiple(seller="openai", times=D("0.6"), source=_OPENAI_BACKGROUND),),
    "fast": (Multiple(model=r"claude-opus-4\.[67]", times=D(6), source=_ANTHROPIC),),
}

# Where a log says that inference was pinned to a region.
REGIONAL = (
    Multiple(seller="aws", times=D(1), source=_BEDROCK),  # It goes by the model's name.
    Multiple(seller="google", model=_CLAUDE_FROM_4_5, times=D("1.1"), source=_VERTEX),
    Multiple(model=_CLAUDE_FROM_4_6, times=D("1.1"), source=_ANTHROPIC),
    Multiple(model=_CLAUDE, times=D(1), source=_ANTHROPIC),
    Multiple(
        seller="google",
        model=r"gemini-(?!.*preview)\D*[3-9].*",
        since=date(2026, 7, 1),
        times=D("1.1"),
        source=_VERTEX,
    ),
    # Models released from 5 March 2026 on.
    Multiple(
        seller="openai", model=r"gpt-(5\.[4-9]|[6-9]|realtime-2\.[1-9]).*", times=D("1.1"), source=_OPENAI
    ),
    Multiple(seller="azure", times=D("1.1"), source=_AZURE_BY_LITELLM),
)


def _on_bedrock(place: str, model: str, times: D | None, reply_times: D | None = None) -> Multiple:
    name = rf"(.*/)?({place})\..*"
    return Multiple(
        seller="aws", name=name, model=model, times=times, reply_times=reply_times, source=_BEDROCK_BY_LITELLM
    )


# Where a model's name shows a region whose price the list lacks. GovCloud's is a multiple of the global one.
NAMED_REGIONS = (
    _on_bedrock("us-gov", ".*", D("1.2")),
    _on_bedrock("eu", "nova-micro", D(46) / 35),
    _on_bedrock("eu", "nova-lite", D("1.3")),
    _on_bedrock("eu", "nova-pro", D("1.3125")),
    _on_bedrock("eu", "nova-2-lite", D("1.3"), D("1.308")),
    _on_bedrock("jp", "nova-2-lite", D("1.2"), D("1.204")),
    _on_bedrock("apac", "nova-micro", D(37) / 35),
    _on_bedrock("apac", "nova-(lite|pro)", D("1.05")),
    Multiple(name=r"azure/(eu|apac)/.*", model="gpt-6.*", times=D("1.2"), source=_AZURE_BY_LITELLM),
    Multiple(name=r"azure/(us|eu)/.*", times=D("1.1"), source=_AZURE_BY_LITELLM),
    Multiple(name=r"azure/(us-gov|apac)/.*", times=None, source=_AZURE_BY_LITELLM),
)

# Past LONG_CONTEXT_TOKENS, where the list has one rate for all sizes.
LONG_CONTEXT_TOKENS = 200_000
LONG_CONTEXT = (
    Multiple(
        seller="aws",
        model=r"claude-sonnet-4(\.5)?",
        times=D(2),
        reply_times=D("1.5"),
        source=_BEDROCK_BY_LITELLM,
    ),
)

# A name that the list leaves at an earlier model's price.
MOVED_NAMES = (
    PricedAs(
        name="(.*/)?mistral-large-latest",
        seller="mistral",
        since=date(2025, 12, 2),
        other="mistral-large-2512",
        source=_MISTRAL_BY_LITELLM,
    ),
)
# A model that the list leaves out, and the word for its twin, which has the same rates.
TWINS = (PricedAs(model=r"claude-mythos-5(\.1)?", other="fable", source=_ANTHROPIC),)

# From this day the Gemini API answers these with later models, at their prices. Vertex AI does not.
REROUTED = (Fact(seller="google", model=r"gemini-\D+-2\.5", since=date(2026, 12, 1), source=_VERTEX),)

# DeepSeek's peak hours cost twice the off-peak rate of their day. The list has only today's peak rate.
PEAK_HOURS = Multiple(since=date(2026, 8, 17), times=D(2), source=_DEEPSEEK)
WEEKENDS_OFF_PEAK = Fact(since=date(2026, 8, 23), source=_DEEPSEEK)


def change_days(name: str, seller: str) -> set[date]:
    """The days on which a dated row begins to apply to a model."""
    dated: tuple[Fact, ...] = (*REGIONAL, *MOVED_NAMES, *REROUTED)
    return {fact.since for fact in dated if fact.since > date.min and fact.fits(name, seller, date.max)}
