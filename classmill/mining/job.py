"""One run of `bench mine`, for either kind of problem."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from statistics import median

from classmill.core.cancellation import Cancellation
from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.mining.describing import DescribingRules, describe
from classmill.mining.inheriting import earlier_decisions
from classmill.mining.memory import Newness
from classmill.mining.options import MiningOptions
from classmill.mining.specifying import unless_underspecified
from classmill.selection.decisions import WAITING, Decision, tally
from classmill.selection.job import BenchmarkJob
from classmill.selection.pool import Pool
from classmill.store.results import Row
from classmill.store.schema import TIERS
from classmill.store.store import Store

MOST_LINES = 800
_COMPARED = ("CountLineCode", "CountDeclMethod", "SumCyclomatic", "MaxNesting")


class Mining(BenchmarkJob, ABC):
    steps: tuple[str, ...]  # that may reject a candidate, in their order
    tried_again: tuple[str, ...] = ()  # of those, what an earlier version's run does not settle

    def __init__(
        self, store: Store, settings: Settings, options: MiningOptions, tell: Callable[[str], None]
    ) -> None:
        self._settings, self._options, self._tell = settings, options, tell
        self._pool, self.workers = Pool(store, settings, options.choice), settings.worker_count
        self._pool.require_contexts()
        super().__init__(store, settings, options, "mined", options.asked(settings), options.models)
        self.warnings += self._pool.warnings
        self._cancellation = Cancellation()
        self._decisions: dict[str, Decision] = {}  # by class id
        self._handed_out: set[str] = set()
        self._made = 0
        self._newness = Newness(self._pool.cutoff, options.choice.include_edited)
        self._describing = DescribingRules(
            *(options.describer, options.solver, options.rounds, self.prompts, options.max_tokens),
            *(settings.answer_timeout, self.environments),
        )

    @abstractmethod
    def _narrow(self, pool: Pool) -> None:
        """To the classes that are worth trying, which it loads."""

    @abstractmethod
    def _draw(self) -> list[tuple[Row, Decision | None]]:
        """The candidates that count, in order, if each that is undecided becomes a problem.

        Once all of these are decided, nothing else that has been tried makes any difference.
        """

    @abstractmethod
    def _decisions_on(self, repository: str, /) -> Iterable[tuple[str, Decision]]:
        """By class id: at least on those of its candidates that the draw is waiting for."""

    def choose_candidates(self) -> str:
        self._tell("choosing candidates")
        self._pool.keep("nested", "is_top_level")
        self._narrow(self._pool)
        self._pool.drop_copies(of_known_code=True)
        self._repositories = self._pool.repositories()
        if not self._options.replace:
            self._decisions = earlier_decisions(
                self._store, self.name, self._pool.rows, self.tried_again
            )
        return self._pool.funnel.text()

    def next_repositories(self) -> list[str]:
        """Those that have a candidate to try now. Each is given once, until it has been mined."""
        wanted = (row["repository_name"] for row, decision in self._draw() if decision is None)
        names = [name for name in dict.fromkeys(wanted) if name not in self._handed_out]
        self._handed_out.update(names)
        return names

    def mine_repository(self, name: str) -> str:
        return self.accept(name, self._decisions_on(name))

    def accept(self, repository: str, decisions: Iterable[tuple[str, Decision]]) -> str:
        found = []
        for class_id, own in self._described(decisions):
            decision = own if self._options.allow_underspecified else unless_underspecified(own)
            self._decisions[class_id] = decision
            found.append(decision)
            self._made += "problem" in decision
            self._tell(self._progress())
        self._handed_out.remove(repository)
        return tally(found)

    def _described(
        self, decisions: Iterable[tuple[str, Decision]]
    ) -> Iterable[tuple[str, Decision]]:
        if not (self._options.describer or self._options.solver):
            return decisions
        found = dict(decisions)

        def described(class_id: str) -> Decision:
            own = self.decide(describe, self._describing, found[class_id]["problem"])
            return found[class_id] | own if "problem" in own else own

        made = [class_id for class_id, decision in found.items() if "problem" in decision]
        return (found | dict(Fanned(described, made, self._settings.concurrency))).items()

    def _progress(self) -> str:
        made = f"{self._made:,} of {self._options.count:,} problems"
        return f"{made}, from {len(self._decisions):,} of {len(self._pool.rows):,} candidates"

    def store_benchmark(self) -> str:
        decided = [([row], decision) for row, decision in self._draw() if decision]
        removed, funnel = Counter(one.get("step") for _, one in decided), self._pool.funnel
        funnel.remove("not_needed", len(self._pool.rows) - len(decided))
        for step in (*self.steps, WAITING) if removed[WAITING] else self.steps:
            funnel.remove(step, removed[step])
        self.warnings += {one["warning"] for _, one in decided if "warning" in one}
        classes = {
            row["class_id"]: row | {"new_after": one.get("new_after", row["new_after"])}
            for (row,), one in decided
        }
        return self.store(decided, funnel.steps, classes)

    def close(self) -> None:
        self._cancellation.cancel()
        super().close()

    def summary(self) -> Row:
        rows = [row for row, decision in self._draw() if decision and "problem" in decision]
        tests = sum((Counter(one.recipe.tests_by_source) for one in self.problems), Counter[str]())
        groups = {"kept": rows, "pool": self._pool.rows}
        return super().summary() | {
            "tiers": {tier: sum(row["doc_tier"] == tier for row in rows) for tier in TIERS},
            "repositories": len({row["repository_name"] for row in rows}),
            "tests_by_source": dict(tests),
            "underspecified": sum(one.is_specified is False for one in self.problems),
            "described": sum(bool(one.notes.model_description) for one in self.problems),
            "solved_blind": sum(bool(one.proof.blind_solution_passes) for one in self.problems),
            "selection": {
                metric: {
                    name: median(r[metric] for r in own) if own else None
                    for name, own in groups.items()
                }
                for metric in _COMPARED
            },
        }
