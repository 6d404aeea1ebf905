"""The files of a bundle, and their checksums."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from classmill.core.errors import ClassmillError, UsageError
from classmill.store import benchmark_schema
from classmill.store.benchmark_schema import EDITIONS, ENVIRONMENTS, PROBLEMS, RETIRED_PROBLEMS
from classmill.store.schema import INT, TEXT, TIME, Column, Table, optional

FORMAT_VERSION = 2
MANIFEST, CHECKSUMS, CARD = "bundle.json", "SHA256SUMS", "README.md"
FOLDERS = ("data/", "environments/", "licenses/")
_LINE = re.compile(r"([0-9a-f]{64})  ([\w@+-][\w.@+-]*(?:/[\w@+-][\w.@+-]*)*)", re.A)

SHARED_PROBLEMS = Table(
    "problems",
    PROBLEMS.row,
    *PROBLEMS.columns,
    Column("prompt", TEXT, "What `generate` sends for it by default"),
    optional("retired", TEXT, "Why it no longer counts; null if it does"),
    Column("canary", TEXT, "The same in each row. A model that knows it has seen this data"),
)
SCORES = Table(
    "scores",
    "a run's result on a problem",
    Column("run_id", TEXT, "Its run, in the store that the bundle is from"),
    Column("label", TEXT, "The model, and how it was asked"),
    Column("benchmark", TEXT, "The name or the edition that was run"),
    Column("protocol", TEXT, "How answers were judged"),
    optional("cutoff", TIME, "When the model's training data ends"),
    benchmark_schema.TASK,
    Column("samples", INT, "Answers that were scored"),
    Column("passed", INT, "Those that passed"),
    optional("evaluator_version", INT, "Its judge's. Compare only runs of one"),
)
TABLES = (SHARED_PROBLEMS, EDITIONS, RETIRED_PROBLEMS, ENVIRONMENTS, SCORES)


def table_path(name: str) -> str:
    return f"data/{name}.parquet"


def environment_path(environment_id: str, name: str) -> str:
    return f"environments/{environment_id}/{name}"


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def checksums_text(sums: Mapping[str, str]) -> bytes:
    """The list of checksums, as `sha256sum --check` reads it."""
    return "".join(f"{sums[path]}  {path}\n" for path in sorted(sums)).encode()


class BundleFolder:
    """Gives only files that are listed, and only as they were written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / CHECKSUMS).is_file():
            raise UsageError(f"{folder} is not a bundle, as it has no file {CHECKSUMS}.")
        *lines, rest = self._bytes(CHECKSUMS).decode("latin-1").split("\n")
        found = list(map(_LINE.fullmatch, lines))
        if rest or not all(found):
            raise self._damaged(CHECKSUMS, "has a line that is no checksum and path")
        self.sums = {one[2]: one[1] for one in found if one}

    def verify(self) -> None:
        for path in self.sums:
            self.read(path)

    def read(self, path: str) -> bytes:
        if path not in self.sums:
            raise self._damaged(path, f"is not listed in {CHECKSUMS}")
        if not (self.folder / path).is_file():
            raise self._damaged(path, f"is missing, though {CHECKSUMS} lists it")
        if checksum(data := self._bytes(path)) != self.sums[path]:
            raise self._damaged(path, f"does not match its checksum in {CHECKSUMS}")
        return data

    def _bytes(self, path: str) -> bytes:
        try:
            return (self.folder / path).read_bytes()
        except OSError as error:
            raise ClassmillError(f"Cannot read {self.folder / path}: {error.strerror}.") from None

    def _damaged(self, path: str, fault: str) -> ClassmillError:
        return ClassmillError(
            f"{self.folder / path} {fault}. Nothing was imported. Get the bundle again."
        )
