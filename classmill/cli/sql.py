"""`classmill sql`."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from classmill.cli import flags, output
from classmill.core.errors import ClassmillError, UsageError
from classmill.core.textfiles import encodable

if TYPE_CHECKING:
    from collections.abc import Callable

    import duckdb


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


def sql(
    settings: flags.StoreSettings,
    query: Annotated[
        str | None, Argument(metavar="[QUERY]", help="DuckDB SQL. Without it, you get a prompt.")
    ] = None,
    file: Annotated[
        Path | None,
        Option(
            "--file",
            metavar="FILE",
            help="Read the query from a file, or one that the report names.",
        ),
    ] = None,
    form: Annotated[
        Format | None, Option("--format", help="Default: by the suffix of --out, else table.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the result to a file.")] = None,
    max_rows: Annotated[int, Option(min=1, metavar="N", help="Rows that a table shows.")] = 100,
    spreadsheet: Annotated[
        bool,
        Option(
            "--spreadsheet", help="CSV in which no text, such as @decorator, runs as a formula."
        ),
    ] = False,
    release: Annotated[str | None, Option(metavar="NAME", help="Query this release.")] = None,
) -> None:
    """Query the store with SQL."""
    from classmill.cli.sql_results import write_result
    from classmill.core.textfiles import read_text
    from classmill.store.query import connect
    from classmill.store.store import Store

    if query is not None and file is not None:
        raise UsageError("Give a query or --file, not both.")
    by_suffix = {f".{one}": one for one in Format}.get(out.suffix.lower()) if out else None
    form = form or by_suffix or (Format.CSV if spreadsheet else Format.TABLE)
    if spreadsheet and form != Format.CSV:
        raise UsageError("--spreadsheet goes with --format csv.")
    if form == Format.PARQUET and out is None and sys.stdout.isatty():
        raise UsageError("Parquet is binary. Give --out FILE, or redirect the output.")
    query = read_text(_own_or_ours(file)) if file else query
    connection = connect(Store.open(settings), release)

    def answer(text: str) -> None:
        import duckdb

        try:
            if (relation := connection.sql(text)) is not None:
                write_result(connection, relation, form, out, max_rows, spreadsheet)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise ClassmillError(str(error)) from None
        except RuntimeError as error:
            if "interrupted" in str(error):
                raise KeyboardInterrupt from None
            raise

    if query is None and sys.stdin.isatty():
        _prompt(connection, answer)
        return
    query = (sys.stdin.read() if query is None else query).removeprefix("\ufeff")
    if not query.strip():
        raise UsageError('The query is empty. Try: classmill sql "SELECT count(*) FROM classes"')
    answer(encodable(query))


def _own_or_ours(file: Path) -> Path:
    """The report names queries that come with classmill, and those work in any folder."""
    ours = Path(__file__).parents[1] / file
    return ours if file.parts[:1] == ("sql",) and ours.is_file() and not file.exists() else file


def _prompt(connection: duckdb.DuckDBPyConnection, answer: Callable[[str], None]) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)

    tables = ", ".join(name for (name,) in connection.sql("SHOW TABLES").fetchall())
    output.note(f"Tables: {tables}\nEnd a query with a semicolon. Ctrl-D leaves.")
    text = ""
    while True:
        try:
            text += input("      ...> " if text else "classmill> ") + "\n"
            if text.strip(" ;\n").lower() in ("exit", "quit", ".exit", ".quit", "\\q"):
                return
            if not text.strip() or _is_complete(text):
                whole, text = text, ""
                if whole.strip():
                    answer(whole)
        except ClassmillError as error:
            output.note(str(error))
        except KeyboardInterrupt:
            text = ""
            output.note("")
        except EOFError:
            output.note("")
            return


def _is_complete(text: str) -> bool:
    code = re.sub(r"""'[^']*'|"[^"]*"|--[^\n]*""", "", text).rstrip()
    return code.endswith(";") and "'" not in code
