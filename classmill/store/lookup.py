"""Find the one class that a user means."""

from typing import Any

import duckdb

from classmill.core.errors import ClassmillError
from classmill.core.textfiles import encodable
from classmill.store.query import literal, rows_of

_SHORTEST_ID = 6
_CANDIDATES_SHOWN = 20


def find_class(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    repository: str | None = None,
    is_release: bool = False,
) -> dict[str, Any]:
    """An exact name beats the end of one, and a production class beats an excluded one."""
    text = literal(encodable(name))
    is_id = f"starts_with(class_id, {text})" if len(name) >= _SHORTEST_ID else "false"
    within = f"lower(repository_name) = lower({literal(repository)})" if repository else "true"
    table = "classes" if is_release else "all_classes"
    is_excluded = "false" if is_release else "excluded_reason IS NOT NULL"
    line = "start_line" if "start_line" in connection.table(table).columns else "0"
    candidates = connection.sql(f"""
        SELECT class_id, class_name, repository_name, file_path, {line} AS start_line FROM {table}
        WHERE {within} AND ({is_id} OR class_name = {text} OR ends_with(class_name, '.' || {text}))
        QUALIFY rank() OVER (ORDER BY class_name <> {text}, {is_excluded}) = 1
        ORDER BY repository_name, file_path, start_line
    """).fetchall()
    if not candidates:
        raise ClassmillError(
            f"The store has no class {name!r}. Search with `classmill sql`, as in: "
            "SELECT class_id, class_name FROM classes WHERE name ILIKE '%parser%'"
        )
    if len(candidates) > 1:
        lines = ["  {}  {}  ({}, {}:{})".format(*one) for one in candidates[:_CANDIDATES_SHOWN]]
        heading = f"{len(candidates):,} classes match {name!r}. Give the id of one:"
        more = ["  ..."] if len(candidates) > _CANDIDATES_SHOWN else []
        raise ClassmillError("\n".join([heading, *lines, *more]))
    return rows_of(connection.sql(f"FROM {table} WHERE class_id = {literal(candidates[0][0])}"))[0]
