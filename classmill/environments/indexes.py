"""Where the user gets packages from, by their own settings for pip and uv."""

import configparser
import os
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from classmill.core.errors import UsageError
from classmill.core.settings import Settings

_OF_PIP = ("index-url", "extra-index-url", "find-links", "cert", "proxy")


class Indexes(NamedTuple):
    remote: list[str]  # the first is the main one. An empty address is the client's default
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


def _of_uv() -> tuple[str, list[str]]:
    """uv's main index, and its others."""
    own: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        own = tomllib.loads((_own_folder() / "uv/uv.toml").read_text("utf-8"))
    listed = [one for one in own.get("index", []) if not one.get("explicit")]
    main = next((one["url"] for one in listed if one.get("default")), own.get("index-url", ""))
    others = [one["url"] for one in listed if not one.get("default")]
    given = " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
    # In UV_INDEX an address may follow a name and an equals sign.
    others += [one[one.partition("://")[0].find("=") + 1 :] for one in given.split()]
    return os.environ.get("UV_INDEX_URL", main), [*others, *own.get("extra-index-url", [])]


def users_indexes(settings: Settings) -> Indexes:
    pip, (main, others) = _of_pip(), _of_uv()
    main = settings.index_url or pip.get("index-url") or main
    every = dict.fromkeys([main, *pip.get("extra-index-url", "").split(), *others])
    flags = dict.fromkeys(every, "--index")
    flags |= dict.fromkeys(pip.get("find-links", "").split(), "--find-links")
    paths = ((local_path(one), flag) for one, flag in flags.items())
    return Indexes(
        [one for one in every if not local_path(one)],
        {os.path.abspath(path): flag for path, flag in paths if path and os.path.isdir(path)},
        pip.get("cert"),
        pip.get("proxy"),
    )
