"""What the open month will probably cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from attestation.months import Month, days_between

SAMPLE_DAYS = 28
FEWEST_DAYS = 3
STALE_AFTER_DAYS = 7
ZERO = Decimal(0)


@dataclass(frozen=True)
class Forecast:
    spent: Decimal
    expected: Decimal
    low: Decimal
    high: Decimal
    days: int


def history_start(today: date) -> date:
    """The first day whose spend `forecast` reads."""
    return today - timedelta(days=SAMPLE_DAYS + STALE_AFTER_DAYS)


def forecast(spend: Mapping[date, Decimal], today: date) -> Forecast | None:
    """Project today's month from dollars by day. None when the history is too short, too old or empty."""
    start = history_start(today)
    logged = sorted(day for day in spend if start <= day <= today)
    if not logged or (today - logged[-1]).days > STALE_AFTER_DAYS:
        return None
    # The newest logged day may be unfinished, and the days after it are unknown, not free.
    newest = logged[-1]
    sample = {day: spend.get(day, ZERO) for day in days_between(logged[0], newest)[:-1][-SAMPLE_DAYS:]}
    if len(sample) < FEWEST_DAYS or not any(sample.values()):
        return None

    month = Month.of(today)
    usual = _usual_by_weekday(sample)
    spent = sum((dollars for day, dollars in spend.items() if day in month), ZERO)
    ahead = days_between(max(newest, month.first), month.last)
    to_come = sum((max(usual[day.weekday()] - spend.get(day, ZERO), ZERO) for day in ahead), ZERO)
    margin = _margin([dollars - usual[day.weekday()] for day, dollars in sample.items()], len(ahead))
    expected = spent + to_come
    return Forecast(spent, expected, max(expected - margin, spent), expected + margin, len(sample))


def _usual_by_weekday(sample: Mapping[date, Decimal]) -> list[Decimal]:
    if len(sample) < 14:
        return [_mean([*sample.values()])] * 7
    workday = _mean([dollars for day, dollars in sample.items() if day.weekday() < 5])
    weekend = _mean([dollars for day, dollars in sample.items() if day.weekday() >= 5])
    return [workday] * 5 + [weekend] * 2


def _mean(amounts: list[Decimal]) -> Decimal:
    """`statistics.mean` goes through fractions, which is too slow for a thousand budgets."""
    return sum(amounts, ZERO) / len(amounts)


def _margin(errors: list[Decimal], days_ahead: int) -> Decimal:
    """Two standard errors of a sum of days: each day's own scatter, and the doubt about their mean."""
    variance = sum((error * error for error in errors), ZERO) / (len(errors) - 2)
    return 2 * (variance * (days_ahead + Decimal(days_ahead**2) / len(errors))).sqrt()
