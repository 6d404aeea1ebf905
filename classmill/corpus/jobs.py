"""What is to be done for one repository, and how it ended."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from classmill.core.settings import Settings
from classmill.extract import EXTRACTOR_VERSION
from classmill.sources.spec import Source
from classmill.store.manifest import Repository, Shard

Action = Literal["added", "changed", "unchanged", "not_updated", "failed"]


def extractor_key(settings: Settings, had_timeouts: bool) -> str:
    """All that decides a shard's rows, apart from the files themselves."""
    key = f"version={EXTRACTOR_VERSION} max_file_mib={settings.max_file_mib:g}"
    return f"{key} file_timeout={settings.file_timeout:g}" if had_timeouts else key


@dataclass(frozen=True)
class BuildOutcome:
    name: str
    action: Action
    # What to record. None leaves the store as it is.
    repository: Repository | None = None
    error: str | None = None
    files_extracted: int = 0
    classes_added: int = 0
    classes_changed: int = 0
    classes_removed: int = 0


class Progress:
    """Hears how a run goes. This one shows nothing of it."""

    def start(self, total: int) -> None: ...

    def tell(self, text: str) -> None: ...

    def advance(self, outcome: BuildOutcome) -> None: ...


SILENT = Progress()


@dataclass(frozen=True)
class Job:
    source: Source
    stored: Repository | None
    settings: Settings
    cutoff: datetime | None
    is_damaged: bool = False  # nothing of the stored shard is trusted to be whole
    # A refresh must not bring back a repository that was removed while it ran.
    only_if_stored: bool = False

    @property
    def shard(self) -> Shard | None:
        return self.stored["shard"] if self.stored else None

    @property
    def reusable_shard(self) -> Shard | None:
        """The stored shard, if it is what extracting its revision again would give."""
        shard = self.shard
        if shard is None or self.stored is None or self.is_damaged:
            return None
        is_current = shard["extractor"] == extractor_key(
            self.settings, "timeout" in shard["skipped"]
        )
        return shard if is_current and self.stored["name"] == self.source.name else None

    @property
    def was_defeated(self) -> bool:
        """Whether the parsers' faults left the stored shard with no line of code.

        Earlier versions stored every source so on Python 3.11.2.
        """
        if (shard := self.shard) is None or shard["comment_ratio"] is not None:
            return False
        return "crashed" in shard["skipped"] or "timeout" in shard["skipped"]

    @property
    def is_misdated(self) -> bool:
        """Whether the stored shard has cutoffs, and what was noted for them cannot be trusted."""
        return bool(self.shard and self.shard["cutoffs"] and not self.shard["dated_since"])

    @property
    def wants_radon(self) -> bool:
        """Once a repository has radon's measures, it keeps them."""
        return self.settings.radon or bool(self.shard and self.shard["has_radon"])

    def record(self, shard: Shard | None) -> Repository:
        source = self.source
        return {
            "name": source.name,
            "kind": source.kind,
            "url": source.url,
            "ref": source.ref,
            "identity": source.identity,
            "error": None,
            "metadata": source.metadata or (self.stored["metadata"] if self.stored else {}),
            "shard": shard,
        }

    def failed(self, error: str) -> BuildOutcome:
        """The outcome of a failure. Stored classes stay, with their address and ref."""
        repository = self.stored.copy() if self.stored and self.shard else self.record(None)
        repository["error"] = error
        return BuildOutcome(self.source.name, "failed", repository, error)

    def not_updated(self) -> BuildOutcome:
        repository = self.stored.copy() if self.stored and self.shard else None
        if repository is not None:
            repository["error"] = None
        return BuildOutcome(self.source.name, "not_updated", repository)
