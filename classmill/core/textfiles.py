"""Read files that people type or save, and write text that any program can take."""

import csv
import gzip
import io
import logging
import zlib
from collections.abc import Iterable
from pathlib import Path

from classmill.core.errors import UsageError

MAX_TEXT_FILE_BYTES = 256 * 2**20
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
DELIMITERS = ",;\t|"

logging.getLogger("bs4.dammit").addFilter(lambda _: False)  # it warns of every empty file


def text_of(data: bytes) -> str | None:
    """The bytes decoded by their byte-order mark, else as UTF-8 or Windows-1252; or None."""
    from bs4 import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    is_guess = not str(read.original_encoding).startswith(("utf", "windows-1252"))
    return None if is_guess else read.unicode_markup


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_TEXT_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(
            f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
        ) from None
    if len(data) > MAX_TEXT_FILE_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_TEXT_FILE_BYTES >> 20} MiB.")
    if (text := text_of(data)) is None or "\0" in text:
        raise UsageError(f"{path} is not a text file. Save it as UTF-8 text or CSV.")
    return with_plain_lines(text).rstrip("\x1a")


def with_plain_lines(text: str) -> str:
    """The text with LF for every line end, and without a byte-order mark."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def delimiter_of(table: str) -> str:
    from clevercsv import Detector

    dialect = Detector().detect(table, delimiters=DELIMITERS)
    return (dialect and dialect.delimiter) or ","


def encodable(text: str) -> str:
    """The text with lone surrogates escaped. JSON and arguments can carry them, UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def spreadsheet_text(value: str) -> str:
    """A cell that a spreadsheet shows as text instead of running it as a formula."""
    return "'" + value if value.startswith(FORMULA_STARTS) else value


def csv_text(rows: Iterable[Iterable[object]], line_end: str = "\n") -> str:
    """The rows as CSV in which no text runs as a formula."""
    cells = (
        [spreadsheet_text(one) if isinstance(one, str) else one for one in row] for row in rows
    )
    csv.writer(text := io.StringIO(), lineterminator=line_end).writerows(cells)
    return text.getvalue()
