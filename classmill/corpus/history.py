"""When each class was first seen in a repository, and when it is known to have been absent.

Both follow from a log of inspections. An inspection dated before a class's first sighting cannot
have held it, so the latest such inspection is its `written_after`. The latest of those that held
little of its code is its `new_after`.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

from classmill.extract.pieces import MOST_OLD
from classmill.extract.records import SkippedFile

Shares = list[tuple[datetime, float]]  # of a class's code, by the date when each first stood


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
    read_whole: list[str] = field(default_factory=list)  # the dates of those that have pieces

    def see(self, fingerprints: Iterable[str], committed_at: datetime) -> None:
        seen_at = committed_at.isoformat()
        for fingerprint in fingerprints:
            self.first_seen[fingerprint] = min(self.first_seen.get(fingerprint, seen_at), seen_at)

    def inspected(self, as_of: datetime, skipped: list[SkippedFile]) -> None:
        """Note that every class of that date has been seen, but for those of the skipped files."""
        names = {name for file in skipped for name in file.class_names or ()}
        self._add(as_of, names, {f.path for f in skipped if f.class_names is None})

    def has_pieces_of(self, as_of: datetime) -> None:
        self.read_whole = sorted({*self.read_whole, as_of.isoformat()}, reverse=True)

    def forget(self, cutoffs: list[str]) -> None:
        """Drop the inspections of those dates and of the months. Those of past heads stay."""

        def is_kept(as_of: str) -> bool:
            return as_of not in cutoffs and not as_of.endswith("-01T00:00:00")

        self.inspections = [one for one in self.inspections if is_kept(one["as_of"])]
        self.read_whole = list(filter(is_kept, self.read_whole))

    def _add(self, as_of: datetime, names: set[str], paths: set[str]) -> None:
        inspection: Inspection = {
            "as_of": as_of.isoformat(),
            "unsure_names": sorted(names),
            "unsure_paths": sorted(paths),
        }
        if inspection not in self.inspections:
            self.inspections.append(inspection)
            self.inspections.sort(key=lambda one: one["as_of"], reverse=True)

    def _absent(self, fingerprint: str, name: str, path: str) -> Iterator[Inspection]:
        first_seen = self.first_seen[fingerprint]
        return (
            one
            for one in self.inspections
            if one["as_of"] < first_seen
            and name not in one["unsure_names"]
            and path not in one["unsure_paths"]
        )

    def dates(self, fingerprint: str, name: str, path: str) -> Dates:
        if fingerprint not in self.first_seen:
            return Dates(None, None)
        absent = map(_moment_of, self._absent(fingerprint, name, path))
        return Dates(datetime.fromisoformat(self.first_seen[fingerprint]), next(absent, None))

    def new_after(self, shares: Shares, fingerprint: str, name: str, path: str) -> datetime | None:
        absent = self._absent(fingerprint, name, path)
        whole = (_moment_of(one) for one in absent if one["as_of"] in self.read_whole)
        return latest_with_little(shares, whole)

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


def share_by(shares: Shares, moment: datetime) -> float:
    return round(sum(share for seen_at, share in shares if seen_at <= moment), 6)


def latest_with_little(shares: Shares, newest_first: Iterable[datetime]) -> datetime | None:
    return next((one for one in newest_first if share_by(shares, one) <= MOST_OLD), None)


def _moment_of(inspection: Inspection) -> datetime:
    return datetime.fromisoformat(inspection["as_of"])
