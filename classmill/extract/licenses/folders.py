"""Find a repository's licence files, and those that are nearest to a source file."""

import posixpath
import re
from collections.abc import Collection, Mapping

from classmill.core.settings import PERMISSIVE
from classmill.extract.licenses import FAMILIES, UNKNOWN
from classmill.extract.licenses.expressions import all_of, is_allowed
from classmill.extract.licenses.files import license_of_file
from classmill.extract.licenses.metadata import METADATA_NAMES, license_of_metadata
from classmill.extract.pool import ParserPool
from classmill.extract.worker import Failure

_WORD = r"(?:(?:un)?licen[sc](?:es?|ing)|copy(?:ing|right|left)|eula)"
_TEXT_SUFFIX = r"(?:\.(?:te?xt|md|mkd|re?st|markdown|adoc|asciidoc|org|rtf|pdf|html|docx?))?"
_VERSION = r"(?:[-_.]?v?\d+)*"
_KIND = r"(?:[al]?gpl|mit|bsd|apache|psf|mpl|epl|eupl|isc|cc|lib|lesser|commercial)"
_OWN_NAME = re.compile(
    rf"(?:{_WORD}(?:[-_.]{_KIND}[\w-]*)?|{_KIND}{_VERSION}[-_.]{_WORD}|[al]?gpl){_VERSION}{_TEXT_SUFFIX}",
    re.I,
)
_OTHER_NAME = re.compile(
    rf"(?i:(?:[\w-]+[-_.]licen[sc]es?|{_WORD}[-_][\w-]+){_VERSION}{_TEXT_SUFFIX})"
    r"|(?:LICEN[SC]E|COPYING)\.(?!pyc?$)[\w.-]+"
)
_INCLUDE = re.compile(
    rb".*(?:include(?:::|\}|-markdown)|--8<--) +\S*(?:licen[sc]e|copying).*", re.I
)
_MENTION = re.compile(rb"\b(?:[Ss]ee|in)\b.{0,40}?(?:LICEN[SC]E|COPYING)", re.S)
_MOST_BYTES_OF_STUB = 500
# What these hold is about the folder around them.
_HOLDER = re.compile(r"(?:^|/)(?:[^/]+\.dist-info(?:/licenses)?|LICENSES)$")
_PERMISSIVE = PERMISSIVE.lower().split()
_BESIDE_A_FILE = ".py.license"


def may_state_license(path: str) -> bool:
    folder, name = posixpath.split(path)
    if name in METADATA_NAMES or posixpath.basename(folder) == "LICENSES":
        return name == "setup.py" or not name.endswith(".py")
    is_named = _OWN_NAME.fullmatch(name) or _OTHER_NAME.fullmatch(name)
    return bool(is_named or name.endswith(_BESIDE_A_FILE))


def _covered(path: str) -> str:
    if path.endswith(_BESIDE_A_FILE):
        return path.removesuffix(".license")
    return _HOLDER.sub("", posixpath.dirname(path))


def read_license(path: str, data: bytes) -> str | None:
    """The licence that a licence or metadata file states. None if it only leads to another."""
    if (name := posixpath.basename(path)) in METADATA_NAMES:
        return license_of_metadata(name, data)
    if found := license_of_file(
        _INCLUDE.sub(b"", data) if len(data) < _MOST_BYTES_OF_STUB else data
    ):
        return found
    leads_to = re.sub(r"^(?:\.\.?/)*", "", data[:_MOST_BYTES_OF_STUB].decode("latin-1").strip())
    is_stub = len(data) < _MOST_BYTES_OF_STUB and (_MENTION.search(data) or _INCLUDE.search(data))
    is_credit = name.lower().startswith("copyright") and data
    return None if is_stub or is_credit or _OWN_NAME.fullmatch(leads_to) else UNKNOWN


def files_to_read(paths: Collection[str], source_paths: Collection[str]) -> list[str]:
    """The licence files that cover some source file. `LICENSE` beats `LICENSE-THIRD-PARTY`."""
    places = {"", *source_paths}
    for path in source_paths:
        while (path := posixpath.dirname(path)) not in places:
            places.add(path)
    wanted = sorted(path for path in paths if may_state_license(path) and _covered(path) in places)
    settled = {_covered(path) for path in wanted if _OWN_NAME.fullmatch(posixpath.basename(path))}
    return [p for p in wanted if not (_is_of_others(p) and _covered(p) in settled)]


def _is_of_others(path: str) -> bool:
    name = posixpath.basename(path)
    return name not in METADATA_NAMES and not _OWN_NAME.fullmatch(name)


def _joined(in_files: set[str], declared: set[str]) -> str | None:
    """A folder's licence. Metadata is loose, so beside a file only its stricter terms count."""
    if in_files - set(FAMILIES):
        stricter = (
            one
            for one in declared
            if one not in (UNKNOWN, *FAMILIES) and not is_allowed(one, _PERMISSIVE)
        )
        has_gnu = any("GPL" in one for one in in_files)
        declared = {one for one in stricter if not (has_gnu and "GPL" in one)}
    found = in_files | declared
    for family in found.intersection(FAMILIES):
        found.remove(family)
        found |= set() if any(family in one for one in found) else {UNKNOWN}
    return all_of(found)


class FolderLicenses:
    def __init__(self, by_path: Mapping[str, str]) -> None:
        stated: dict[str, tuple[set[str], set[str]]] = {}
        for path, found in by_path.items():
            both = stated.setdefault(_covered(path), (set(), set()))
            names = [found] if " OR " in found else found.split(" AND ")
            both[posixpath.basename(path) in METADATA_NAMES].update(names)
        self._by_place = {place: _joined(*both) for place, both in stated.items()}

    def nearest(self, path: str) -> str | None:
        while path.strip("/") and path not in self._by_place:
            path = posixpath.dirname(path)
        return self._by_place.get(path)


def read_licenses(
    files: Mapping[str, bytes], source_paths: Collection[str], pool: ParserPool, timeout: float
) -> FolderLicenses:
    calls = [(path, files[path]) for path in files_to_read(files, source_paths)]
    results = zip(calls, pool.map(read_license, calls, timeout), strict=True)
    return FolderLicenses(
        {path: UNKNOWN if isinstance(one, Failure) else one for (path, _), one in results if one}
    )
