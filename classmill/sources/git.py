"""Git repositories as sources. Files are read from the object database: nothing is checked out."""

import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import cached_property
from pathlib import Path

from classmill.core.cancellation import Cancellation
from classmill.core.dates import from_epoch, to_epoch
from classmill.core.errors import SourceError, TransientSourceError
from classmill.core.settings import Settings
from classmill.sources.git_command import GitCommand
from classmill.sources.snapshot import (
    MIB,
    NoSnapshot,
    Note,
    Revision,
    Snapshot,
    TreeFile,
    is_python,
    is_wanted,
    too_large,
)
from classmill.sources.spec import Source
from classmill.sources.submodules import local_copies, on_the_same_host

# The epoch seconds alone give the date, so a nonsensical time zone does no harm.
_COMMITTER_DATE = re.compile(rb"^committer .*> +(-?\d+)", re.M)
_ENTRY = re.compile(rb"(\d+) \w+ (\w+) +([-\w]+)\t([^\0]*)\0")
_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}")
_FULL_ID_LENGTHS = (40, 64)
_DEEPEST_SUBMODULE = 3


class _Repository(ABC):
    def __init__(self, git: GitCommand, settings: Settings) -> None:
        self.git = git
        self.settings = settings
        self.depth = 0  # among submodules

    def _commit(self, name: str) -> tuple[Revision, bool] | None:
        """The commit that a name stands for, and whether it has a parent."""
        answer = self.git("cat-file", "--batch", stdin=os.fsencode(name) + b"^{commit}\n")
        status, _, content = answer.partition(b"\n")
        if b" commit " not in status:
            return None
        headers, sha = content.partition(b"\n\n")[0], status.split()[0].decode()
        seconds = _COMMITTER_DATE.search(headers)
        revision = Revision(sha, sha, from_epoch(int(seconds[1])) if seconds else None)
        return revision, b"\nparent " in headers

    def read(self, revision: Revision) -> Snapshot:
        snapshot = Snapshot(revision, self.settings)
        if revision.id is None:
            return snapshot
        wanted = []
        listing = self.git("ls-tree", "-r", "-l", "-z", "--full-tree", revision.id)
        for mode, blob, size, raw_path in _ENTRY.findall(listing):
            path = raw_path.decode("utf-8", "surrogateescape")
            if not is_wanted(path):
                continue
            if mode == b"120000" and is_python(path):
                snapshot.add_link(path, b"")
            elif mode == b"160000":
                snapshot.skip(path, "submodule", "its classes are another repository's")
            elif not size.isdigit():
                raise SourceError(f"git: the content of {path!r} is missing from the repository.")
            elif snapshot.admit(path, int(size)):
                wanted.append((path, blob, int(size)))
        for (path, _, _), data in zip(wanted, self._contents(wanted), strict=True):
            snapshot.add(path, data)
        return snapshot

    def files(self, revision: Revision, note: Note = lambda _: None) -> Iterator[TreeFile]:
        """Every file. `git archive` would leave out what a project marks, often its tests."""
        listing = self.git("ls-tree", "-r", "-l", "-z", "--full-tree", str(revision.id))
        for mode, commit, _, raw_path in _ENTRY.findall(listing):
            if mode == b"160000" and self.depth < _DEEPEST_SUBMODULE:
                path = os.fsdecode(raw_path)
                try:
                    yield from self._submodule_files(revision, path, commit.decode(), note)
                except TransientSourceError:
                    raise
                except SourceError as error:
                    note(f"The submodule {path} is left out: {error}\n")
        entries = [one for one in _ENTRY.findall(listing) if one[2].isdigit()]
        wanted = [(os.fsdecode(path), blob, int(size)) for _, blob, size, path in entries]
        if sum(size for _, _, size in wanted) > self.settings.max_source_mib * MIB:
            raise too_large(self.settings, "its files add up to")
        for entry, (path, _, _), data in zip(entries, wanted, self._contents(wanted), strict=True):
            yield TreeFile(path, int(entry[0], 8), data)

    def _submodule_files(
        self, revision: Revision, path: str, commit: str, note: Note
    ) -> list[TreeFile]:
        listed = self.git("config", "--blob", f"{revision.id}:.gitmodules", "--no-includes", "-lz")
        entries = (os.fsdecode(one).partition("\n") for one in listed.split(b"\0"))
        stated = {key: value for key, _, value in entries}
        keys = (key.removesuffix(".path") for key, value in stated.items() if value == path)
        key = next((one for one in keys if f"{one}.url" in stated), None)
        if key is None:
            raise SourceError(".gitmodules does not have it")
        inner = self._submodule(key.removeprefix("submodule."), path, stated[f"{key}.url"], commit)
        with closing(inner):
            inner.depth = self.depth + 1
            own = inner.files(inner.head(), note)
            return [one._replace(path=f"{path}/{one.path}") for one in own]

    @abstractmethod
    def _submodule(self, name: str, path: str, address: str, commit: str, /) -> "_Repository": ...

    def _from_the_host_of(self, parent: str, address: str, commit: str) -> "_Repository":
        source = on_the_same_host(parent, address, commit)
        inner = RemoteRepository(source, self.settings, self.git.cancellation)
        inner.git.forget_credentials()  # or a public project could have us fetch a private one
        return inner

    @abstractmethod
    def close(self) -> None: ...

    def _contents(self, wanted: list[tuple[str, bytes, int]]) -> Iterator[bytes]:
        """The bytes of each file, which is given by its path, blob and size."""
        requests, offset = b"".join(blob + b"\n" for _, blob, _ in wanted), 0
        contents = self.git("cat-file", "--batch", "--buffer", stdin=requests) if wanted else b""
        for path, blob, size in wanted:
            header = b"%s blob %d\n" % (blob, size)
            if not contents.startswith(header, offset):
                raise SourceError(f"git: the content of {path!r} cannot be read.")
            start = offset + len(header)
            yield contents[start : start + size]
            offset = start + size + 1

    @cached_property
    @abstractmethod
    def _head(self) -> Revision: ...

    def head(self) -> Revision:
        return self._head

    def started_at(self) -> datetime | None:
        first = "--first-parent", "--max-parents=0", "--timestamp", str(self.head().id), "--"
        return from_epoch(int(self.git("rev-list", *first).split()[0]))

    def _search_history(self, head: Revision, moment: datetime) -> Revision | NoSnapshot:
        """The head at that moment, by first parents: a branch was not the head until it merged."""
        commits = self.git("rev-list", "--first-parent", "--timestamp", str(head.id), "--").split()
        for seconds, sha in zip(commits[::2], commits[1::2], strict=True):
            if int(seconds) <= to_epoch(moment):
                return Revision(sha.decode(), sha.decode(), from_epoch(int(seconds)))
        oldest = self._commit(commits[-1].decode())
        return NoSnapshot.HISTORY_IS_YOUNGER if oldest and not oldest[1] else NoSnapshot.UNKNOWN


