"""Find a repository's licence files, and the one that is nearest to a source file."""

import posixpath
import re
from collections.abc import Mapping

from classmill.extract.licenses import UNKNOWN
from classmill.extract.licenses.expressions import all_of
from classmill.extract.licenses.files import license_of_file, license_of_metadata

_TEXT_SUFFIX = r"(?:\.(?:txt|md|rst|markdown))?"
_PLAIN_NAME = re.compile(rf"(?:(?:un)?licen[sc]e|copying(?:\.lesser)?){_TEXT_SUFFIX}", re.I)
_OTHER_NAME = re.compile(
    rf"(?:\w+[-_]licen[sc]e|(?:licen[sc]e|copying)[-_][\w-]+(?:\.\d)?"
    rf"|(?:licen[sc]e|copying)\.(?:[al]?gpl|mit|bsd|apache|psf|mpl|lib|isc)[\d.v-]*){_TEXT_SUFFIX}",
    re.I,
)
_INCLUDE = re.compile(rb"(?:include(?:::|\}|-markdown)|--8<--) +\S*(?:licen[sc]e|copying)", re.I)
_MOST_BYTES_OF_STUB = 300
_METADATA_NAMES = ("PKG-INFO", "METADATA", "pyproject.toml", "setup.cfg")
# What these hold is about the folder around them.
_HOLDER = re.compile(r"(?:^|/)(?:[^/]+\.dist-info(?:/licenses)?|LICENSES)$")


def may_state_license(path: str) -> bool:
    folder, name = posixpath.split(path)
    if name in _METADATA_NAMES or posixpath.basename(folder) == "LICENSES":
        return not name.endswith(".py")
    return bool(_PLAIN_NAME.fullmatch(name) or _OTHER_NAME.fullmatch(name))


def folder_covered(path: str) -> str:
    return _HOLDER.sub("", posixpath.dirname(path))


def _rank(path: str) -> int:
    """`LICENSE` beats `LICENSE-THIRD-PARTY`, which beats what the packaging declares."""
    name = posixpath.basename(path)
    return 0 if _PLAIN_NAME.fullmatch(name) else 2 if name in _METADATA_NAMES else 1


def read_license(path: str, data: bytes) -> str | None:
    """None for a page of the documentation that only includes another licence file."""
    if len(data) < _MOST_BYTES_OF_STUB and _INCLUDE.search(data):
        return None
    return license_of_metadata(data) if _rank(path) == 2 else license_of_file(data)


def files_to_read(license_paths: list[str], source_paths: list[str]) -> list[list[str]]:
    """Those that cover some source file, by rank. A rank counts if none before it is known."""
    folders = {""}
    for path in source_paths:
        while (path := posixpath.dirname(path)) not in folders:
            folders.add(path)
    wanted = sorted(path for path in license_paths if folder_covered(path) in folders)
    return [[path for path in wanted if _rank(path) == rank] for rank in range(3)]


class FolderLicenses:
    def __init__(self, by_path: Mapping[str, str]) -> None:
        stated: dict[str, set[str]] = {}
        for path, found in by_path.items():
            if found != UNKNOWN or _rank(path) < 2:
                stated.setdefault(folder_covered(path), set()).add(found)
        self.by_folder = {
            folder: all_of(found - {UNKNOWN}) or UNKNOWN for folder, found in stated.items()
        }

    def is_known(self, folder: str) -> bool:
        return self.by_folder.get(folder, UNKNOWN) != UNKNOWN

    def nearest(self, path: str) -> str | None:
        while path and (path := posixpath.dirname(path)) not in self.by_folder:
            continue
        return self.by_folder.get(path)
