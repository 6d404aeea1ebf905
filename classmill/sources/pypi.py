"""A package on an index as a source. It is downloaded and read, never built or installed."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import IO, Any
from urllib.parse import urlsplit

import requests
import urllib3
from packaging.version import InvalidVersion, Version
from pypi_simple import (
    PYPI_SIMPLE_ENDPOINT,
    DistributionPackage,
    NoSuchProjectError,
    PyPISimple,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)
from requests.auth import AuthBase, HTTPBasicAuth
from requests.utils import get_auth_from_url, get_netrc_auth

from classmill.core.cancellation import Cancellation
from classmill.core.dates import in_utc
from classmill.core.errors import SourceError, TransientSourceError
from classmill.core.settings import Settings
from classmill.sources.archives import files_in_archive, read_archive
from classmill.sources.indexes import users_indexes
from classmill.sources.snapshot import (
    MIB,
    NoSnapshot,
    Note,
    Revision,
    Snapshot,
    TreeFile,
    too_large,
)
from classmill.sources.spec import Source, redact

_SILENCE_SECONDS = 120
_WORTH_RETRYING, _REFUSED = (408, 429, 500, 502, 503, 504), (401, 403)


def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


class _Login(AuthBase):
    """An index's credentials, for its own host alone, wherever its pages link to."""

    def __init__(self, addresses: Iterable[str]) -> None:
        own = (one for one in map(urlsplit, addresses) if one.username or one.password)
        self._by_index = {
            _without_login(one.geturl()).rstrip("/"): HTTPBasicAuth(
                *get_auth_from_url(one.geturl())
            )
            for one in own
        }

    def __call__(self, request: Any) -> Any:
        host = urlsplit(request.url)[:2]
        fitting = [one for one in self._by_index if urlsplit(one)[:2] == host]
        if fitting:
            return self._by_index[max(fitting, key=request.url.startswith)](request)
        login = get_netrc_auth(request.url)
        return HTTPBasicAuth(*login)(request) if login else request


