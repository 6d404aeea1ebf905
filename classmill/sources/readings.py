"""The lines of Python that a file holds, through packing, markup and escapes."""

import bz2
import gzip
import html
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_MOST_BYTES, _DEEPEST = 16 * 2**20, 3
_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_LINE_END = re.compile(r"\\+[nr]|</?(?:br|p|div|tr|li)\b[^<>]*>")
_TAG, _ESCAPE = re.compile(r"</?[a-zA-Z][^<>]*>"), re.compile(r"\\+(?:u00[0-7]\w|t)")
_NO_LETTER = re.compile(r"[^A-Za-z\n]+")


def letters_of(text: str) -> set[str]:
    """Only the letters of each line, as a format may add numbers, marks and spaces."""
    return set(_NO_LETTER.sub("", _ESCAPE.sub("", _LINE_END.sub("\n", text))).split())


def lines_in(data: bytes) -> set[str]:
    """As `letters_of` gives them."""
    found: set[str] = set()
    for part in unpacked(data):
        text = part.replace(b"\0", b"").decode("latin-1")  # which also reads UTF-16
        if "def" in text or "self" in text:
            without_markup = html.unescape(_TAG.sub("", _LINE_END.sub("\n", text)))
            found |= letters_of(text) | letters_of(without_markup)
    return found


def unpacked(data: bytes, depth: int = _DEEPEST) -> Iterator[bytes]:
    """The data, and all that is packed in it. A tar file has its files in the clear."""
    yield data[:_MOST_BYTES]
    with suppress(Exception):  # a test's data may be damaged on purpose
        for start, opened in _PACKED.items():
            if depth and data.startswith(start):
                yield from unpacked(opened(io.BytesIO(data)).read(_MOST_BYTES), depth - 1)
        if depth and zipfile.is_zipfile(io.BytesIO(data)):
            archive, room = zipfile.ZipFile(io.BytesIO(data)), _MOST_BYTES
            for entry in archive.infolist():
                if (room := room - entry.file_size) >= 0:
                    yield from unpacked(archive.read(entry), depth - 1)
