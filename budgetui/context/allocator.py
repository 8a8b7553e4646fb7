"""Fitting a request into its budget."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from budgetui.context.allocation import Allocation, Messages, Origin
from budgetui.context.assembly import assemble
from budgetui.context.entries import entries
from budgetui.context.explanation import Explanation
from budgetui.context.methods import Ranker, Summariser
from budgetui.context.parts import has_media
from budgetui.context.plan import Plan
from budgetui.context.profile import Profile
from budgetui.context.request import Request, parse_request


def allocate(
    *,
    model: str,
    profile: str | Mapping[str, Any] | Profile = "medium",
    messages: Iterable[Any] = (),
    items: Iterable[Mapping[str, Any]] | None = None,
    system: str | Iterable[Any] | None = None,
    tools: Iterable[Any] | None = None,
    window: int | None = None,
    remaining_budget: float | None = None,
    ranker: Ranker | None = None,
    summariser: Summariser | None = None,
) -> Allocation:
    """Fit a chat and its items into the profile's budget, keeping what the answer most likely needs.

    Raises `AllocationError`, which names the field, for a request that cannot be used.
    """
    request = {
        "model": model,
        "profile": profile,
        "messages": messages,
        "items": items,
        "system": system,
        "tools": tools,
        "window": window,
        "remaining_budget": remaining_budget,
    }
    return explain(parse_request(request), ranker=ranker, summariser=summariser).allocation


def explain(
    request: Request, *, ranker: Ranker | None = None, summariser: Summariser | None = None
) -> Explanation:
    plan = Plan(request, ranker, summariser)
    finished = assemble(plan)
    used = sum(finished.used.values())
    allocation = Allocation(
        messages=Messages(
            map(dict, finished.messages), Origin(plan.profile.name, plan.profile.version, used)
        ),
        system=finished.system,
        budget=plan.budget,
        used_tokens=used,
        effective_fill=used / plan.window,
        over_budget=used > plan.budget,
        estimated=not plan.tokenizer.exact or any(map(has_media, finished.messages)),
        warnings=[*_warnings(plan, used), *plan.warnings],
        _decide=lambda: [entry.decision for entry in entries(plan)],
    )
    return Explanation(plan, allocation, finished.used)


def _warnings(plan: Plan, used: int) -> Iterator[str]:
    if used > plan.budget:
        yield f"What cannot be cut takes {used:,} tokens, {used - plan.budget:,} over the budget."
    if any(index in plan.edits for index in plan.chat.input):
        yield "The input was shortened, because the budget cannot hold it whole."
    if unpaired := plan.chat.unpaired:
        yield f"{len(unpaired)} message(s) were left out: a tool call or result without its other half."
    if ignored := plan.request.ignored:
        yield f"These keys are not part of a request, and were ignored: {', '.join(map(repr, ignored))}."
