"""One set of index settings, for sources and for environments, with uv's rules."""

import base64
import hashlib
import json
from pathlib import Path

import pytest

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError, TransientSourceError
from classmill.core.settings import load_settings
from classmill.environments.locks import Lock
from classmill.environments.relay import DATED, LOCKED, Relay
from classmill.sources.indexes import users_indexes
from classmill.sources.pypi import Index
from tests.support.package_index import PackageIndex


@pytest.fixture
def private():
    with PackageIndex() as own:
        own.offer("aid", "1.0", {})
        yield own


def versions(name="aid"):
    return [one.version for one in Index(load_settings(), Cancellation()).files_of(name)]


def offered(relay, view=DATED):
    return json.loads(relay.answer(f"/{relay.token}/{view}/aid/"))["files"]


def login_of(request):
    return base64.b64decode(request.headers.get("Authorization", "Basic ")[6:]).decode()


def test_a_public_package_never_displaces_a_private_one(index, private, monkeypatch):
    index.offer("aid", "99.0", {})
    index.offer("other", "2.0", {})
    monkeypatch.setenv("UV_INDEX", f"my-own={private.url}/simple/")
    monkeypatch.setenv("UV_INDEX_MY_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_OWN_PASSWORD", "p@ss/word")
    assert (versions(), versions("other")) == (["1.0"], ["2.0"])
    assert {login_of(one) for one in private.requests} == {"me:p@ss/word"}
    assert [(one.path, login_of(one)) for one in index.requests] == [("/simple/other/", "")]


def test_the_public_index_is_last_even_as_an_extra_one(monkeypatch):
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", PYPI_SIMPLE_ENDPOINT)
    assert users_indexes(settings := load_settings()).remote == [
        settings.index_url,
        PYPI_SIMPLE_ENDPOINT,
    ]


@pytest.mark.parametrize(
    ("path", "text"),
    [("pip.conf", "[global]\nindex-url = {}"), ("uv/uv.toml", '[pip]\nindex-url = "{}"')],
)
def test_a_source_comes_from_the_index_in_a_file_of_settings(private, monkeypatch, path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text.format(f"{private.url}/simple/"))
    for name in ("CLASSMILL_INDEX_URL", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path.cwd()))
    assert users_indexes(load_settings()).remote == [f"{private.url}/simple/"]
    assert versions() == ["1.0"]


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_named_and_is_no_reason_to_ask_the_next(index, private, monkeypatch, status):
    index.offer("aid", "99.0", {})
    monkeypatch.setenv("UV_INDEX", f"{private.url}/simple/")
    monkeypatch.setattr(private, "answer", lambda _: (status, {}, b""))
    with pytest.raises(TransientSourceError, match=f"{status}.*credentials"):
        versions()
    assert not index.requests


def test_credentials_go_to_the_indexs_own_host_alone(index, private, monkeypatch):
    index.offer("aid", "2.0", {})
    index.projects["aid"] += private.projects["aid"]
    for file, host in zip(index.projects["aid"], (index, private), strict=True):
        file["url"] = host.url + file["url"]
    monkeypatch.setenv("CLASSMILL_INDEX_URL", index.url.replace("//", "//me:word@") + "/simple/")
    monkeypatch.setenv("CLASSMILL_CACHE", "cache")
    relay = Relay(load_settings(), None, 11, Cancellation())
    for file in offered(relay):
        relay.answer(file["url"])
    assert [login_of(one) for one in index.requests] == ["me:word"] * 2
    assert [login_of(one) for one in private.requests] == [""]


def test_a_lock_narrows_the_index_and_its_hashes_hold(index, monkeypatch):
    monkeypatch.setenv("CLASSMILL_CACHE", "cache")
    for version in ("1.0", "2.0"):
        index.offer("aid", version, {})

    def locked_to(checksum):
        relay = Relay(load_settings(), None, 11, Cancellation())
        relay.lock = Lock("uv.lock")
        relay.lock.add("aid", "1.0", f"sha256:{checksum}")
        return relay, offered(relay, LOCKED)

    right = hashlib.sha256(index.files["/files/aid-1.0-py3-none-any.whl"]).hexdigest()
    assert [one["filename"] for one in locked_to(right)[1]] == ["aid-1.0-py3-none-any.whl"]
    assert locked_to("0" * 64)[1] == []
    index.projects["aid"][0]["hashes"] = {}
    relay, (file,) = locked_to("0" * 64)
    with pytest.raises(SourceError, match="hash"):
        relay.answer(file["url"])
