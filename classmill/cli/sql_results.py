"""Write a query's result as a table, CSV, JSON Lines or Parquet."""

import io
import re
import shutil
import sys
import tempfile
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import duckdb

from classmill.cli.output import harmless
from classmill.core.errors import ClassmillError
from classmill.core.textfiles import FORMULA_STARTS, spreadsheet_text
from classmill.store.query import literal

_COPY_OPTIONS = {
    "csv": "FORMAT csv, HEADER",
    "jsonl": "FORMAT json",
    "parquet": "FORMAT parquet, COMPRESSION zstd",
}
_READS_THE_CATALOG = re.compile(
    r"(?i)\b(?:show|describe|information_schema|pg_catalog|sqlite_\w+|duckdb_\w+|pragma\w*)\b"
)
_UNLIMITED_WIDTH = 100_000


def write_result(
    connection: duckdb.DuckDBPyConnection,
    relation: duckdb.DuckDBPyRelation,
    form: str,
    out: Path | None,
    max_rows: int,
    for_spreadsheet: bool,
) -> None:
    if form == "table" and out is None:
        print(_table(relation, max_rows, sys.stdout.isatty()))
        return
    is_replaceable = out and not out.is_symlink() and (out.is_file() or not out.exists())
    parent = out.parent if out and is_replaceable else None
    try:
        # A query that fails midway then leaves no partial output.
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            path = Path(folder, "result")
            if form == "table":
                path.write_text(_table(relation, max_rows, fit_terminal=False) + "\n", "utf-8")
            else:
                # A query about the catalog must be answered before our view is in it.
                is_about_us = _READS_THE_CATALOG.search(relation.sql_query())
                own = connection.from_arrow(relation.to_arrow_table()) if is_about_us else relation
                own.create_view("classmill_result")
                columns = _defused(connection) if for_spreadsheet else "*"
                target = f"{literal(str(path))} ({_COPY_OPTIONS[form]})"
                connection.execute(f"COPY (SELECT {columns} FROM classmill_result) TO {target}")
            if out is not None and is_replaceable:
                path.replace(out)
                return
            with (
                path.open("rb") as file,
                out.open("wb") if out else nullcontext(sys.stdout.buffer) as sink,
            ):
                shutil.copyfileobj(file, sink)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ClassmillError(f"Cannot write {out or 'the result'}: {error.strerror}.") from None


def _table(relation: duckdb.DuckDBPyRelation, max_rows: int, fit_terminal: bool) -> str:
    width = shutil.get_terminal_size().columns if fit_terminal else _UNLIMITED_WIDTH
    with redirect_stdout(io.StringIO()) as text:
        relation.show(max_rows=max_rows, max_width=width)
    return harmless(text.getvalue().rstrip())


def _defused(connection: duckdb.DuckDBPyConnection) -> str:
    result = connection.table("classmill_result")
    starts = ", ".join(map(literal, FORMULA_STARTS))
    columns = []
    for name, kind in zip(result.columns, result.types, strict=True):
        value = _identifier(name)
        if kind.id in ("varchar", "enum", "blob"):
            value = f"if(left({value}::TEXT, 1) IN ({starts}), '''', '') || {value}::TEXT"
        columns.append(f"{value} AS {_identifier(spreadsheet_text(name))}")
    return ", ".join(columns)


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
