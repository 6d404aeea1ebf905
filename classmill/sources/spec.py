"""Read what the user typed as a source: its kind, its name, and where it is."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from classmill.core.errors import SourceError

Kind = Literal["git", "local_git", "folder", "pypi"]

_PYPI = re.compile(r"([a-z0-9](?:[a-z0-9._-]*[a-z0-9])?)(?:\s*==\s*([a-z0-9!+._-]+))?", re.I)
_OWNER_AND_NAME = re.compile(r"([A-Za-z0-9][\w-]*/[\w.-]+)/?(?:@(.+))?", re.A)
_SCP_LIKE = re.compile(r"((?:[\w.-]+@)?[\w.-]{2,}):(?!//)(.+)")
_REF = re.compile(r"[^\s~^:?*\[\\+-][^\s~^:?*\[\\]*")
_DEFAULT_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s]*@|[?][^\s'\"]*=[^\s'\"]*")
_PASSWORD_WITH_SLASH = re.compile(r"(?<=://)[^/\s:]*:(?!\d+/)[^\s@]*@")
_GITHUB = "github.com"
_HINT = "A source is owner/name, a git URL, a path, or pypi:NAME[==VERSION]."


@dataclass(frozen=True)
class Source:
    kind: Kind
    name: str
    url: str  # never holds a secret
    ref: str | None  # a git ref, or a package's version
    identity: str  # equal for every spelling of one source
    url_with_secret: str | None = field(default=None, repr=False)
    metadata: dict[str, Any] = field(default_factory=dict, compare=False)  # from `discover`

    @property
    def key(self) -> str:
        return name_key(self.name)


def name_key(name: str) -> str:
    """The form in which names are compared: lower case for GitHub's, as it ignores case."""
    return name.lower() if _OWNER_AND_NAME.fullmatch(name) else name


def redact(text: str) -> str:
    """The text without any credentials in the URLs that it holds."""
    return _PASSWORD_WITH_SLASH.sub("", _CREDENTIALS.sub("", text))


def printable_path(path: str) -> str:
    """Bytes that are not UTF-8 become `\\xff`. Two paths never get the same text."""
    if "\\x" in path:
        path = path.replace("\\", "\\x5c")
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def parse_source(text: str, github_url: str = f"https://{_GITHUB}") -> Source:
    text = text.strip()
    if not text or re.search(r"[\x00-\x1f]", text):
        raise SourceError(f"refused: it is empty or holds a control character. {_HINT}")
    if text.startswith("-"):
        raise SourceError("refused: git would read it as an option. Write a path as ./-name.")
    if re.match(r"[\w+.-]+::", text):
        raise SourceError("refused: git's remote helpers, such as ext::, can run commands.")
    if text.lower().startswith("pypi:"):
        return _package(text[len("pypi:") :].strip())
    if text.lower().startswith("file://"):
        path = unquote(text[len("file://") :].removeprefix("localhost"), errors="surrogateescape")
        return _existing_path(path) or _local(path, None)
    if "://" in text:
        return _remote(text.removeprefix("git+"), github_url)
    if source := _existing_path(text):
        return source
    if text.lower().startswith((f"{_GITHUB}/", f"www.{_GITHUB}/")):
        return _remote(f"https://{text}", github_url)
    if found := _OWNER_AND_NAME.fullmatch(text):
        name = found[1].removesuffix(".git")
        url = f"{github_url.rstrip('/')}/{name}"
        return Source("git", name, redact(url), _checked(found[2]), name.lower(), _if_secret(url))
    if found := _SCP_LIKE.fullmatch(text):
        path, ref = _split_ref(found[2])
        host = found[1].rpartition("@")[2]
        return _named_remote(f"{found[1]}:{path}", host, None, path, ref, github_url)
    return _local(text, None)


def _package(text: str) -> Source:
    found = _PYPI.fullmatch(text)
    if found is None:
        raise SourceError("refused: write a package as pypi:NAME or pypi:NAME==VERSION.")
    name = "pypi:" + re.sub(r"[-_.]+", "-", found[1]).lower()
    return Source("pypi", name, name, found[2], name)


