"""When each class was first seen in a repository, and when it is known to have been absent.

Both follow from a log of inspections. An inspection dated before a class's first sighting cannot
have held it, so the latest such inspection is its `written_after`.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

from classmill.extract.records import SkippedFile


class Inspection(TypedDict):
    as_of: str
    # A file that could not be read may have held a class, so these prove nothing about it.
    unsure_names: list[str]
    unsure_paths: list[str]


class Dates(NamedTuple):
    first_seen_at: datetime | None
    written_after: datetime | None


@dataclass
class History:
    """Times are ISO text, which sorts as the times do. Classes that are gone stay in it."""

    first_seen: dict[str, str] = field(default_factory=dict)  # by fingerprint
    inspections: list[Inspection] = field(default_factory=list)  # newest first

    def observe(
        self,
        as_of: datetime,
        committed_at: datetime,
        fingerprints: Iterable[str],
        skipped: Iterable[SkippedFile] = (),
    ) -> None:
        """Note what the head held on `as_of`, when its last commit was that of `committed_at`."""
        seen_at = committed_at.isoformat()
        for fingerprint in fingerprints:
            self.first_seen[fingerprint] = min(self.first_seen.get(fingerprint, seen_at), seen_at)
        skipped = list(skipped)
        names = {name for file in skipped for name in file.class_names or ()}
        self._add(as_of, names, {file.path for file in skipped if file.class_names is None})

    def _add(self, as_of: datetime, names: set[str], paths: set[str]) -> None:
        inspection: Inspection = {
            "as_of": as_of.isoformat(),
            "unsure_names": sorted(names),
            "unsure_paths": sorted(paths),
        }
        if inspection not in self.inspections:
            self.inspections.append(inspection)
            self.inspections.sort(key=lambda one: one["as_of"], reverse=True)

    def dates(self, fingerprint: str, name: str, path: str) -> Dates:
        first_seen = self.first_seen.get(fingerprint)
        if first_seen is None:
            return Dates(None, None)
        absent = (
            datetime.fromisoformat(one["as_of"])
            for one in self.inspections
            if one["as_of"] < first_seen
            and name not in one["unsure_names"]
            and path not in one["unsure_paths"]
        )
        return Dates(datetime.fromisoformat(first_seen), next(absent, None))

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self), separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "History":
        return cls(**json.loads(data))

    @classmethod
    def from_rows(cls, rows: list[dict[str, Any]], committed_at: datetime | None) -> "History":
        """What the stored classes still tell when the history's own file is damaged."""
        rows = [row for row in rows if row["first_seen_at"]]
        history = cls({row["fingerprint"]: row["first_seen_at"].isoformat() for row in rows})
        for as_of in filter(None, {committed_at, *(row["written_after"] for row in rows)}):
            unsure = {
                row["name"]
                for row in rows
                if (row["written_after"] or datetime.min) < as_of < row["first_seen_at"]
            }
            history._add(as_of, unsure, set())
        return history
