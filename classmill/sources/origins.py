"""Open a source of any kind."""

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.snapshot import Origin
from classmill.sources.spec import Source, git_directory, local_path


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
