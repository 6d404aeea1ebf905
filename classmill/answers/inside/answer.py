"""An answer: the files that a solver wrote. Nothing later can tell in which form they came."""

from __future__ import annotations

import hashlib
import os
from dataclasses import field
from pathlib import Path
from typing import Iterator, Mapping

from classmill.core.inside.tagging import Message

MOST_BYTES = 8 * 2**20  # in all the files that are taken
_NO_WORK = (".git", "__pycache__", ".pytest_cache")


class Flaw(Message):
    """Why a file cannot be had."""

    kind: str  # of failure: patch, syntax or structure
    reason: str


class Answer(Message):
    files: dict[str, bytes | None] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    flaws: dict[str, Flaw] = field(default_factory=dict)  # by path
    code: str = ""  # what the measures of similarity see


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def entries_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Its files and links by their paths, without history and caches. No link is followed."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NO_WORK]
        for path in (Path(parent, name) for name in (*names, *folders)):
            if path.is_symlink() or path.is_file():
                yield path.relative_to(folder).as_posix(), path


def content_of(path: Path) -> bytes:
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()


def changes_in(folder: Path, given: Mapping[str, str]) -> Answer:
    """How a workspace differs from the files that it was `given`, whose checksums those are."""
    answer = Answer(dict.fromkeys(given))
    for name, path in entries_in(folder):
        answer.files.pop(name, None)
        is_unreadable = not path.is_symlink() and not os.access(path, os.R_OK)
        if is_unreadable or (name not in given and path.lstat().st_size > MOST_BYTES):
            answer.flaws[name] = Flaw("structure", f"{name} is too large, or cannot be read")
        elif checksum(data := content_of(path)) != given.get(name):
            if path.is_symlink():
                answer.links.append(name)
            else:  # only code is ever taken, and the packages of a virtual environment are not
                is_code = name.endswith(".py") and "/site-packages/" not in name
                answer.files[name] = data if is_code else b""
    return answer
