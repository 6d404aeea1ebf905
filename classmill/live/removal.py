"""Retire the problems of a source that is taken out of the store."""

from collections.abc import Collection
from contextlib import suppress

from classmill.core.errors import DamagedFileError
from classmill.problems.benchmarks import benchmark_names
from classmill.problems.ledger import REMOVED, Ledger, changing, read_ledger
from classmill.store.store import Store


def _ledgers(store: Store) -> list[Ledger]:
    """The undamaged ledgers. Another is never shared, and must not block a source's removal."""
    found = []
    for name in benchmark_names(store):
        with suppress(DamagedFileError):
            found.append(read_ledger(store, name))
    return found


def sources_of_problems(store: Store) -> dict[str, str]:
    """Each repository's name, by its lower case. A store that imported a bundle has no others."""
    problems = (problem for ledger in _ledgers(store) for problem in ledger.problems)
    return {name.lower(): name for problem in problems for name in problem.repositories}


def retire_sources(store: Store, names: Collection[str]) -> dict[str, list[str]]:
    """By benchmark, the ids of the problems that this has retired."""
    wanted, retired = {name.lower() for name in names}, {}

    def reasons_in(ledger: Ledger) -> dict[str, str]:
        gone = {row["task_id"] for row in ledger.retired if row["kind"] == REMOVED}
        return {
            problem.task_id: f"its source, {name}, was removed"
            for problem in ledger.problems
            for name in problem.repositories
            if name.lower() in wanted and problem.task_id not in gone
        }

    for name in (ledger.name for ledger in _ledgers(store) if reasons_in(ledger)):
        with changing(store, name) as ledger:
            ledger.retire(reasons := reasons_in(ledger), REMOVED)
        retired[name] = list(reasons)
    return retired
