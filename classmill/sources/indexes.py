"""Where the user gets packages from, by their own settings for pip and uv."""

import configparser
import os
import re
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from classmill.core.errors import UsageError
from classmill.core.settings import Settings

_OF_PIP = ("index-url", "extra-index-url", "find-links", "cert", "proxy")


class Indexes(NamedTuple):
    remote: list[str]  # in the order of asking. An empty address is the client's default
    local: dict[str, str]  # uv's flag for each folder of packages
    certificates: str | None
    proxy: str | None


def local_path(address: str) -> str | None:
    parts = urlsplit(address)
    return unquote(parts.path) if parts.scheme in ("file", "") else None


def _own_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()


def _of_pip() -> dict[str, str]:
    files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf")]
    files += [Path("~/.pip/pip.conf").expanduser()]
    files += [_own_folder() / "pip/pip.conf", Path(sys.prefix, "pip.conf")]
    named, parser = os.environ.get("PIP_CONFIG_FILE", ""), configparser.RawConfigParser()
    try:
        parser.read([] if named == os.devnull else [*map(str, files), named], "utf-8")
    except (configparser.Error, UnicodeError) as error:
        raise UsageError(f"pip's settings cannot be read: {error}") from None
    sections = (parser[name] for name in ("global", "install") if name in parser)
    found = {key.replace("_", "-"): value for one in sections for key, value in one.items()}
    variables = {name: os.environ.get(f"PIP_{name.upper().replace('-', '_')}") for name in _OF_PIP}
    return found | {name: value for name, value in variables.items() if value}


def _with_login(name: str | None, address: str) -> str:
    """An index that has a name may have its credentials in uv's variables."""
    start = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', (name or '').upper())}_"
    user, password = (
        quote(os.environ.get(start + one, ""), "") for one in ("USERNAME", "PASSWORD")
    )
    has_login = name and (user or password) and "@" not in urlsplit(address).netloc
    return address.replace("://", f"://{user}:{password}@", 1) if has_login else address


def _named(text: str) -> str:
    """In uv's variables, an address may follow a name and an equals sign."""
    name = text.partition("://")[0].rpartition("=")[0]
    return _with_login(name, text[len(name) + 1 :]) if name else text


def _of_uv() -> tuple[str, list[str]]:
    """uv's main index, and its others."""
    own: dict[str, Any] = {}
    for path in (
        Path("/etc/uv/uv.toml"),
        os.environ.get("UV_CONFIG_FILE") or _own_folder() / "uv/uv.toml",
    ):
        with suppress(OSError, ValueError):
            own |= tomllib.loads(Path(path).read_text("utf-8"))
    own |= own.get("pip", {})
    listed = {
        _with_login(one.get("name"), one["url"]): one.get("default")
        for one in own.get("index", [])
        if not one.get("explicit")
    }
    main = next((url for url in listed if listed[url]), own.get("index-url", ""))
    given = " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
    others = [*map(_named, given.split()), *(url for url in listed if not listed[url])]
    return os.environ.get("UV_INDEX_URL", main), [*others, *own.get("extra-index-url", [])]


def _is_public(address: str) -> bool:
    return (
        urlsplit(address or PYPI_SIMPLE_ENDPOINT).hostname
        == urlsplit(PYPI_SIMPLE_ENDPOINT).hostname
    )


def users_indexes(settings: Settings) -> Indexes:
    """As in uv, the main index is asked last. The public one never comes before another."""
    pip, (main, others) = _of_pip(), _of_uv()
    main = _named(settings.index_url or pip.get("index-url") or main)
    extra = (one for one in (*others, *pip.get("extra-index-url", "").split()) if one != main)
    every = sorted(dict.fromkeys([*extra, main]), key=_is_public)
    flags = dict.fromkeys(every, "--index")
    flags |= dict.fromkeys(pip.get("find-links", "").split(), "--find-links")
    paths = ((local_path(one), flag) for one, flag in flags.items())
    return Indexes(
        [one for one in every if not local_path(one)],
        {os.path.abspath(path): flag for path, flag in paths if path and os.path.isdir(path)},
        pip.get("cert"),
        pip.get("proxy"),
    )
