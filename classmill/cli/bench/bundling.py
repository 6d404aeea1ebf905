"""What `bench export --as bundle` and `bench publish` share."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from classmill.cli import output
from classmill.core.settings import Settings


def make_bundle(
    settings: Settings,
    benchmark: str,
    out: Path,
    licenses: list[str] | None,
    cleared: list[str] | None,
) -> dict[str, Any]:
    from classmill.bundles.writing import write_bundle
    from classmill.cli.progress import status_line
    from classmill.problems.benchmarks import open_benchmark
    from classmill.screening.terms import Terms

    terms = Terms(settings, licenses or ())
    store, found = open_benchmark(settings, benchmark, output.note)
    with status_line(f"Bundling {found.name}") as tell:
        summary = write_bundle(store, settings, found, out, terms, cleared or (), tell)
    by_reason = defaultdict(list)
    for row in summary["withheld"]:
        by_reason[row["repository_name"], row["reason"]].append(row["task_id"])
    for (source, reason), ids in by_reason.items():
        output.note(f"Withheld {output.some(ids, 3)}{f' of {source}' if source else ''}: {reason}.")
    output.note_each(summary["warnings"])
    return summary
