"""The weekly digest, for teams that ask for it. It is an alert that ends as it is raised."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from django.db import transaction
from django.utils import timezone

from attestation.alerts.delivery import announce
from attestation.alerts.models import Alert, AlertKind, Watch
from attestation.alerts.states import new_alert
from attestation.alerts.wording import day_in_words, joined
from attestation.conversations.listing import extra_cost
from attestation.queries.misses import WASTEFUL
from attestation.queries.snapshot import one_moment
from attestation.reports.selection import Selection
from attestation.reports.spikes import about_cause, about_size, causes_of, spikes_of
from attestation.savings.basis import Basis
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.running import periodic, unfinished_jobs
from budgetui.base.teams import audit
from budgetui.base.teams.models import Team, Topic
from budgetui.figures import percent
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import sums_by
from budgetui.phrases import Phrase, sentence

WEEK = timedelta(days=7)
# On Monday in the team's zone, when Sunday's nightly log has come.
SENT_AT = time(9)

_TITLE = sentence("digest.title", "Your week: %(first)s to %(last)s")
_COST = sentence("digest.cost", "%(calls)s calls cost %(cost)s.")
_BEFORE = sentence("digest.before", "The week before cost %(cost)s.")
_NO_CALLS = sentence("digest.no_calls", "No calls were logged.")
_UNPRICED = sentence("digest.unpriced", "Spend that has no price is left out.")
_MODEL = sentence("digest.model", "%(model)s accounts for %(share)s.")
_SPIKE = sentence("digest.spike", "Spend spiked on %(day)s.")
_WASTE = sentence("digest.waste", "Cache misses wasted %(waste)s.")
_SWITCHED = {
    True: sentence("audit.digest_on", "Switched the weekly digest on"),
    False: sentence("audit.digest_off", "Switched the weekly digest off"),
}


@transaction.atomic
def set_digest(watch: Watch, actor: audit.Actor, wanted: bool) -> None:
    if Watch.objects.filter(pk=watch.pk).exclude(sends_digest=wanted).update(sends_digest=wanted):
        audit.record(watch.team, actor, Topic.ALERTS, _SWITCHED[wanted]())


@periodic(seconds=600)
def send_digests() -> None:
    for watch in Watch.objects.filter(sends_digest=True, team__in=Team.objects.all()).select_related("team"):
        if not unfinished_jobs(watch.team, CALLS_QUEUE).exists():
            _send(watch, timezone.now())


def _send(watch: Watch, now: datetime) -> None:
    team = watch.team
    due = (now.astimezone(team.zone) - timedelta(hours=SENT_AT.hour)).date()
    first = due - timedelta(due.weekday()) - WEEK
    sent = Alert.objects.filter(team=team, kind=AlertKind.WEEKLY_DIGEST, subject=first.isoformat())
    if sent.exists():
        return
    week, before = _week(team, first), _week(team, first - WEEK)
    with one_moment():
        detail = joined(*_sentences(week, before))
    alert = new_alert(
        team,
        AlertKind.WEEKLY_DIGEST,
        detail,
        now,
        _TITLE(first=day_in_words(week.first), last=day_in_words(week.last)),
    )
    alert.subject, alert.path, alert.ended_at = first.isoformat(), week.chosen.explore_url(), now
    alert.demo = alert.quiet = team.has_demo
    with transaction.atomic():
        # Locks the row, so that of two sweeps one sends.
        if (
            Watch.objects.filter(pk=watch.pk, sends_digest=True).update(sends_digest=True)
            and not sent.exists()
        ):
            alert.save()
            if not alert.quiet:
                announce(alert)


def _week(team: Team, first: date) -> Basis:
    last = first + timedelta(6)
    return Basis(Selection(team, Filter(first=first, last=last), ""), first, last)


def _sentences(week: Basis, before: Basis) -> Iterator[Phrase]:
    team, sums, money = week.chosen.team, week.sums, week.exchange.currency.money
    yield _COST(calls=sums.calls, cost=money(sums.actual)) if week.rows else _NO_CALLS()
    if sums.incomplete:
        yield _UNPRICED()
    if before.rows:
        yield _BEFORE(cost=before.exchange.currency.money(before.sums.actual))
    models = sums_by(week.exchange.totals(week.rows), lambda row: row.shape.call_model)
    if len(models) > 1 and sums.actual:
        model = max(models, key=lambda name: models[name].actual)
        yield _MODEL(model=model, share=percent(models[model].actual / sums.actual, 0))
    if waste := extra_cost(week.cache.waste.of(*WASTEFUL), week.exchange):
        yield _WASTE(waste=money(waste))
    for spike in spikes_of(team, week.where):
        yield from (
            _SPIKE(day=day_in_words(spike.day)),
            about_size(team, spike),
            about_cause(causes_of(team, Filter(), spike)),
        )