def _split_ref(path: str) -> tuple[str, str | None]:
    """A path and its `@REF`, if it has one. An `@` that starts a segment is part of the path."""
    found = re.search(r"(?<=[^/])/?@(?=.)(?![^/]*/[^/]*\.git$)", path.lstrip("/"))
    if found is None:
        return path, None
    offset = len(path) - len(path.lstrip("/"))
    return path[: offset + found.start()], _checked(path[offset + found.end() :])


def _checked(ref: str | None) -> str | None:
    if ref is not None and (not _REF.fullmatch(ref) or ".." in ref):
        raise SourceError(f"refused: {ref!r} is not the name of a branch, tag or commit.")
    return ref


def _if_secret(url: str) -> str | None:
    return url if redact(url) != url else None


def _remote(text: str, github_url: str) -> Source:
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise SourceError("refused: the URL's host or port is not valid.") from None
    if parts.scheme not in _DEFAULT_PORTS:
        raise SourceError(f"refused: use {', '.join(_DEFAULT_PORTS)} or file, not {parts.scheme}.")
    path, ref = _split_ref(parts.path)
    if not host or host.startswith("-") or not path.strip("/"):
        raise SourceError(f"refused: the URL needs a host and a path. {_HINT}")
    segments = path.strip("/").split("/")
    if host.removeprefix("www.") == _GITHUB and len(segments) > 2:
        if segments[2] not in ("tree", "commit") or len(segments) == 3:
            raise SourceError(f"refused: give the repository, {'/'.join(segments[:2])}, alone.")
        path, ref = "/" + "/".join(segments[:2]), _checked("/".join(segments[3:]))
    address = parts.netloc.rpartition("@")[2]
    if parts.scheme == "ssh" and parts.username:
        address = f"{parts.username}@{address}"
    path = path.rstrip("/")
    url = f"{parts.scheme}://{address}{path}"
    port = None if port == _DEFAULT_PORTS[parts.scheme] else port
    source = _named_remote(url, host, port, path, ref, github_url)
    full = f"{parts.scheme}://{parts.netloc}{path}"
    return source if full == url else replace(source, url_with_secret=full)


def _named_remote(
    url: str, host: str, port: int | None, path: str, ref: str | None, github_url: str
) -> Source:
    host, path = host.lower(), path.strip("/").removesuffix(".git").rstrip("/")
    github = urlsplit(github_url)
    is_github = host.removeprefix("www.") == _GITHUB or (
        (host, port) == (github.hostname, github.port) and not github.path.strip("/")
    )
    if is_github and _OWNER_AND_NAME.fullmatch(path):
        return Source("git", path, url, ref, path.lower())
    return Source("git", f"{host}/{path}", url, ref, f"{host}:{port or ''}/{path}")


def _existing_path(text: str) -> Source | None:
    text = os.path.expanduser(text)
    if os.path.exists(text):
        return _local(text, None)
    for at in re.finditer("@", text):
        if at.start() and os.path.isdir(text[: at.start()]):
            return _local(text[: at.start()], _checked(text[at.end() :]))
    return None


def _local(text: str, ref: str | None) -> Source:
    path = Path(os.path.realpath(os.path.expanduser(text)))
    if path.name == ".git":
        path = path.parent
    kind: Kind = "local_git" if git_directory(path) else "folder"
    if ref is not None and kind == "folder":
        raise SourceError(f"refused: @{ref} needs a git repository, and {text} is a plain folder.")
    name = "local:" + printable_path("/".join(filter(None, (path.parent.name, path.name))))
    return Source(kind, name, path.as_uri(), ref, path.as_uri())


def local_path(url: str) -> Path:
    path = unquote(url.removeprefix("file://"), errors="surrogateescape")
    return Path(path[1:] if os.name == "nt" else path)


def git_directory(path: Path) -> Path | None:
    """The git directory of a repository's top folder, or of a bare one. Otherwise None."""
    if os.path.isfile(path / ".git") or os.path.isfile(path / ".git" / "HEAD"):
        return path / ".git"
    return path if os.path.isfile(path / "HEAD") and os.path.isdir(path / "objects") else None