def _no_such_ref(ref: str) -> SourceError:
    return SourceError(f"git: it has no branch, tag or commit {ref!r}.")


class LocalRepository(_Repository):
    def __init__(
        self, directory: Path, ref: str | None, settings: Settings, cancellation: Cancellation
    ) -> None:
        super().__init__(
            GitCommand(directory, None, settings.fetch_timeout, cancellation), settings
        )
        self.ref = ref

    @cached_property
    def _head(self) -> Revision:
        if found := self._commit(self.ref or "HEAD"):
            return found[0]
        if self.ref:
            raise _no_such_ref(self.ref)
        # This fails, where `cat-file` did not, if HEAD names a commit that is lost.
        self.git("for-each-ref", "--count=1", "refs/heads")
        return Revision(None)

    def is_at(self, revision: str | None) -> bool:
        return self._head.id == revision

    def as_of(self, moment: datetime) -> Revision | NoSnapshot:
        return self._search_history(self._head, moment)

    def _submodule(self, name: str, path: str, address: str, commit: str) -> _Repository:
        for directory in local_copies(self.git.directory, name, path, address):
            inner = LocalRepository(directory, commit, self.settings, self.git.cancellation)
            if inner._commit(commit):
                return inner
        origin = self.git("config", "--default", "", "--get", "remote.origin.url")
        return self._from_the_host_of(os.fsdecode(origin).strip(), address, commit)

    def close(self) -> None:
        """Nothing was copied."""


