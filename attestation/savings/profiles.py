"""What each built-in profile would save on the team's long conversations."""

from collections import Counter
from dataclasses import dataclass
from decimal import Context, Decimal
from itertools import pairwise

from attestation.queries.long_agents import LongAgent
from attestation.savings.basis import Basis
from attestation.savings.estimate import PromptSize, saving
from attestation.savings.hooks import profile_editor
from attestation.savings.repricing import repriced
from attestation.savings.saving import SMALL_SHARE
from budgetui.context.profile import BUILT_IN
from budgetui.ledger.record import Usage
from budgetui.replay.caching import HOUR, rules_for

# More digits would claim what the estimate does not know.
_ROUGHLY = Context(prec=2)


@dataclass(frozen=True)
class ProfileSaving:
    """On the basis's days. The low end can be a loss."""

    basis: Basis
    name: str
    low: Decimal
    high: Decimal
    editor_url: str | None

    @property
    def monthly(self) -> tuple[Decimal, Decimal]:
        return _ROUGHLY.plus(self.basis.monthly(self.low)), _ROUGHLY.plus(self.basis.monthly(self.high))

    @property
    def is_small(self) -> bool:
        return self.high < SMALL_SHARE * self.basis.sums.actual


def profile_savings(basis: Basis) -> list[ProfileSaving]:
    """None if no conversation is long."""
    ends = {name: [0.0, 0.0] for name in BUILT_IN}
    models: Counter[str] = Counter()
    for agent in basis.long.sample:
        written = "cache_write_1h" if agent.for_an_hour else "cache_write_5m"
        prompts, write, read = (
            _prompts(basis, agent),
            _rate(basis, agent, written),
            _rate(basis, agent, "cache_read"),
        )
        models[agent.rates.model] += len(prompts)
        for name, profile in BUILT_IN.items():
            own = saving(prompts, write, read, profile)
            ends[name] = [whole + agent.weight * end for whole, end in zip(ends[name], own, strict=True)]
    return [
        ProfileSaving(
            basis,
            name,
            _ROUGHLY.create_decimal(f"{low:.2f}"),
            _ROUGHLY.create_decimal(f"{high:.2f}"),
            profile_editor.first(basis.chosen.team, name, model),
        )
        for model, _ in models.most_common(1)
        for name, (low, high) in ends.items()
    ]


def _rate(basis: Basis, agent: LongAgent, unit: str) -> float:
    one = repriced(basis.pricing, agent.rates, Usage(**{unit: 1}))
    return float(basis.exchange.convert(one.actual, one.day))


def _prompts(basis: Basis, agent: LongAgent) -> list[PromptSize]:
    lifetime = (
        HOUR if agent.for_an_hour else rules_for(basis.pricing.book.resolve(agent.rates.model)).lifetime
    )
    return [
        PromptSize(tokens, cold=at - before > lifetime * 1_000_000 and 2 * read < tokens)
        for (before, *_), (at, tokens, read) in pairwise([agent.steps[0], *agent.steps])
    ]
