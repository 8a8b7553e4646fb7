from datetime import date, timedelta
from decimal import Decimal
from random import Random

from attestation.months import days_between
from attestation.reports.analysis.forecast import Forecast, forecast

TODAY = date(2026, 11, 10)


def steady(first, last):
    return dict.fromkeys(days_between(first, last), Decimal(10))


def test_steady_spend_is_carried_to_the_end_of_the_month_and_today_is_topped_up():
    spend = steady(date(2026, 10, 1), TODAY) | {TODAY: Decimal(4)}
    assert forecast(spend, TODAY) == Forecast(Decimal(94), Decimal(300), Decimal(300), Decimal(300), 28)


def test_days_whose_log_has_not_come_are_not_counted_as_free():
    assert forecast(steady(date(2026, 10, 1), date(2026, 11, 6)), TODAY).expected == 300


def test_weekends_are_forecast_as_weekends():
    spend = {day: Decimal(10) for day in days_between(date(2026, 10, 1), TODAY) if day.weekday() < 5}
    assert forecast(spend, TODAY).expected == 210


def test_too_short_or_too_old_a_history_gives_none():
    assert forecast({}, TODAY) is None
    assert forecast(steady(TODAY - timedelta(2), TODAY), TODAY) is None
    assert forecast(steady(date(2026, 10, 1), date(2026, 11, 2)), TODAY) is None


def test_the_first_day_after_a_long_pause_does_not_promise_that_nothing_more_is_spent():
    assert forecast({TODAY - timedelta(33): Decimal(10), TODAY: Decimal(4)}, TODAY) is None


def test_the_range_holds_about_nineteen_months_in_twenty_when_days_vary_independently():
    random, held = Random(7), 0
    for _ in range(300):
        days = days_between(date(2026, 10, 1), date(2026, 11, 30))
        spend = {day: Decimal(round(random.lognormvariate(5, 0.3))) for day in days}
        found = forecast({day: dollars for day, dollars in spend.items() if day < TODAY}, TODAY)
        assert found.spent <= found.low <= found.expected <= found.high
        held += found.low <= sum(dollars for day, dollars in spend.items() if day.month == 11) <= found.high
    assert 270 <= held <= 297