class RemoteRepository(_Repository):
    """Fetches shallowly into a temporary bare repository."""

    def __init__(self, source: Source, settings: Settings, cancellation: Cancellation) -> None:
        self.source = source
        directory = Path(tempfile.mkdtemp(prefix="classmill-git-"))
        super().__init__(
            GitCommand(directory, source, settings.fetch_timeout, cancellation), settings
        )

    @cached_property
    def _advertised(self) -> tuple[str, str] | None:
        """The remote's name for what was asked for, and its commit."""
        ref = self.source.ref or "HEAD"
        listing = self.git("ls-remote", "--", self.source.url, ref, ref + "^{}")
        pairs = [line.split("\t") for line in os.fsdecode(listing).split("\n") if line]
        commits = {name: sha for sha, name in pairs}
        for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if name in commits:
                return name, commits.get(name + "^{}", commits[name])
        if self.source.ref and not _COMMIT_ID.fullmatch(ref):
            raise _no_such_ref(ref)
        return None

    def is_at(self, revision: str | None) -> bool:
        if self._advertised:
            return self._advertised[1] == revision
        ref = self.source.ref
        return revision is None if ref is None else (revision or "").startswith(ref)

    def tags(self) -> list[str]:
        listing = os.fsdecode(self.git("ls-remote", "--tags", "--refs", "--", self.source.url))
        return [line.partition("refs/tags/")[2] for line in listing.splitlines()]

    def _submodule(self, _name: str, _path: str, address: str, commit: str) -> _Repository:
        return self._from_the_host_of(self.source.url, address, commit)

    def _start_empty(self, sha: str) -> None:
        shutil.rmtree(self.git.directory)
        self.git.directory.mkdir(mode=0o700)
        hashing = ["--object-format=sha256"] if len(sha) == max(_FULL_ID_LENGTHS) else []
        self.git("init", "--bare", "--quiet", "--template=", *hashing)

    def _fetch(self, *options: str, wanted: str) -> None:
        # Keeping the pack saves writing a file per object.
        settings = ("-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
        self.git(
            *settings, "fetch", "--quiet", "--no-tags", *options, "--", self.source.url, wanted
        )

    @cached_property
    def _head(self) -> Revision:
        name, sha = self._advertised or (self.source.ref, self.source.ref)
        if name is None or sha is None:
            return Revision(None)
        self._start_empty(sha)
        found = None
        if len(sha) in _FULL_ID_LENGTHS:
            try:
                self._fetch("--depth=1", wanted=f"{name}:refs/wanted")
                found = self._commit("refs/wanted")
            except SourceError as error:
                # Some servers cannot fetch shallowly, or by commit.
                if not re.search("shallow|unadvertised|not our ref", str(error)):
                    raise
        if found is None:
            everything = "refs/*:refs/fetched/*"
            self._fetch(wanted=f"{name}:refs/wanted" if self._advertised else everything)
            found = self._commit("refs/wanted" if self._advertised else sha)
        if found is None:
            raise _no_such_ref(name)
        return found[0]

    def read(self, revision: Revision) -> Snapshot:
        self.head()  # `is_at` alone fetches nothing
        return super().read(revision)

    def as_of(self, moment: datetime) -> Revision | NoSnapshot:
        head = self._head
        wanted = self._advertised[0] if self._advertised else str(head.id)
        try:
            return self._deepen_until(head, moment, wanted)
        except TransientSourceError:
            # Git can fail to deepen across a merge ("error in object: unshallow").
            self._start_empty(str(head.id))
            self._fetch("--update-shallow", wanted=f"{wanted}:refs/wanted")
            return self._search_history(head, moment)

    def _deepen_until(self, head: Revision, moment: datetime, wanted: str) -> Revision | NoSnapshot:
        found, commits_seen = self._search_history(head, moment), b""
        if found is NoSnapshot.UNKNOWN and moment < (head.committed_at or moment):
            self._fetch(f"--shallow-since=@{to_epoch(moment)} +0000", wanted=wanted)
        # That stops short of the commit we want, and further still at a merge of an old branch.
        step = 1
        while found is NoSnapshot.UNKNOWN:
            self._fetch(f"--deepen={step}", wanted=wanted)
            found = self._search_history(head, moment)
            count = self.git("rev-list", "--first-parent", "--count", str(head.id), "--")
            if count == commits_seen:
                break  # the remote is itself shallow
            commits_seen, step = count, step * 8
        return found

    def close(self) -> None:
        shutil.rmtree(self.git.directory, ignore_errors=True)
