"""Alerts for an unusual day, and for a conversation that is far beyond the usual and still running."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from hashlib import sha256

from django.utils import timezone

from attestation.alerts import wording
from attestation.alerts.hooks import other_states
from attestation.alerts.models import Alert, AlertKind
from attestation.alerts.states import new_alert
from attestation.queries.conversations import Conversations, ConversationSpend, Spread
from attestation.queries.misses import study
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import tag_keys
from attestation.reports.analysis.spikes import Spike
from attestation.reports.selection import Selection
from attestation.reports.spikes import about_cause, about_size, causes_of, in_money, spikes_of
from budgetui.base.teams.models import Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums
from budgetui.ledger.tags import CONVERSATION
from budgetui.phrases import sentence

# A nightly log may wait over a weekend. An earlier spike is history, which the charts mark.
NEWS = timedelta(days=3)
RUNNING = timedelta(minutes=15)
COMPARED_WITH, FEWEST_COMPARED = timedelta(days=14), 20
TIMES_P95, LEAST_COST = 5, Decimal(2)
MOST_RUNAWAYS = 5

_SPIKE = sentence("alert.spike", "Spend spiked on %(day)s")
_RUNAWAY = sentence("alert.runaway", "The conversation “%(name)s” is running away")
_RUNAWAY_COST = sentence(
    "alert.runaway_cost",
    "It had cost %(cost)s in %(calls)s calls, and was still running. "
    "19 in 20 conversations cost up to %(usual)s.",
)


@other_states.add
def unusual_spend(team: Team, open_states: Collection[tuple[str, str]]) -> list[Alert]:
    """An open alert keeps its words, since finding a cause is too slow to repeat at every check."""
    kinds = (AlertKind.SPIKE, AlertKind.RUNAWAY_CONVERSATION)
    now = timezone.now()
    own = Filter(without_demo=team.has_demo)  # Generated calls would change what is usual.
    with one_moment():
        told = {each.subject: each for each in Alert.objects.filter(team=team, kind__in=kinds, ended_at=None)}
        spikes = [
            told.get(spike.day.isoformat()) or spike_alert(team, own, spike, now)
            for spike in new_spikes(team, own)
        ]
        return [*spikes, *_runaways(team, own, told, now)]


def new_spikes(team: Team, where: Filter) -> list[Spike]:
    return spikes_of(team, replace(where, first=team.today() - NEWS, last=team.today()))


def spike_alert(team: Team, where: Filter, spike: Spike, now: datetime) -> Alert:
    detail = wording.joined(about_size(team, spike), about_cause(causes_of(team, where, spike)))
    alert = new_alert(team, AlertKind.SPIKE, detail, now, _SPIKE(day=wording.day_in_words(spike.day)))
    alert.subject, alert.path = spike.day.isoformat(), Selection(team, Filter(), "").spike_url(spike.day)
    return alert


def _runaways(team: Team, where: Filter, told: dict[str, Alert], now: datetime) -> Iterator[Alert]:
    """One is judged by its calls since yesterday began, and its alert ends once it has none of those."""
    if CONVERSATION not in tag_keys(team):
        return
    today, usual = team.today(), None
    recent = replace(where, first=today - timedelta(1), last=today + timedelta(1))
    is_open = any(alert.kind == AlertKind.RUNAWAY_CONVERSATION for alert in told.values())

    def most_expensive(limit: int, since: datetime) -> list[ConversationSpend]:
        return study(team, recent, lambda found: Conversations(found).ranked(limit, since=since), [])

    lasting = {_subject(each) for each in most_expensive(100, now - timedelta(2))} if is_open else set()
    yield from (told[subject] for subject in lasting if subject in told)
    for running in most_expensive(MOST_RUNAWAYS, now - RUNNING):
        cost = Sums.of(running.rows).actual
        if cost < LEAST_COST or _subject(running) in told:
            continue
        usual = usual or _usual(team, where, now)
        if (
            sum(band.conversations for band in usual.bands) >= FEWEST_COMPARED
            and cost >= TIMES_P95 * usual.p95
        ):
            yield runaway_alert(team, running, usual, now)


def runaway_alert(team: Team, running: ConversationSpend, usual: Spread, now: datetime) -> Alert:
    sums, day = Sums.of(running.rows), now.astimezone(team.zone).date()
    cost, p95 = (in_money(team, day, each) for each in (sums.actual, Decimal(usual.p95)))
    detail, title = _RUNAWAY_COST(cost=cost, calls=sums.calls, usual=p95), _RUNAWAY(name=running.id)
    alert = new_alert(team, AlertKind.RUNAWAY_CONVERSATION, detail, now, title)
    alert.subject, alert.path = _subject(running), Selection(team, Filter(), "").conversation_url(running.id)
    return alert


def _usual(team: Team, where: Filter, now: datetime) -> Spread:
    days = replace(where, first=team.today() - COMPARED_WITH, last=team.today())
    return study(team, days, lambda found: Conversations(found).spread(before=now - RUNNING), Spread())


def _subject(conversation: ConversationSpend) -> str:
    """An id may be longer than the column."""
    return sha256(conversation.id.encode()).hexdigest()
