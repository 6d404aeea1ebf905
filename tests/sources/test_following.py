"""Submodules, and packages that are taken from their repositories."""

import os
import subprocess
from contextlib import closing

import pytest

from classmill.core.cancellation import Cancellation
from classmill.core.settings import load_settings
from classmill.sources.origins import open_origin
from classmill.sources.spec import parse_source
from tests.support.commands import query
from tests.support.git_server import GitServer
from tests.support.projects import gauge
from tests.support.repositories import Repository


def git(repository, *words):
    return subprocess.check_output(["git", "-C", repository.path, *words], text=True).strip()


def with_submodule(outer, inner, address):
    inner.commit({"inner.py": "x = 1"})
    outer.commit({".gitmodules": f'[submodule "a.b"]\npath = lib/in\nurl = {address}\n'})
    commit = git(inner, "rev-parse", "HEAD")
    inner.commit({"later.py": ""})
    git(outer, "update-index", "--add", "--cacheinfo", f"160000,{commit},lib/in")
    git(outer, "-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-qm", "Add")


def files_of(source):
    notes = []
    with closing(open_origin(parse_source(source), load_settings(), Cancellation())) as origin:
        paths = {one.path for one in origin.files(origin.head(), notes.append)}
    return paths - {".gitmodules"}, "".join(notes)


@pytest.mark.parametrize("address", ["../inner", "{}/o/inner.git"])
def test_a_submodule_of_the_same_host_is_taken_at_its_commit(git_server, address):
    outer, inner = map(git_server.repository, ("o/outer", "o/inner"))
    with_submodule(outer, inner, address.format(git_server.url))
    assert files_of(outer.url) == ({"lib/in/inner.py"}, "")


def test_a_remote_source_reaches_no_other_host_and_no_local_path(git_server, tmp_path):
    with GitServer(tmp_path / "other") as other:
        inner = other.repository("o/inner")
        for number, address in enumerate((inner.url, inner.path, f"file://{inner.path}")):
            with_submodule(outer := git_server.repository(f"o/r{number}"), inner, address)
            paths, note = files_of(outer.url)
            assert not paths and "not on the repository's own host" in note
            inner.commit({"later.py": None, "inner.py": None})
        assert not other.requests


def test_a_submodule_is_fetched_without_credentials(git_server, tmp_path, monkeypatch):
    outer, inner = map(git_server.repository, ("o/outer", "o/inner"))
    git_server.credentials = "me:word"
    with_login = git_server.url.replace("//", "//me:word@")
    with_submodule(outer, inner, f"{with_login}/o/inner")
    (tmp_path / "config").write_text(f'[url "{with_login}"]\ninsteadOf = {git_server.url}\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.fspath(tmp_path / "config"))
    paths, note = files_of(outer.url)
    assert not paths and "lib/in is left out" in note


def test_a_local_source_may_name_a_local_path(tmp_path):
    outer, inner = Repository(tmp_path / "outer"), Repository(tmp_path / "inner")
    with_submodule(outer, inner, inner.path)
    assert files_of(str(outer.path)) == ({"lib/in/inner.py"}, "")


@pytest.mark.slow
def test_a_package_is_followed_to_its_tag_if_the_code_is_the_same(
    cli, index, git_server, monkeypatch
):
    monkeypatch.setenv("CLASSMILL_GITHUB_URL", git_server.url)
    repository = git_server.repository("o/r")

    def release(package, version, name, address="https://github.com/o/r/issues"):
        about = f"Name: {package}\nProject-URL: Tracker, {address}\n"
        index.publish(package, version, {"PKG-INFO": about, "m.py": gauge(name)})

    def tagged(tag, name):
        repository.commit({"src/m.py": gauge(name), "tests/test_m.py": "def test_it(): pass"})
        git(repository, "tag", tag)

    tagged("v1.0.0", "Ash")
    repository.commit({"src/m.py": gauge("Unreleased")})
    release("true", "1.0", "Ash")
    release("other", "1.0", "Elm")
    release("untagged", "3.0", "Fir")
    release("far", "1.0", "Oak", f"{git_server.url}/o/r")
    said = cli("build", "--follow", *(f"pypi:{one}" for one in index.projects)).err
    assert all(why in said for why in ("not the package's", "no tag for 3.0", "well-known host"))
    stored = (
        "SELECT name, repository_name, ref FROM classes JOIN repositories USING (repository_name)"
    )
    assert sorted(query(stored)) == [
        ("Ash", "o/r", "v1.0.0"),
        ("Elm", "pypi:other", None),
        ("Fir", "pypi:untagged", None),
        ("Oak", "pypi:far", None),
    ]
    tagged("true-2.0", "Yew")
    release("true", "2.0", "Yew")
    cli("refresh")
    assert ("Yew", "o/r", "true-2.0") in query(stored)
