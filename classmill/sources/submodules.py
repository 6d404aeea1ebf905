"""Where a submodule may be read from. Its address is anybody's text."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from classmill.core.errors import SourceError
from classmill.sources.spec import Source, git_directory, parse_source


def _as_url(address: str) -> str:
    """ssh would use the user's keys, so its host is asked over https."""
    if "://" not in address and ":" in address.partition("/")[0]:
        address = f"ssh://{address.replace(':', '/', 1)}"
    parts = urlsplit(address)
    if parts.scheme == "ssh":
        return f"https://{parts.hostname}/{parts.path.lstrip('/')}"
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def on_the_same_host(parent: str, address: str, commit: str) -> Source:
    """`parent` is the address of the repository that has the submodule."""
    own = _as_url(parent)
    url = (
        urljoin(f"{own.rstrip('/')}/", address)
        if address.startswith(("./", "../"))
        else _as_url(address)
    )
    ours, theirs = urlsplit(own), urlsplit(url)
    if not theirs.netloc or theirs.netloc.lower() != ours.netloc.lower():
        raise SourceError("it is not on the repository's own host")
    plain = theirs._replace(scheme=ours.scheme, path=posixpath.normpath(theirs.path)).geturl()
    return Source("git", (source := parse_source(plain)).name, source.url, commit, source.identity)


def local_copies(directory: Path, name: str, path: str, address: str) -> Iterator[Path]:
    """For a local repository with that git directory, the others that may have its submodule."""
    top = directory.parent if directory.name == ".git" else directory
    places = [top / path, directory / "modules" / name]
    if "://" not in (local := address.removeprefix("file://")):
        places.append(top / local)
    return filter(None, (git_directory(Path(os.path.normpath(one))) for one in places))
