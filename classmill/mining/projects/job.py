"""Mine classes in their projects: whole repositories, in a seeded order, until there are enough."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.making.decisions import Accepted, Decision
from classmill.mining.candidate import COLUMNS
from classmill.mining.job import MOST_LINES, Mining
from classmill.mining.memory import REMEMBERED
from classmill.mining.options import MiningOptions
from classmill.mining.projects.repository import RepositoryWork, mine_project
from classmill.mining.specifying import STEPS as SPECIFYING
from classmill.problems.benchmarks import UNANSWERED
from classmill.rewriting.marks import MarkedCode
from classmill.selection.pool import Pool
from classmill.store.leases import Lease
from classmill.store.results import Row
from classmill.store.store import Store

_FEWEST_METHODS, _FEWEST_STATEMENTS, _FEWEST_BRANCHES = 3, 20, 6
_OF_A_REPOSITORY = ("kind", "repository_name", "url", "revision", "committed_at")


class ProjectMining(Mining):
    steps = (
        *("revision", "no_suite", "environment", "per_repository", "time_limit", "load"),
        *("no_tests", "branch_coverage", "line_coverage", "mutation_score", "stability"),
        *("skeleton_passes", *SPECIFYING, REMEMBERED, UNANSWERED, "error"),
    )

    def __init__(
        self, store: Store, settings: Settings, options: MiningOptions, tell: Callable[[str], None]
    ) -> None:
        if settings.python or settings.image:
            raise UsageError(
                "--in-project makes each project's environment. Leave out --python and --image."
            )
        super().__init__(store, settings, options, tell)
        self.environments.projects  # noqa: B018 (it refuses a machine that cannot run them)
        self.cluster, self._lease = settings.dask, Lease(store, None)  # `gc` leaves new trees alone
        self._most = min(options.most_of_a_repository, options.count)

    def _narrow(self, pool: Pool) -> None:
        pool.keep("build_output", "NOT regexp_matches(file_path, '(^|/)build/(lib|bdist)')")
        pool.keep("too_large", f"CountLine <= {MOST_LINES}")
        pool.keep("few_methods", f"CountDeclMethod >= {_FEWEST_METHODS}")
        pool.load()
        pool.drop("trivial", {row["class_id"] for row in pool.rows if _is_trivial(row)})

    @cached_property
    def _by_repository(self) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in self._pool.rows:
            found.setdefault(row["repository_name"], []).append(row)
        return found

    def _draw(self) -> list[tuple[Row, Decision | None]]:
        drawn: list[tuple[Row, Decision | None]] = []
        room = self._options.count
        for rows in self._by_repository.values():
            for row in rows:
                if room <= 0:
                    break
                drawn.append((row, decision := self._decisions.get(row["class_id"])))
                if decision is None:  # then the rest of its repository is undecided too
                    room -= min(self._most, len(rows))
                    break
                room -= isinstance(decision, Accepted)
        return drawn

    def work_on(self, name: str) -> RepositoryWork:
        columns = (*COLUMNS, "start_line", "dependency_level", "new_after")
        own = [(row, self._decisions.get(row["class_id"])) for row in self._by_repository[name]]
        rows = [{column: row[column] for column in columns} for row, found in own if found is None]
        most = self._most - sum(isinstance(found, Accepted) for _, found in own)
        repository = {column: self._repositories[name][column] for column in _OF_A_REPOSITORY}
        # A folder must mean the same on a cluster's workers, whatever their working folder.
        settings = replace(self._settings, store=self._store.location)
        may_lack = bool(self._options.allow_underspecified or self._options.describer)
        return RepositoryWork(self.name, settings, repository, rows, most, self._newness, may_lack)

    def _decisions_on(self, name: str, /) -> Iterable[tuple[str, Decision]]:
        def tell(doing: str) -> None:
            self._tell(f"{self._progress()}; {name}: {doing}")

        return mine_project(self.work_on(name), self._cancellation, tell).items()

    def close(self) -> None:
        super().close()
        self._lease.release()


def _is_trivial(row: Row) -> bool:
    if row["CountStmt"] < _FEWEST_STATEMENTS:
        return True
    return len(MarkedCode(row["human_written_code"]).branches) < _FEWEST_BRANCHES
