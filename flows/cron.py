"""Cron expressions: five fields, in UTC."""

import asyncio
from datetime import UTC, datetime

from classmill.core.dates import now
from classmill.core.errors import UsageError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def wrong_cron(text: str, cause: str) -> UsageError:
    return UsageError(
        f"--cron: {text!r} is not a cron expression ({cause}). Give minute, hour, day, month and "
        'weekday in quotes, such as "0 3 * * 1" for Mondays at 03:00 UTC.'
    )


def parse_cron(text: str) -> tuple[str, datetime]:
    """The expression in its plain form, and when it next fires."""
    fields = _NICKNAMES.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise wrong_cron(text, f"it needs 5 fields and has {len(fields)}")
    from prefect.server.schemas.schedules import CronSchedule
    from pydantic import ValidationError

    expression = " ".join(fields)
    try:
        # Libraries differ on a day of the month beside a weekday, and it is Prefect that fires.
        timetable = CronSchedule(cron=expression, timezone="UTC")
        (first,) = asyncio.run(timetable.get_dates(1, now().replace(tzinfo=UTC)))
    except ValidationError:
        raise wrong_cron(text, "a field is not in its range") from None
    except ValueError:
        raise wrong_cron(text, "that time never comes") from None
    return expression, datetime.fromtimestamp(first.timestamp(), UTC).replace(tzinfo=None)
