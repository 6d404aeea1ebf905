"""Which date says how new a class is: `new_after`, or `written_after` if an edit is to count."""

from datetime import datetime

DATE_COLUMNS = ("first_seen_at", "written_after", "new_after", "old_share")


def is_new(cutoff: datetime, include_edited: bool) -> str:
    """The SQL condition that a class is new since the cutoff."""
    column = "written_after" if include_edited else "new_after"
    return f"coalesce({column} >= '{cutoff.isoformat()}', false)"
