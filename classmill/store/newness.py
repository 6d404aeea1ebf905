"""Which date says how new a class is: `new_after`, or `written_after` where it must or may."""

from datetime import datetime

import duckdb

DATE_COLUMNS = ("first_seen_at", "written_after", "new_after", "old_share")


def new_since(include_edited: bool) -> str:
    """As SQL. Only a class that was dated before there was `new_after` has no `old_share`."""
    return "written_after" if include_edited else "if(old_share IS NULL, written_after, new_after)"


def is_new(cutoff: datetime, include_edited: bool) -> str:
    return f"coalesce({new_since(include_edited)} >= '{cutoff.isoformat()}', false)"


def old_dates_warning(count: int, noun: str, then: str = "") -> list[str]:
    if not count:
        return []
    return [
        f"{count:,} {noun} have no new_after yet, so any edit counts as new code there. To add "
        f"it, run `classmill refresh --updated-after DATE`{then}."
    ]


def warnings_about(chosen: duckdb.DuckDBPyRelation, is_release: bool) -> list[str]:
    then = ", and cut another release" if is_release else ""
    return old_dates_warning(len(chosen.filter("old_share IS NULL")), "chosen classes", then)
