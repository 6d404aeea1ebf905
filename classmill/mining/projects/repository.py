"""Mine one repository: its tree, its environment, a survey of its tests, and then its classes."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest

from classmill.core.cancellation import Cancellation
from classmill.environments.environment import Environments
from classmill.making.decisions import Accepted, Decision, Rejected, decide
from classmill.mining.documentation import Documentation
from classmill.mining.memory import Memory, Newness
from classmill.mining.projects.attempt import ProjectRules, mine_in_project
from classmill.mining.projects.related import Related
from classmill.mining.projects.surveyor import Prospect, Subject, Surveyor
from classmill.mining.specifying import unless_underspecified
from classmill.problems.cutting import cut_of
from classmill.problems.problem import InProject
from classmill.sandbox.pool import SandboxPool
from classmill.selection.sampling import undated
from classmill.store.journal import benchmark_journal
from classmill.store.results import Row
from classmill.store.schema import TIERS
from classmill.store.store import Store


@dataclass(frozen=True)
class RepositoryWork:
    """All that mining one repository needs, so that it can be sent to another machine."""

    benchmark: str
    subject: Subject
    most: int  # problems
    newness: Newness
    keeps_underspecified: bool


def mine_project(
    work: RepositoryWork, cancellation: Cancellation, tell: Callable[[str], None]
) -> dict[str, Decision]:
    """A decision on each of its classes, by id."""
    miner = _RepositoryMiner(work, cancellation, tell)
    with closing(miner.pool), cancellation.stopping(miner.pool.close):
        return miner.decisions()


class _RepositoryMiner:
    def __init__(
        self, work: RepositoryWork, cancellation: Cancellation, tell: Callable[[str], None]
    ) -> None:
        self._tell, self.pool = tell, SandboxPool(1, warm_for_each=3)
        settings, self._name = work.subject.settings, work.subject.repository["repository_name"]
        self._work, store = work, Store.open(settings)
        environments = Environments(store, settings)
        self._rules = ProjectRules(
            settings.gates, settings.answer_timeout, environments, settings.min_cases
        )
        self._projects, self._cancellation = environments.projects, cancellation
        self._surveyor = Surveyor(work.subject, store, environments, self.pool, cancellation, tell)
        self._journal = benchmark_journal(store, work.benchmark, self._name)
        self._deadline = time.monotonic() + settings.repository_seconds
        self._readers: tuple[Related, Documentation] | None = None

    def decisions(self) -> dict[str, Decision]:
        """Tries a class from each tier in turn. Those that no test covers cost nothing."""
        subject, prospects = self._work.subject, self._surveyor.prospects()
        tiers = ([row for row in subject.rows if row["doc_tier"] == tier] for tier in TIERS)
        tools = self._rules.environments, self.pool, self._journal, self._cancellation
        found, made = dict[str, Decision](), 0
        with closing(Memory(subject.repository, subject.settings, *tools)) as memory:
            for row in filter(None, (row for turn in zip_longest(*tiers) for row in turn)):
                decision = self._decision_on(row, prospects[row["class_id"]], made)
                found[row["class_id"]] = memory.checked(decision, row, self._work.newness)
                made += isinstance(found[row["class_id"]], Accepted)
        used = {
            one.problem.home.environment_id for one in found.values() if isinstance(one, Accepted)
        }
        for name in self._surveyor.installed - used:
            shutil.rmtree(self._projects.folder / name, ignore_errors=True)
        return found

    def _decision_on(self, row: Row, prospect: Prospect, made: int) -> Decision:
        if isinstance(prospect, Rejected):
            return prospect
        if made >= self._work.most:
            return Rejected("per_repository", f"it has {made} problems already")
        if time.monotonic() > self._deadline:
            return Rejected("time_limit", "its repository took over repository_seconds")
        self._tell(f"trying {row['name']}")
        (part, tests), path, line = prospect, row["file_path"], row["start_line"]
        tree = self._projects.get(part.environment_id).tree
        self._readers = self._readers or (Related(tree, self._name), Documentation(tree))
        home = InProject(
            part.environment_id,
            row["dependency_level"],
            cut_of(tree, [(path, row["name"], line)]),
            self._readers[0].of(path, line),
            part.copies[row["class_id"]],
            [test for test, _ in tests.few],
            tests_left_out=tests.left_out,
        )
        inputs = self._rules, undated(row), home, tests.more, self._readers[1].about(row)
        decision = decide(self._journal, self.pool, None, mine_in_project, *inputs)
        return decision if self._work.keeps_underspecified else unless_underspecified(decision)
