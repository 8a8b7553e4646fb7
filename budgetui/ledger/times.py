"""Times as the ledger holds them: whole microseconds since 1970, in UTC."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
MINUTE = 60_000_000
DAY = 24 * 60 * MINUTE
ALL_TIME = range(-(2**62), 2**62)

# The days that a call may have.
FIRST_DAY = date(2000, 1, 1)
LAST_DAY = date(2199, 12, 31)


def micros(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def moment(at: int) -> datetime:
    return EPOCH + timedelta(microseconds=at)


def future_from(now: datetime) -> int:
    """A call dated this late has a wrong clock. A zone read as UTC, or a day's assigned noon, is less off."""
    return micros(now) + DAY


def day_start(day: date, zone: tzinfo = UTC) -> int:
    return micros(datetime.combine(day, time(), zone))


@lru_cache(maxsize=64)
def assigned_time(day: date, zone: tzinfo) -> int:
    """A time that falls on `day` both in `zone` and in UTC, for a record that has none."""
    noon = datetime.combine(day, time(12), UTC)
    return micros(noon if noon.astimezone(zone).date() == day else noon.replace(hour=6))
