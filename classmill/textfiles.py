"""Read files that people type or save, and write CSV that they may open in a spreadsheet."""

import codecs
from pathlib import Path

from classmill.errors import UsageError

MAX_TEXT_FILE_BYTES = 256 * 2**20
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or else Windows-1252. Lines come back ending in LF."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_TEXT_FILE_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_TEXT_FILE_BYTES >> 20} MiB.")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_wide else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    raise UsageError(f"{path} is not a text file. Save it as UTF-8 text or CSV.")


def spreadsheet_text(value: str) -> str:
    """A cell that a spreadsheet shows as text instead of running it as a formula."""
    return "'" + value if value.startswith(FORMULA_STARTS) else value
