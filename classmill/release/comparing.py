"""What changed between two releases."""

from typing import Any

import polars as pl

from classmill.store.query import connect_to_release
from classmill.store.releases import load_release
from classmill.store.store import Store

CHANGES = ("added", "removed", "changed")
_ROWS = """
    SELECT class_id, repository_name, file_path, class_name, split,
        md5(coalesce(human_written_code, '')) AS code
    FROM classes
"""


def compare(store: Store, old_name: str, new_name: str) -> tuple[dict[str, Any], pl.DataFrame]:
    """A summary, and a row for each class that differs. Classes are matched by `class_id`."""
    old, new = load_release(store, old_name), load_release(store, new_name)
    before = connect_to_release(store, old).sql(_ROWS).pl()
    connection = connect_to_release(store, new)
    after = connection.sql(_ROWS).pl()
    reasons = connection.sql("SELECT class_id, reason FROM dropped").pl()

    col = pl.col
    both = after.join(before, on="class_id", how="full", coalesce=True, suffix="_old")
    names = ("repository_name", "file_path", "class_name")
    rows = both.join(reasons, on="class_id", how="left").select(
        pl.when(col("code_old").is_null())
        .then(pl.lit("added"))
        .when(col("code").is_null())
        .then(pl.lit("removed"))
        .when(col("code") != col("code_old"))
        .then(pl.lit("changed"))
        .alias("change"),
        "class_id",
        *(pl.coalesce(name, f"{name}_old") for name in names),
        "reason",
    )
    differing = rows.filter(col("change").is_not_null()).sort("change", *names, "class_id")
    why = differing.filter(change="removed")["reason"].fill_null("not_chosen").value_counts()

    was, now = (
        {one["repository_name"]: one["revision"] for one in release["sources"] if one["split"]}
        for release in (old, new)
    )
    summary = {
        "old": old_name,
        "new": new_name,
        **{change: len(differing.filter(change=change)) for change in CHANGES},
        "unchanged": len(rows) - len(differing),
        "removed_because": dict(sorted(why.rows())),
        "moved_between_splits": len(both.filter(col("split") != col("split_old"))),
        "repositories_added": sorted(now.keys() - was.keys()),
        "repositories_removed": sorted(was.keys() - now.keys()),
        "repositories_changed": sorted(n for n in was.keys() & now.keys() if was[n] != now[n]),
        "tiers": {t: [n, new["counts"]["tiers"][t]] for t, n in old["counts"]["tiers"].items()},
    }
    return summary, differing
