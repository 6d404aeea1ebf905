"""Turn a file's bytes into text as Python would, or say why that cannot be done."""

import io
import tokenize

from classmill.core.errors import UnreadableFileError
from classmill.core.textfiles import with_plain_lines

_LFS_POINTER = b"version https://git-lfs."


def decode(data: bytes) -> str:
    """The file's text, with LF line ends and no byte-order mark."""
    if data.startswith(_LFS_POINTER):
        raise UnreadableFileError("lfs_pointer", "the file's content is kept in Git LFS")
    _refuse_null(data.find(b"\0"))
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return normalise(data.decode(encoding := encoding_of(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableFileError("undecodable", f"line {line}: not valid {encoding}") from None
    except (SyntaxError, LookupError, ValueError) as error:
        raise UnreadableFileError("undecodable", str(error)) from None


def encoding_of(data: bytes) -> str:
    # Unlike the compiler, `tokenize` wants the lines that declare an encoding to be in UTF-8.
    lines = (line.decode(errors="replace").encode() for line in io.BytesIO(data))
    return tokenize.detect_encoding(lines.__next__)[0]


def normalise(text: str) -> str:
    """The same checks and line ends for source that is text already."""
    _refuse_null(text.find("\0"))
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UnreadableFileError("undecodable", "the text holds a lone surrogate") from None
    return with_plain_lines(text)


def _refuse_null(offset: int) -> None:
    if offset >= 0:
        raise UnreadableFileError("null_byte", f"a null byte at offset {offset}")
