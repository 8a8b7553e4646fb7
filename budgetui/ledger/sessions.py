"""Claude Code reports a session's running total. Only what exceeds the session's known calls is added."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TypeVar

from msgspec.structs import astuple, replace

from budgetui.catalog.names import Kind, kind_of
from budgetui.ledger.record import NO_USAGE, OTHER_LOG, Record, Usage
from budgetui.ledger.tags import FILLED, OWN_KEYS, add_tags
from budgetui.ledger.tally import summed

K = TypeVar("K")

# How Claude's rates stand to each other. They only divide a stated cost among calls, and price nothing.
_WEIGHTS = {"input": 20, "output": 100, "cache_read": 2, "cache_write_5m": 25, "cache_write_1h": 40}
_SMALLEST_SHARE = Decimal("1e-9")


def settle(totals: Mapping[K, Record], calls: Mapping[K, Record]) -> dict[K, Record]:
    """One session's records. Each total gets its excess as its usage, and its stated cost is shared out."""
    settled = {key: _unshared(call) for key, call in calls.items()}
    totals = {key: replace(total) for key, total in totals.items()}
    add_tags(totals.values(), _common_tags(calls.values()), FILLED)
    keys = sorted(totals, key=lambda key: totals[key].model.lower())
    results = [totals[key] for key in keys]
    if _adds_nothing(results, list(settled.values())):
        return settled | {key: replace(totals[key], requested=None, logged_cost=None) for key in keys}
    known: list[list[tuple[K, Usage]]] = [[] for _ in results]
    for key, call in settled.items():
        for names, usage in _work(call):
            if (position := _result_for(names, results)) is not None:
                known[position].append((key, usage))
    last_logged = max((call.at or 0 for call in calls.values() if not call.time_assigned), default=None)

    left: dict[int, Usage] = {}
    for key, result in zip(keys, results, strict=True):
        # `opus` and `opus[1m]` are reported apart, while their calls bear one name.
        position = _result_for((result.model,), results) or 0
        counted = left.get(position) or Usage(*summed(usage for _, usage in known[position]))
        reported = result.session_usage or NO_USAGE
        left[position] = _excess(counted, reported)
        spend = replace(result, requested=None, usage=_excess(reported, counted), logged_cost=None)
        if last_logged is not None and (result.time_assigned or (result.at or 0) < last_logged):
            spend.at, spend.time_assigned = last_logged, False
        own = {each: settled[each] for each, _ in known[position]}
        settled[key] = _on_same_terms(spend, list(own.values()))
        # A total that lags behind its calls says nothing of their cost.
        if result.logged_cost and left[position] == NO_USAGE and not any(c.extras for c in own.values()):
            settled |= _shares(result.logged_cost, own | {key: spend})
    return settled


def _common_tags(calls: Iterable[Record]) -> dict[str, str]:
    """A total names no project or user. Where all the known calls have the same one, so has the rest."""
    tags = [(call.tags or {}).items() for call in calls]
    common = set(tags[0]).intersection(*tags) if tags else ()
    return {key: value for key, value in sorted(common) if key not in OWN_KEYS}


def _adds_nothing(results: Sequence[Record], calls: Sequence[Record]) -> bool:
    """A fork's total includes its parent's. A gateway that logged all the known calls logged the rest."""
    if any(result.aliases for result in results):
        return True
    return bool(calls) and all((call.seen_in | call.also_seen_in) & OTHER_LOG for call in calls)


def _work(call: Record) -> Iterator[tuple[tuple[str | None, ...], Usage]]:
    own = (call.served, call.requested)
    yield own, call.usage
    for extra in call.extras:
        yield (extra.model,) if extra.model else own, extra.usage


def _result_for(names: tuple[str | None, ...], results: Sequence[Record]) -> int | None:
    """A transcript's totals go by the model that was asked for, and say so in `requested`."""
    by_request = any(result.requested for result in results)
    for name in reversed(names) if by_request else names:
        for kind in (Kind.SAME, Kind.ALIAS):
            for position, result in enumerate(results):
                if kind_of(result.model, name) is kind:
                    return position
    if by_request:  # Another model answered, and the call does not say in whose place.
        return max(range(len(results)), key=lambda n: (results[n].session_usage or NO_USAGE).prompt_tokens)
    return None


def _excess(whole: Usage, known: Usage) -> Usage:
    excess = Usage(*(max(0, a - b) for a, b in zip(astuple(whole), astuple(known), strict=True)))
    # A result does not split its cache writes by lifetime, as its calls do.
    writes = max(0, whole.cache_write_5m + whole.cache_write_1h - known.cache_write_5m - known.cache_write_1h)
    for_an_hour = min(writes, excess.cache_write_1h)
    return replace(excess, cache_write_5m=writes - for_an_hour, cache_write_1h=for_an_hour)


def _on_same_terms(spend: Record, calls: list[Record]) -> Record:
    """Where all the model's known calls were fast, in one region or from one seller, so was the rest."""
    terms = {(call.fast, call.region) for call in calls}
    if len(terms) == 1:
        spend.fast, spend.region = terms.pop()
    if len(sellers := {call.provider for call in calls}) == 1:
        spend.provider = sellers.pop()
    return spend


def _unshared(call: Record) -> Record:
    return replace(call, logged_cost=None, cost_is_share=False) if call.cost_is_share else call


def _shares(stated: Decimal, records: Mapping[K, Record]) -> dict[K, Record]:
    """What the records' own costs leave of the stated one, divided so that any day can be checked."""
    rest = stated - sum(record.own_cost or 0 for record in records.values())
    weights = {
        key: sum(getattr(record.usage, unit) * weight for unit, weight in _WEIGHTS.items())
        for key, record in records.items()
        if record.own_cost is None and not record.unbilled
    }
    whole = sum(weights.values())
    return {
        key: replace(
            records[key], logged_cost=(rest * weight / whole).quantize(_SMALLEST_SHARE), cost_is_share=True
        )
        for key, weight in weights.items()
        if weight and rest > 0
    }
