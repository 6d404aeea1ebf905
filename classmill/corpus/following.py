"""Take packages from their own repositories, at a build and as they get new releases."""

from collections.abc import Callable, Iterator

from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.sources.following import repository_of
from classmill.sources.lists import Entry
from classmill.sources.spec import parse_source
from classmill.store.manifest import Manifest

_AT_ONCE = 4


def _followed(text: str, settings: Settings, known_version: str = "") -> Entry | None:
    source, version = repository_of(parse_source(text), settings, known_version)
    if source is None:
        return None
    return Entry(f"{source.url}@{source.ref}", {"follows": [text, version, source.ref]})


def followed(entries: list[Entry], settings: Settings, note: Callable[[str], None]) -> list[Entry]:
    """A package whose repository cannot be taken stays a package."""

    def follow(text: str) -> Entry | None:
        try:
            return _followed(text, settings)
        except SourceError as error:
            note(f"Not followed: {text}: {error}")
            return None

    packages = {text: None for text, _ in entries if text.strip().lower().startswith("pypi:")}
    found, taken = dict(Fanned(follow, packages, _AT_ONCE)), dict[str, str]()
    for text in packages:
        if entry := found[text]:
            source = parse_source(entry[0], settings.github_url)
            # The store has one revision of each repository.
            if taken.setdefault(source.key, entry[0]) == entry[0]:
                note(f"{text} is taken from {source.name}, at {source.ref}.")
            else:
                note(f"Not followed: {text}: another package has {source.name} at another tag.")
                found[text] = None
    return [found.get(entry[0]) or entry for entry in entries]


def new_releases(
    manifest: Manifest, settings: Settings, note: Callable[[str], None]
) -> Iterator[Entry]:
    """An entry for each followed package that has moved on."""
    for repository in manifest["repositories"].values():
        text, version, tag = repository["metadata"].get("follows", ("", "", ""))
        if text and tag == repository["ref"]:  # or the user has since chosen another
            try:
                entry = _followed(text, settings, version)
            except SourceError as error:
                note(f"{repository['name']} stays at {repository['ref']}: {error}")
                continue
            if (
                entry
                and parse_source(entry[0], settings.github_url).identity == repository["identity"]
            ):
                yield entry