def _without_login(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


class Index:
    """The user's indexes as one. A package comes from the first that has its name."""

    def __init__(self, settings: Settings, cancellation: Cancellation) -> None:
        self.settings, self.cancellation = settings, cancellation
        self.timeout = min(_SILENCE_SECONDS, settings.fetch_timeout)
        own, self._session = users_indexes(settings), requests.Session()
        self._clients = [
            PyPISimple(_without_login(one) or PYPI_SIMPLE_ENDPOINT, session=self._session)
            for one in own.remote
        ]
        self._session.auth = _Login(own.remote)
        self._session.verify = own.certificates or os.environ.get("SSL_CERT_FILE") or True
        if own.proxy:
            self._session.proxies.update(http=own.proxy, https=own.proxy)

    def files_of(self, project: str) -> list[DistributionPackage]:
        for client in self._clients:
            with _index_errors(project), suppress(NoSuchProjectError):
                page = client.get_project_page(project, timeout=self.timeout)
                if page.packages:
                    return [one for one in page.packages if one.package_type in ("sdist", "wheel")]
        raise SourceError(f"the index has no project {project} (404 Not Found).")

    def download(self, package: DistributionPackage, file: IO[bytes]) -> None:
        limit = self.settings.max_source_mib * MIB
        deadline = time.monotonic() + self.settings.fetch_timeout
        digest = hashlib.sha256()
        # Some servers label a .tar.gz as gzip-encoded, and decoding it would break the checksum.
        headers = {"Accept-Encoding": "identity"}
        with (
            _index_errors(package.filename),
            self._session.get(
                package.url, stream=True, timeout=self.timeout, headers=headers
            ) as reply,
        ):
            reply.raise_for_status()
            for chunk in reply.raw.stream(2**16, decode_content=False):
                self.cancellation.check()
                file.write(chunk)
                digest.update(chunk)
                if max(file.tell(), package.size or 0) > limit:
                    raise too_large(self.settings, f"{package.filename} is")
                if time.monotonic() > deadline:
                    raise SourceError(f"{package.filename} took longer than fetch_timeout.")
        if package.digests.get("sha256", digest.hexdigest()).lower() != digest.hexdigest():
            raise TransientSourceError(f"{package.filename} does not match the index's checksum.")

    def close(self) -> None:
        self._session.close()


class Package:
    def __init__(self, source: Source, settings: Settings, cancellation: Cancellation) -> None:
        self.project = source.name.removeprefix("pypi:")
        self.pinned = source.ref
        self.settings = settings
        self.index = Index(settings, cancellation)

    @cached_property
    def _releases(self) -> dict[Version, list[DistributionPackage]]:
        """The files of each release, the one to read first."""
        releases: dict[Version, list[DistributionPackage]] = {}
        for file in sorted(self.index.files_of(self.project), key=_preference):
            if version := _version(file.version):
                releases.setdefault(version, []).append(file)
        return releases

    @cached_property
    def _head(self) -> Version:
        releases = self._releases
        if not releases:
            raise SourceError(f"the index has no sdist or wheel of {self.project}.")
        newest = max(releases, key=lambda v: (not releases[v][0].is_yanked, not v.is_prerelease, v))
        wanted = _version(self.pinned) if self.pinned else newest
        for version in releases:
            if version == wanted:
                return version  # as the index spells it: 1.0 may be 1.0.0
        raise SourceError(
            f"the index has no version {self.pinned} of {self.project}. The newest is {newest}."
        )

    def _uploaded_at(self, version: Version) -> datetime | None:
        """A release has been public since its first file was."""
        times = [in_utc(file.upload_time) for file in self._releases[version] if file.upload_time]
        return min(times, default=None)

    def _revision(self, version: Version) -> Revision:
        return Revision(str(version), None, self._uploaded_at(version))

    def is_at(self, revision: str | None) -> bool:
        head = _version(self.pinned) if self.pinned else self._head
        return head is not None and head == _version(revision)

    def head(self) -> Revision:
        return self._revision(self._head)

    def as_of(self, moment: datetime) -> Revision | NoSnapshot:
        """The highest version by then. The latest upload may be a fix to a much older line."""
        times = {version: self._uploaded_at(version) for version in self._releases}
        earlier = [version for version, time in times.items() if time and time <= moment]
        if earlier:
            return self._revision(max(earlier, key=lambda one: (one <= self._head, one)))
        return NoSnapshot.UNKNOWN if None in times.values() else NoSnapshot.HISTORY_IS_YOUNGER

    def started_at(self) -> datetime | None:
        return min(filter(None, map(self._uploaded_at, self._releases)), default=None)

    def read(self, revision: Revision) -> Snapshot:
        package = self._releases[Version(str(revision.id))][0]
        with _index_errors(self.project), tempfile.TemporaryFile() as file:
            self.index.download(package, file)
            return read_archive(file, revision, self.settings, package.package_type == "wheel")

    def files(self, revision: Revision, _note: Note = lambda _: None) -> Iterator[TreeFile]:
        package = self._releases[Version(str(revision.id))][0]
        with _index_errors(self.project), tempfile.TemporaryFile() as file:
            self.index.download(package, file)
            yield from files_in_archive(file, self.settings, package.package_type == "wheel")

    def close(self) -> None:
        self.index.close()


def _preference(file: DistributionPackage) -> tuple[bool, bool, bool, str]:
    is_portable = file.filename.endswith("-none-any.whl")
    return file.is_yanked, file.package_type != "sdist", not is_portable, file.filename


@contextmanager
def _index_errors(project: str) -> Iterator[None]:
    try:
        yield
    except requests.HTTPError as error:
        status = 0 if error.response is None else error.response.status_code
        advice = f". Check your credentials for {project}" if status in _REFUSED else ""
        kind = TransientSourceError if advice or status in _WORTH_RETRYING else SourceError
        raise kind(redact(f"the index answered {error}") + advice) from None
    except (UnsupportedContentTypeError, UnsupportedRepoVersionError, ValueError) as error:
        raise SourceError(redact(f"the index's answer cannot be read: {error}")) from None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise TransientSourceError(redact(f"the download failed: {error}")) from None
