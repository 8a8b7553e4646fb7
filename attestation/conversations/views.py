from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from attestation.conversations.charts import spread_chart, steps_chart
from attestation.conversations.listing import ConversationListing, listing
from attestation.conversations.steps import MOST_STEPS, ConversationStep, steps_of
from attestation.queries.conversations import OF_A_STEP
from attestation.queries.misses import WASTEFUL, MissCause
from attestation.queries.snapshot import one_moment
from attestation.reports.selection import Selection
from attestation.reports.spending import exchange_of
from attestation.reports.views.filtering import near_tags, ranged_context
from attestation.reports.wording import MISS_NAMES
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import rows_by
from budgetui.ledger.tags import CONVERSATION

ROWS, STEPS_A_PAGE = 25, 50
MOST_PAGES = 10**6


@team_page()
@one_moment()
def conversation_list(request: HttpRequest, team: Team) -> HttpResponse:
    context, chosen = ranged_context(request, team, ("from", "to", "model"), only=None)
    if chosen:
        typed = request.GET.get("page", "")
        number = min(max(int(typed), 1), MOST_PAGES) if typed.isdecimal() and len(typed) < 10 else 1
        by_waste, exchange = request.GET.get("sort") == "waste", exchange_of(chosen)
        found = listing(team, chosen.where, exchange, ROWS, (number - 1) * ROWS, by_waste=by_waste)
        context |= _figures(found) | {
            "chosen": chosen,
            "rows": [(each, chosen.conversation_url(each.found.id)) for each in found.conversations],
            "numbered": Paginator(range(found.spread.conversations), ROWS).get_page(number),
            "spread_chart": found.spread.bands and spread_chart(found.spread, exchange.currency),
            "near_tags": [] if found.spread.conversations else near_tags(chosen),
        }
    return render(request, "conversations/list.html", context)


def _figures(found: ConversationListing) -> dict[str, Any]:
    causes = sorted(WASTEFUL, key=lambda cause: -(found.cost_of(cause) or 0))
    return {
        "found": found,
        "exchange": found.exchange,
        "currency": found.exchange.currency,
        "waste": found.cost_of(*WASTEFUL),
        "causes": [
            (cause, MISS_NAMES[cause](), found.calls_of(cause), found.cost_of(cause))
            for cause in (*causes, MissCause.CUT)
            if found.calls_of(cause)
        ],
    }


@team_page()
@one_moment()
def conversation_page(request: HttpRequest, team: Team) -> HttpResponse:
    if not (name := request.GET.get("id")):
        raise Http404
    chosen = Selection(team, Filter(tags=((CONVERSATION, name),)), request.path)
    found = listing(team, chosen.where, exchange_of(chosen), 1)
    if not found.conversations:
        raise Http404
    [listed] = found.conversations
    days = (time.astimezone(team.zone).date() for time in (listed.found.first, listed.found.last))
    steps = steps_of(chosen.between(*days), found.exchange, listed.sums.actual)
    only_misses = request.GET.get("show") == "misses"
    shown = [step for step in steps if step.miss or not only_misses]
    agents = rows_by(steps, lambda step: step.subagent)
    context = _figures(found) | {
        "page": chosen,
        "listed": listed,
        "sums": listed.sums,
        "tags": [(tag, chosen.but(tags=(tag,)).conversations_url) for tag in _shared_tags(steps)],
        "steps_chart": steps and steps_chart(steps, found.exchange.currency),
        "numbered": Paginator(shown, STEPS_A_PAGE).get_page(request.GET.get("page")),
        "most_steps": MOST_STEPS if len(steps) == MOST_STEPS else None,
        "agents": [
            (agent, len(own), sum(step.call.sums.actual for step in own))
            for agent, own in agents.items()
            if any(agents)
        ],
    }
    return render(request, "conversations/one.html", context)


def _shared_tags(steps: list[ConversationStep]) -> list[tuple[str, str]]:
    tags = [set(step.call.tags.items()) for step in steps if step.call.is_call] or [set()]
    return sorted(tag for tag in set.intersection(*tags) if tag[0] not in (CONVERSATION, *OF_A_STEP))
