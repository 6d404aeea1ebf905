import pytest

from classmill.core.errors import SourceError
from classmill.sources.spec import parse_source, printable_path, redact
from tests.support.repositories import Repository


@pytest.mark.parametrize(
    ("text", "name", "ref"),
    [
        ("psf/requests", "psf/requests", None),
        ("psf/requests@v2.0", "psf/requests", "v2.0"),
        ("https://github.com/psf/requests.git/", "psf/requests", None),
        ("github.com/psf/requests/tree/a/b", "psf/requests", "a/b"),
        ("git@github.com:psf/requests.git", "psf/requests", None),
        ("git+https://Example.org:443/a/b/c.git@main", "example.org/a/b/c", "main"),
        ("ssh://git@example.org/a/b", "example.org/a/b", None),
        ("https://user:pw@example.org/a/b", "example.org/a/b", None),
        ("PyPI:Zope.Interface == 5.0", "pypi:zope-interface", "5.0"),
    ],
)
def test_names_and_refs(text, name, ref):
    source = parse_source(text)
    assert (source.name, source.ref) == (name, ref)
    assert "pw" not in repr(source)


def test_one_repository_however_it_is_spelled():
    spellings = (
        "Psf/Requests",
        "https://github.com/psf/requests/",
        "git@github.com:PSF/requests.git",
    )
    assert len({(s.key, s.identity) for s in map(parse_source, spellings)}) == 1


def test_an_existing_path_wins_over_owner_and_name(tmp_path):
    repository = Repository(tmp_path / "psf/requests")
    for text in ("psf/requests", "psf/requests/.git", repository.path.as_uri()):
        source = parse_source(text)
        assert (source.kind, source.name) == ("local_git", "local:psf/requests")


@pytest.mark.parametrize(
    "text",
    [
        *("", "a\nb", "-x", "--upload-pack=x", "ext::sh -c true", "ftp://example.org/a"),
        *("ssh://-oProxyCommand=x/a", "a/b@-x", "a/b@x..y", "pypi:a>=1", "pypi:../a"),
        *("https://example.org", "https://example.org:port/a", "https://github.com/a/b/issues/1"),
    ],
)
def test_refused(text):
    with pytest.raises(SourceError, match="refused"):
        parse_source(text)


@pytest.mark.parametrize("secret", ["tok3n", "user:tok3n", "user:to/k3n", "u:tok@3n"])
def test_credentials_are_redacted(secret):
    assert redact(f"see https://{secret}@example.org/a") == "see https://example.org/a"


def test_two_paths_never_print_alike():
    assert printable_path("caf\udce9.py") == "caf\\xe9.py" != printable_path("caf\\xe9.py")
