"""What a release is asked to be. Making one reads and checks every file that the user named."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from classmill.core.dates import parse_date
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.extract.licenses import UNKNOWN
from classmill.extract.licenses.expressions import canonical
from classmill.problems.benchmarks import benchmark_hash
from classmill.problems.formats.files import read_benchmark
from classmill.problems.problem import Problem
from classmill.release.opt_out import OptOuts

NO_LICENSE = "NONE"


@dataclass(frozen=True)
class ReleaseOptions:
    name: str
    where: str | None
    written_after: datetime | None
    licenses: list[str]
    opt_outs: OptOuts
    benchmarks: dict[str, list[Problem]]  # by name and hash
    sample_size: int
    seed: int
    allow_drift: bool

    def selection(self) -> dict[str, Any]:
        """Two releases are comparable where this is equal."""
        written_after = self.written_after.isoformat() if self.written_after else None
        return {"where": self.where, "written_after": written_after, "licenses": self.licenses}

    def settings(self) -> dict[str, Any]:
        return {
            **self.selection(),
            "opt_outs": len(self.opt_outs.entries),
            "excluded_benchmarks": list(self.benchmarks),
            "sample_size": self.sample_size,
            "seed": self.seed,
            "allow_drift": self.allow_drift,
        }


def release_options(
    name: str,
    settings: Settings,
    *,
    where: str | None = None,
    written_after: str | None = None,
    allow_licenses: Sequence[str] = (),
    exclude_benchmarks: Sequence[str | Path] = (),
    sample_size: int = 300,
    seed: int = 0,
    allow_drift: bool = False,
) -> ReleaseOptions:
    if where is not None and not where.strip():
        raise UsageError("--where is empty. Give a condition, such as \"doc_tier = 'full'\".")
    benchmarks = {}
    for path in map(Path, exclude_benchmarks):
        problems = read_benchmark(path)
        benchmarks[f"{path.name} ({benchmark_hash(problems)})"] = problems
    listed = " ".join([settings.licenses, *allow_licenses]).replace(",", " ").split()
    return ReleaseOptions(
        name=name,
        where=where,
        written_after=None
        if written_after is None
        else parse_date(written_after, "--written-after"),
        licenses=sorted(set(map(_license_id, listed))),
        opt_outs=OptOuts.read(settings),
        benchmarks=benchmarks,
        sample_size=sample_size,
        seed=seed,
        allow_drift=allow_drift,
    )


def _license_id(text: str) -> str:
    if text.upper() in (NO_LICENSE, UNKNOWN):
        return text.upper()
    if (name := canonical(text)) is None:
        raise UsageError(
            f"{text!r} is not an SPDX licence identifier, such as MPL-2.0 or GPL-3.0-only. "
            f"{NO_LICENSE} stands for no licence, and {UNKNOWN} for one that is not recognised."
        )
    return name
