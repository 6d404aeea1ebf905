"""Read OpenClassGen's published rows, from files in any of the usual forms."""

import codecs
from pathlib import Path

import polars as pl

from classmill.errors import UsageError
from classmill.store import schema
from classmill.store.frames import polars_schema
from classmill.store.release_schema import OPENCLASSGEN

SUFFIXES = (".parquet", ".csv", ".jsonl", ".json", ".tsv")
_CODE = ("human_written_code", "class_skeleton")
_MISSING = ("", "na", "nan", "n/a", "null", "none")
_HEADER_SEARCH_BYTES = 2**16


def read_published(path: Path) -> pl.DataFrame:
    """The 35 columns, typed. `id` is null if the file has none."""
    try:
        frame = _read(path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (pl.exceptions.PolarsError, UnicodeError) as error:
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
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if suffix in (".json", ".jsonl"):
        is_list = data[:100].lstrip().startswith(b"[")
        return (pl.read_json if is_list else pl.read_ndjson)(data, infer_schema_length=None)
    start = data[:_HEADER_SEARCH_BYTES].lower()
    offset = start.rfind(b"\n", 0, max(start.find(b"skeleton"), 0)) + 1  # below any title
    header = start[offset:].partition(b"\n")[0]
    if b"\r" in header:  # then the line breaks inside the code were converted too
        data = data[offset:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        header = header.partition(b"\r")[0]
    else:
        data = data[offset:] if offset else data
    separator = max(",;\t|", key=lambda mark: header.count(mark.encode()))
    return pl.read_csv(data, separator=separator, infer_schema=False)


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
