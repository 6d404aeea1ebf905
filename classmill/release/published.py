"""Read OpenClassGen's published rows, from files in any of the usual forms."""

import re
from pathlib import Path

import polars as pl

from classmill.core.errors import UsageError
from classmill.core.textfiles import delimiter_of, text_of, with_plain_lines
from classmill.store import schema
from classmill.store.frames import polars_schema
from classmill.store.release_schema import OPENCLASSGEN

SUFFIXES = (".parquet", ".csv", ".jsonl", ".json", ".tsv")
_CODE = ("human_written_code", "class_skeleton")
_MISSING = ("", "na", "nan", "n/a", "null", "none")
_HEADER_SEARCH_CHARACTERS = 2**16


def read_published(path: Path) -> pl.DataFrame:
    """The 35 columns, typed. `id` is null if the file has none."""
    try:
        frame = _read(path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except pl.exceptions.PolarsError as error:
        cause = str(error).split("\n")[0][:200]
        raise UsageError(f"{path} cannot be read as {path.suffix[1:]}: {cause}") from None
    spelled = {name.strip().lower().replace(" ", "_"): name for name in frame.columns}
    found = {name: spelled.get(name.lower()) for name in OPENCLASSGEN.names}
    if missing := [name for name, given in found.items() if given is None and name != "id"]:
        listed = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if missing[5:] else "")
        raise UsageError(f"{path} lacks OpenClassGen's columns {listed}.")
    frame = frame.select(
        (pl.col(given) if given else pl.lit(None)).cast(pl.String).alias(name)
        for name, given in found.items()
    ).filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return pl.DataFrame([_typed(frame[one.name], one, path) for one in OPENCLASSGEN.columns])


def _read(path: Path) -> pl.DataFrame:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"{path} should end in one of {', '.join(SUFFIXES)}.")
    data = path.read_bytes()
    if suffix == ".parquet":
        return pl.read_parquet(data)
    if (text := text_of(data)) is None:
        raise UsageError(f"{path} is not a text file. Save it as UTF-8.")
    if suffix in (".json", ".jsonl"):
        is_list = text[:100].lstrip().startswith("[")
        return (pl.read_json if is_list else pl.read_ndjson)(
            text.encode(), infer_schema_length=None
        )
    # The header may stand below a title.
    header = re.search(
        r"(?i)(?<![^\r\n])[^\r\n]*skeleton[^\r\n]*(\r?)", text[:_HEADER_SEARCH_CHARACTERS]
    )
    text = text[header.start() :] if header else text
    if header and header[1]:  # then the line breaks inside the code were converted too
        text = with_plain_lines(text)
    separator = delimiter_of(header[0] if header else "")
    return pl.read_csv(text.encode(), separator=separator, infer_schema=False)


def _typed(values: pl.Series, column: schema.Column, path: Path) -> pl.Series:
    if column.type == schema.TEXT:
        return values if column.name in _CODE else values.str.strip_chars()
    text = values.str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    kind = polars_schema(OPENCLASSGEN)[column.name]
    typed = numbers.cast(kind, strict=False)
    is_given = ~text.fill_null("").str.to_lowercase().is_in(_MISSING)
    if len(wrong := (is_given & (typed != numbers).fill_null(True)).arg_true()):
        wanted = "a number such as 0.25" if column.type == schema.FLOAT else "a whole number"
        raise UsageError(
            f"{path}, row {wrong[0] + 1}: {column.name} is {values[wrong[0]][:40]!r}, not {wanted}."
        )
    return typed
