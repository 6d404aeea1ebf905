"""Cron expressions: five fields, in UTC."""

from datetime import datetime

from cronsim import CronSim, CronSimError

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
    expression = " ".join(fields)
    try:
        return expression, next(CronSim(expression, now()))
    except CronSimError as error:
        raise wrong_cron(text, str(error).lower()) from None
    except StopIteration:
        raise wrong_cron(text, "that time never comes") from None
