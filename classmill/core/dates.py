"""Dates and times. All are UTC, and carry no time zone, so that no session setting shifts them."""

import re
from datetime import UTC, date, datetime, timedelta

from classmill.core.errors import UsageError

_EPOCH = datetime(1970, 1, 1)


def now() -> datetime:
    return in_utc(datetime.now(UTC))


def in_utc(moment: datetime) -> datetime:
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC)
    return moment.replace(tzinfo=None, microsecond=0)


def from_epoch(seconds: int) -> datetime | None:
    try:
        return _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        return None


def to_epoch(moment: datetime) -> int:
    return int((moment - _EPOCH).total_seconds())


def parse_date(value: str | date, what: str) -> datetime:
    """A date alone means the midnight that starts it."""
    if isinstance(value, datetime):
        return in_utc(value)
    text = str(value).strip()
    try:
        if re.match(r"\d{4}-\d\d-\d\d", text):
            return in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        pass
    raise UsageError(f"{what}: {text!r} is not a date. Write it as YYYY-MM-DD, such as 2026-01-31.")


def optional_date(value: str | date | None, what: str) -> datetime | None:
    return None if value is None else parse_date(value, what)


def parse_cutoff(value: str | date | None) -> datetime | None:
    cutoff = optional_date(value, "--updated-after")
    if cutoff and cutoff > now():
        raise UsageError(f"--updated-after: {value} is in the future. Give a date that has passed.")
    return cutoff
