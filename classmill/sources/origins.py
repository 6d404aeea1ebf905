"""Open a source of any kind."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.snapshot import Origin
from classmill.sources.spec import Source, git_directory, local_path


@contextmanager
def open_as_stored(
    repository: Mapping[str, Any], settings: Settings, cancellation: Cancellation
) -> Iterator[Origin]:
    """For a row of `repositories`, the source with that revision as its head, and never another."""
    kind, name, url, wanted = (
        repository[k] for k in ("kind", "repository_name", "url", "revision")
    )
    if url is None:
        raise SourceError("it is local, and no longer in the store.")
    source = Source(kind, name, url, wanted, name)
    with closing(open_origin(source, settings, cancellation)) as origin:
        if origin.head().id != wanted:
            raise SourceError("it has changed since it was stored. Run `classmill refresh`.")
        yield origin


def open_origin(source: Source, settings: Settings, cancellation: Cancellation) -> Origin:
    # Each kind imports its own client library, which a run without that kind does not pay for.
    if source.kind == "pypi":
        from classmill.sources.pypi import Package

        return Package(source, settings, cancellation)
    if source.kind == "folder":
        from classmill.sources.folder import Folder

        return Folder(local_path(source.url), settings)

    from classmill.sources.git import LocalRepository, RemoteRepository

    if source.kind == "git":
        return RemoteRepository(source, settings, cancellation)
    path = local_path(source.url)
    if (directory := git_directory(path)) is None:
        raise SourceError(f"{path} is no longer a git repository.")
    return LocalRepository(directory, source.ref, settings, cancellation)
