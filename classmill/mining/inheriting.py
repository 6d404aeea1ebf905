"""Gates apply when a problem is made. A benchmark from before they did keeps what it decided."""

from collections.abc import Collection
from contextlib import suppress

from classmill.core.errors import DamagedFileError
from classmill.making.decisions import Decision
from classmill.problems.benchmarks import benchmark_names, load_benchmark, stored_derivation
from classmill.problems.formats.classeval import record_of
from classmill.store.results import Row
from classmill.store.store import Store


def earlier_decisions(
    store: Store, name: str, rows: list[Row], tried_again: Collection[str]
) -> dict[str, Decision]:
    """By class id, for the repositories that have not moved. `tried_again` are steps."""
    with suppress(DamagedFileError):
        problems = load_benchmark(store, name).problems if name in benchmark_names(store) else []
        if any(one.is_specified is None and not one.recipe.unfiltered for one in problems):
            revisions = {
                one.provenance.repository_name: one.provenance.revision for one in problems
            }
            rejected = stored_derivation(store, name).rejected
            found = {one["class_id"]: one for one in rejected if one["step"] not in tried_again}
            found |= {one.provenance.class_id: {"problem": record_of(one)} for one in problems}
            same = (
                r
                for r in rows
                if revisions.get(r["repository_name"], r["revision"]) == r["revision"]
            )
            return {
                row["class_id"]: found[row["class_id"]] for row in same if row["class_id"] in found
            }
    return {}
