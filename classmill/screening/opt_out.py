"""The list of repositories and owners that do not want to be in a release."""

import re
from contextlib import suppress
from pathlib import Path

from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.sources.lists import read_names
from classmill.sources.spec import parse_source


class OptOuts:
    def __init__(self, settings: Settings) -> None:
        entries = read_names(Path(settings.opt_out).expanduser()) if settings.opt_out else []
        self.entries = {entry: _meanings(entry, settings.github_url) for entry in entries}

    def matching(self, repository_name: str) -> list[str]:
        parts = repository_name.lower().split("/")
        holders = {"/".join(parts[:count]) for count in range(1, len(parts) + 1)}
        return [entry for entry, meanings in self.entries.items() if meanings & holders]


def _meanings(entry: str, github_url: str) -> set[str]:
    """Each name that it may stand for. Leaving too much out is the lesser harm."""
    text = entry.removeprefix("@").removesuffix("*").rstrip("/")
    meanings = {text, re.sub(r"^(?:\w+://)?(?:www\.)?(?:github\.com/)?", "", text, flags=re.I)}
    with suppress(SourceError):
        meanings.add(parse_source(text, github_url).name)
    return {meaning.lower() for meaning in meanings}
