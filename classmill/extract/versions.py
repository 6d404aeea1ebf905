"""Read the versions that one file has had, and of each only what is not in another."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from classmill.core.errors import UnreadableFileError
from classmill.core.textfiles import with_plain_lines
from classmill.extract.file import file_fingerprints, skipped
from classmill.extract.pieces import keys_in
from classmill.extract.records import SkippedFile
from classmill.extract.statement_tokens import Definition, cut_before, definitions_in
from classmill.extract.syntax.decode import decode

_TOP_LEVEL = re.compile(r"\n(?=@|class |def |async def )")
_DEFINES = re.compile(r"(?m)^(?:class|def|async def) +(\w+)")
_HOLDS_A_CLASS = re.compile(r"\bclass[ \t\\]")


class Version(NamedTuple):
    size: int
    needs_pieces: bool
    needs_classes: bool
    # Otherwise a class is followed back only until it differs, which is all that dates it.
    needs_every_class: bool
    classes: list[tuple[int, str]] | None  # the line and fingerprint of each, if they are known


class Read(NamedTuple):
    keys: set[int]  # of the pieces that no older version has
    classes: list[str] | SkippedFile


def read_versions(path: str, versions: Sequence[Version], joined: bytes) -> list[Read]:
    """The new pieces and the classes of each version. `joined` has their bytes, oldest first."""
    contents, start = [], 0
    for version in versions:
        contents.append(joined[start : (start := start + version.size)])
    reader, pairs = _Reader(path), list(zip(versions, contents, strict=True))
    keys = [reader.new_keys(*pair) for pair in pairs]
    classes = [reader.classes(*pair) for pair in reversed(pairs)]
    return list(map(Read, keys, reversed(classes)))


def read_keys(data: bytes) -> set[int]:
    """The pieces of one version. No parser is needed, so this serves where that one fails."""
    return keys_in(_definitions_in(data))


def _definitions_in(data: bytes) -> set[Definition]:
    try:
        text = decode(data)
    except UnreadableFileError:  # a stray byte does not make the code around it any newer
        text = with_plain_lines(data.replace(b"\0", b"").decode(errors="replace"))
    return set(definitions_in(text))


class _Reader:
    def __init__(self, path: str) -> None:
        self._path = path
        self._definitions: set[Definition] = set()
        self._fingerprints: dict[str, list[str] | SkippedFile] = {}  # by a top-level definition
        self._newest: dict[str, set[str]] = {}  # by its name
        self._diverged: set[str] = set()

    def new_keys(self, version: Version, data: bytes) -> set[int]:
        new = _definitions_in(data) - self._definitions
        self._definitions |= new
        return keys_in(new) if version.needs_pieces else set()

    def classes(self, version: Version, data: bytes) -> list[str] | SkippedFile:
        if not version.needs_classes:
            return []
        try:
            text = decode(data)
        except UnreadableFileError as error:
            return skipped(self._path, data, error.reason, error.detail)
        found: list[str] = []
        for name, lines, code in _top_level(text):
            if version.classes is not None:
                self._fingerprints[code] = [one for line, one in version.classes if line in lines]
            elif code not in self._fingerprints:
                if name in self._diverged and not version.needs_every_class:
                    continue
                is_worth_parsing = _HOLDS_A_CLASS.search(code)
                own = file_fingerprints(self._path, code.encode()) if is_worth_parsing else []
                self._fingerprints[code] = own
            if isinstance(own := self._fingerprints[code], SkippedFile):
                return file_fingerprints(self._path, data)  # the cut may be at fault
            if own and self._newest.setdefault(name, set(own)).isdisjoint(own):
                self._diverged.add(name)
            found += own
        return found


def _top_level(text: str) -> Iterator[tuple[str, range, str]]:
    """Each definition with what follows it, and its name and lines."""
    line, decorators = 1, ""
    for part in cut_before(_TOP_LEVEL, text):
        if not (named := _DEFINES.search(part)) and part.startswith("@"):
            decorators += f"{part}\n"
            continue
        code, decorators = decorators + part, ""
        yield named[1] if named else "", range(line, line := line + code.count("\n") + 1), code
