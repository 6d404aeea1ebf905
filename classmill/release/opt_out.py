"""The list of repositories and owners that do not want to be in a release."""

import re
from pathlib import Path
from typing import Self

from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.lists import read_names
from classmill.sources.spec import parse_source


class OptOuts:
    def __init__(self, entries: list[str], github_url: str) -> None:
        self.entries = {entry: _meanings(entry, github_url) for entry in entries}

    @classmethod
    def read(cls, settings: Settings) -> Self:
        entries = read_names(Path(settings.opt_out).expanduser()) if settings.opt_out else []
        return cls(entries, settings.github_url)

    def matching(self, repository_name: str) -> list[str]:
        parts = repository_name.lower().split("/")
        holders = {"/".join(parts[:count]) for count in range(1, len(parts) + 1)}
        return [entry for entry, meanings in self.entries.items() if meanings & holders]


def _meanings(entry: str, github_url: str) -> set[str]:
    """Each name that it may stand for. Leaving too much out is the lesser harm."""
    text = entry.removeprefix("@").removesuffix("*").rstrip("/")
    meanings = {text, re.sub(r"^(?:\w+://)?(?:www\.)?(?:github\.com/)?", "", text, flags=re.I)}
    try:
        meanings.add(parse_source(text, github_url).name)
    except SourceError:
        return {meaning.lower() for meaning in meanings}
    return {meaning.lower() for meaning in meanings}
