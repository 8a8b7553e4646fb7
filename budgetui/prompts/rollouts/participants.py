"""The conversations that take part in a rollout, from their calls and their outcomes."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from attestation.queries.group_query import GroupQuery
from attestation.queries.scan import Scan
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment
from attestation.storage.parquet import listing, literal
from budgetui.client.rollouts import Assignment
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import ACTUAL, CALLS, Figure, tag_dimension
from budgetui.ledger.money import dollars
from budgetui.ledger.tags import CONVERSATION, ROLLOUT
from budgetui.ledger.times import micros
from budgetui.prompts.rollouts.models import ConversationOutcome, Rollout

_UNKNOWN_CALLS = (("unpriced_calls", ""), ("usage_unknown_calls", ""))
# An advisor's work, or a charge such as a search, can lack a price though its call has one.
_UNPRICED_PARTS = ("unpriced_models", "unpriced_units")
_CACHE_UNKNOWN = ("cache_unknown_calls", "")
_FIGURES = {ACTUAL, CALLS, _CACHE_UNKNOWN, *_UNKNOWN_CALLS, *((field, "") for field in _UNPRICED_PARTS)}


class Placed(NamedTuple):
    at: int
    assignment: Assignment


class Participant(NamedTuple):
    assignment: Assignment
    last_at: int
    calls: int
    cost: Decimal
    """Without its `unknown_calls`, which have no price or no token counts."""
    unknown_calls: int = 0
    cache_unknown_calls: int = 0
    success: bool | None = None


@one_moment()
def assignments(rollout: Rollout) -> dict[str, Placed]:
    """A conversation belongs to the arm that it was given first."""
    enrolled = rollout.enrolments.values_list("conversation", "at", "arm", "share")
    found = {
        name: Placed(micros(at), Assignment(rollout.key, arm, share)) for name, at, arm, share in enrolled
    }
    scan = Scan(CallSearch(rollout.team, Filter()))
    tag = scan.tag(ROLLOUT)
    tagged = _by_conversation(
        scan, 'min("at"), arg_min(tag, "at")', f"{tag} LIKE {literal(f'{rollout.key} %')}"
    )
    read = {text: Assignment.from_tag(text) for text in {text for _, _, text in tagged}}
    for name, at, text in tagged:
        if (assignment := read[text]) and assignment.key == rollout.key:
            found[name] = min(found.get(name, first := Placed(at, assignment)), first)
    return found


@one_moment()
def participants(rollout: Rollout) -> list[Participant]:
    """Each with all its calls since the rollout began, also those that the profile did not fit."""
    if not (placed := assignments(rollout)):
        return []
    search = CallSearch(rollout.team, Filter())
    # A caller's clock may be behind the server's.
    search.times = range(min(micros(rollout.started_at), min(placed.values()).at), search.times.stop)
    wanted = listing("VARCHAR", placed)
    query = GroupQuery(search, [tag_dimension(CONVERSATION)], {}, only=_FIGURES)
    figures, priced = query.selected(lambda _: f"FROM priced WHERE value0 IN {wanted}")
    scan = Scan(search)
    latest = dict(_by_conversation(scan, 'max("at")', f"{scan.tag(CONVERSATION)} IN {wanted}"))
    reported = ConversationOutcome.objects.filter(team=rollout.team, at__gte=rollout.started_at)
    outcomes = dict(reported.values_list("conversation", "success"))
    amounts = ((name, dict(zip(figures, sums, strict=True))) for name, *sums in priced)
    return [
        _participant(placed[name].assignment, latest[name], own, outcomes.get(name))
        for name, own in amounts
        if own.get(CALLS)
    ]


def _participant(
    assignment: Assignment, last_at: int, amounts: Mapping[Figure, int], success: bool | None
) -> Participant:
    calls, partly = amounts[CALLS], any(n for (field, _), n in amounts.items() if field in _UNPRICED_PARTS)
    unknown = min(calls, sum(amounts.get(figure, 0) for figure in _UNKNOWN_CALLS) or int(partly))
    cost = dollars(amounts.get(ACTUAL, 0))
    return Participant(assignment, last_at, calls, cost, unknown, amounts.get(_CACHE_UNKNOWN, 0), success)


def _by_conversation(scan: Scan, columns: str, condition: str) -> Collection[Any]:
    """`columns` are aggregates over `at` and `tag`, of the rows that no later row has cancelled."""
    if scan.empty:
        return []
    name = scan.tag(CONVERSATION)
    row = f'SELECT {name} AS name, {scan.tag(ROLLOUT)} AS tag, "at"'
    standing = f'AND {name} IS NOT NULL AND {condition} GROUP BY ALL HAVING sum("count") > 0'
    return scan.run(
        lambda duck, rows: duck.execute(
            f"SELECT name, {columns} FROM ({row} {rows} {standing}) GROUP BY name"
        ).fetchall()
    )
