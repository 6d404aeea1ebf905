"""From a package's release to its own repository, which has its tests and its true dates."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from email import message_from_bytes

from packaging.version import InvalidVersion, Version

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.git import RemoteRepository
from classmill.sources.pypi import Package
from classmill.sources.snapshot import TreeFile
from classmill.sources.spec import Source, parse_source

_METADATA = re.compile(r"PKG-INFO|[^/]*\.dist-info/METADATA")
# Metadata is anybody's text, so it may send us to these hosts alone.
_REPOSITORY = re.compile(
    r"(?i)https?://(?:www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)"
    r"/(?!sponsors/|orgs/)(\w[\w.-]*/[\w.-]+)"
)
_HAS_A_CLASS = re.compile(rb"(?m)^class ")
_MOST_TRIED, _LEAST_SHARE = 3, 0.9


def repository_of(
    package: Source, settings: Settings, known_version: str = ""
) -> tuple[Source | None, str]:
    """The repository at the tag of the release, and its version. None if that is the known one."""
    with closing(Package(package, settings, Cancellation())) as origin:
        if (version := str((head := origin.head()).id)) == known_version:
            return None, version
        files = list(origin.files(head))
    causes = []
    for address in list(dict.fromkeys(_addresses_in(files)))[:_MOST_TRIED]:
        try:
            return _at_the_release(
                parse_source(address, settings.github_url), package, version, files, settings
            ), version
        except SourceError as error:
            causes.append(f"{address}: {error}")
    raise SourceError(next(iter(causes), "its metadata names no repository on a well-known host."))


def _addresses_in(files: list[TreeFile]) -> Iterator[str]:
    for file in (one for one in files if _METADATA.fullmatch(one.path)):
        fields = message_from_bytes(file.data)
        lines = [
            str(one) for name in ("Project-URL", "Home-page") for one in fields.get_all(name, [])
        ]
        lines.sort(key=lambda line: not re.match(r"(?i)source|repo|code|git", line))
        for host, path in _REPOSITORY.findall("\n".join(lines)):
            name = path.removesuffix(".git")
            yield name if host.lower() == "github.com" else f"https://{host}/{name}"


def _at_the_release(
    source: Source, package: Source, version: str, files: list[TreeFile], settings: Settings
) -> Source:
    if source.kind != "git":
        raise SourceError("a folder here has that name.")
    with closing(RemoteRepository(source, settings, Cancellation())) as remote:
        tags = [tag for tag in remote.tags() if _is_of(tag, Version(version))]
    name = re.sub(r"\W|_", "", package.name.removeprefix("pypi:"))
    tags.sort(key=lambda tag: (name not in re.sub(r"\W|_", "", tag.lower()), len(tag)))
    wanted = {
        _plain(one.data)
        for one in files
        if one.path.endswith(".py") and _HAS_A_CLASS.search(one.data)
    }
    for tag in tags[:_MOST_TRIED]:
        with closing(
            RemoteRepository(tagged := replace(source, ref=tag), settings, Cancellation())
        ) as remote:
            held = set(map(_plain, remote.read(remote.head()).files.values()))
        # A build may generate a few files.
        if wanted and len(wanted & held) >= _LEAST_SHARE * len(wanted):
            return tagged
    raise SourceError(
        f"its code at {tags[0]} is not the package's." if tags else f"it has no tag for {version}."
    )


def _is_of(tag: str, version: Version) -> bool:
    """As `v1.2`, `core-1.2.0` and `core/v1.2` are."""
    for start in re.finditer(r"(?<![\d.])\d", tag):
        try:
            return Version(tag[start.start() :]) == version
        except InvalidVersion:
            continue
    return False


def _plain(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")
