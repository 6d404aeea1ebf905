"""Turn a file's bytes into text as Python would, or say why that cannot be done."""

import codecs
import re

from classmill.errors import UnreadableFileError

_LFS_POINTER = b"version https://git-lfs."
# PEP 263: a comment on the first line, or on the second when the first holds no code.
_CODING = re.compile(rb"(?:[ \t\f]*(?:#[^\n]*)?\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
# Python ignores an editor's suffix after these names, as in `latin-1-unix`.
_SUFFIXED = re.compile(r"(utf-8|latin-1|iso-8859-1|iso-latin-1)(?:-|$)")


def decode(data: bytes) -> str:
    """The file's text, with LF line ends and no byte-order mark."""
    if data.startswith(_LFS_POINTER):
        raise UnreadableFileError("lfs_pointer", "the file's content is kept in Git LFS")
    _refuse_null(data.find(b"\0"))
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.startswith(codecs.BOM_UTF8):
        data, encoding = data[len(codecs.BOM_UTF8) :], "utf-8"
    else:
        encoding = _declared_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableFileError("undecodable", f"line {line}: not valid {encoding}") from None
    except (LookupError, ValueError):
        raise UnreadableFileError("undecodable", f"unknown encoding {encoding}") from None
    return text if encoding == "utf-8" else normalise(text)


def normalise(text: str) -> str:
    """The same checks and line ends for source that is text already."""
    _refuse_null(text.find("\0"))
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UnreadableFileError("undecodable", "the text holds a lone surrogate") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _refuse_null(offset: int) -> None:
    if offset >= 0:
        raise UnreadableFileError("null_byte", f"a null byte at offset {offset}")


def _declared_encoding(data: bytes) -> str:
    declared = _CODING.match(data)
    if declared is None:
        return "utf-8"
    name = declared[1].decode("ascii")
    if known := _SUFFIXED.match(name.lower().replace("_", "-")):
        return "utf-8" if known[1] == "utf-8" else "latin-1"
    return name
