"""Lists of sources: a text file with one on each line, or a CSV with a column of them."""

import csv
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from classmill.core.dates import parse_date
from classmill.core.errors import UsageError
from classmill.core.textfiles import DELIMITERS, csv_text, delimiter_of, read_text

# In order of preference.
SOURCE_HEADINGS = (
    *("source", "sources", "clone_url", "git_url", "html_url", "repository_url", "repo_url"),
    *("full_name", "repository_name", "repository", "repo_name", "repo", "url", "path", "name"),
)
_LOOKS_LIKE_SOURCE = re.compile(r"pypi:|\w+://|[\w.-]+@[\w.-]+:|[.~]*/\w|[\w-]*[A-Za-z][\w-]*/\S+$")
# A fence, a rule, or the sum under a table. A folder of such a name can be given as `./total`.
_IS_LAYOUT = re.compile(
    r"(?i)(?:```|~~~).*|[-=_*]{3,}|(?:grand |sub-?)?(?:totals?|sum)(?:[\s:,;].*)?"
)
_INVISIBLE = " \t\xa0\u200b\ufeff"
_HEADER_SEARCH_ROWS = 20


def _timestamp(text: str) -> str:
    return parse_date(text, "a date").isoformat()


# The columns that `discover` writes beside `source`, and how each is read back.
METADATA_COLUMNS: dict[str, Callable[[str], Any]] = {
    "github_id": int,
    "license": str,
    "domain": str,
    "stars": int,
    "forks": int,
    "contributors": int,
    "releases": int,
    "pull_requests": int,
    "issues": int,
    "topics": str.split,
    "created_at": _timestamp,
    "pushed_at": _timestamp,
    "min_comment_ratio": float,
}


class Entry(NamedTuple):
    source: str
    metadata: dict[str, Any]


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(?:^|\s)#.*", "", line).strip(_INVISIBLE) for line in text.split("\n"))
    return [
        re.sub(r"^([\"'])(.*)\1$", r"\2", line)
        for line in lines
        if line and not _IS_LAYOUT.fullmatch(line)
    ]


def read_names(path: Path) -> list[str]:
    """Every cell of every line. For a list on which one name too many does little harm."""
    cells = (cell for line in _lines(read_text(path)) for cell in re.split(f"[{DELIMITERS}]", line))
    names = (re.sub(r"^[-*] ", "", cell).strip(_INVISIBLE + "\"'") for cell in cells)
    return list(dict.fromkeys(filter(None, names)))


def read_list(path: Path, column: str | None = None) -> list[Entry]:
    text = read_text(path)
    entries = _read_table(path, text, column)
    if entries is None:
        entries = [Entry(line, {}) for line in _lines(text)]
    if not entries:
        raise UsageError(f"{path} lists no source. Put one on each line.")
    return [entry._replace(source=_beside(path, entry.source)) for entry in entries]


def write_list(entries: list[Entry]) -> str:
    rows = ([source, *map(metadata.get, METADATA_COLUMNS)] for source, metadata in entries)
    cells = ([" ".join(one) if isinstance(one, list) else one for one in row] for row in rows)
    return csv_text([["source", *METADATA_COLUMNS], *cells])


def _beside(list_path: Path, source: str) -> str:
    """A relative path is looked for in the working folder, then beside the list."""
    nearby = os.path.join(list_path.parent, source)
    is_nearby = not os.path.exists(source) and os.path.isdir(nearby)
    return os.path.abspath(nearby) if is_nearby else source


def _heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.lower())


def _rows(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip(_INVISIBLE) for cell in row]) for row in reader]
    except csv.Error as error:
        raise UsageError(f"{path}, line {reader.line_num}: {error}") from None
    return [(line, row) for line, row in rows if any(row) and not _is_layout(row)]


def _is_layout(row: list[str]) -> bool:
    is_marked = _IS_LAYOUT.fullmatch(next(filter(None, row)))
    return bool(is_marked) and not any(map(_LOOKS_LIKE_SOURCE.match, row))


def _read_table(path: Path, text: str, column: str | None) -> list[Entry] | None:
    """The sources in a CSV table, or None if the text is a plain list."""
    wanted = (_heading(column),) if column else SOURCE_HEADINGS
    is_table = column is not None or path.suffix.lower() in (".csv", ".tsv")
    start = "\n".join(text.split("\n", 2 * _HEADER_SEARCH_ROWS)[: 2 * _HEADER_SEARCH_ROWS])
    delimiter = delimiter_of(start)
    for position, (_, row) in enumerate(_rows(path, start, delimiter)[:_HEADER_SEARCH_ROWS]):
        headings = [_heading(cell) for cell in row]
        known = [headings.index(name) for name in wanted if name in headings]
        if known and (is_table or len(row) > 1):
            body = _rows(path, text, delimiter)[position + 1 :]
            plausible = [index for index in known if _holds_sources(body, index)]
            if plausible or column or headings[known[0]] == "source":
                return _entries(path, headings, body, (plausible or known)[0])
        if _LOOKS_LIKE_SOURCE.match(row[0]) and not column:
            break
    if column:
        raise UsageError(f"{path} has no column {column!r} in its first rows.")
    return _read_unnamed_column(path, _rows(path, text, delimiter)) if is_table else None


def _holds_sources(rows: list[tuple[int, list[str]]], index: int) -> bool:
    cells = [row[index] for _, row in rows[:1000] if index < len(row) and row[index]]
    found = sum(bool(_LOOKS_LIKE_SOURCE.match(cell)) or os.path.isdir(cell) for cell in cells)
    return found > 0 and 2 * found >= len(cells)


def _read_unnamed_column(path: Path, rows: list[tuple[int, list[str]]]) -> list[Entry]:
    width = max((len(row) for _, row in rows), default=0)
    plausible = [index for index in range(width) if _holds_sources(rows, index)]
    if not rows:
        return []
    if len(plausible) != 1:
        raise UsageError(
            f"Cannot tell which column of {path} holds the sources. "
            "Head it 'source', or name it with --column."
        )
    index = plausible[0]
    while rows and not _holds_sources(rows[:1], index):
        del rows[0]  # a title or a heading
    return _entries(path, [], rows, index)


def _entries(
    path: Path, headings: list[str], rows: list[tuple[int, list[str]]], index: int
) -> list[Entry]:
    is_discovered = "github_id" in headings and "min_comment_ratio" in headings
    entries = []
    for line, row in rows:
        is_comment = row[0].startswith("#") and (index == 0 or len(row) <= index)
        if is_comment or index >= len(row) or not row[index]:
            continue
        if [_heading(cell) for cell in row] == headings:
            continue  # where two exports were joined
        if "\n" in row[index]:
            raise UsageError(f"{path}, line {line}: a quote above this line is never closed.")
        metadata = {}
        for name, cell in zip(headings, row, strict=False):
            if is_discovered and cell and name in METADATA_COLUMNS:
                try:
                    metadata[name] = METADATA_COLUMNS[name](cell)
                except (ValueError, UsageError):
                    raise UsageError(
                        f"{path}, line {line}: {name} cannot be {cell!r}. "
                        "Numbers are written as 1234.5, and dates as YYYY-MM-DD."
                    ) from None
        entries.append(Entry(row[index], metadata))
    return entries
