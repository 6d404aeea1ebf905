"""Mine one repository: its tree, its environment, a survey of its tests, and then its cuts."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from msgspec import structs

from classmill.core.cancellation import Cancellation
from classmill.core.sizes import COMPONENT
from classmill.environments.environment import Environments
from classmill.making.decisions import Accepted, Decision, Rejected, decide
from classmill.mining.memory import REMEMBERED, Memory, Newness
from classmill.mining.projects.attempt import ProjectRules, mine_in_project
from classmill.mining.projects.components import Components
from classmill.mining.projects.drafting import Drafter
from classmill.mining.projects.parts import Part
from classmill.mining.projects.surveyor import Prospect, Subject, Surveyor
from classmill.mining.sizing import LINES, Sizing
from classmill.mining.specifying import unless_underspecified
from classmill.problems.cut import Site
from classmill.problems.skeletons import cut_code
from classmill.proving.rejection import RejectedError
from classmill.sandbox.pool import SandboxPool
from classmill.selection.dating import Dater
from classmill.selection.methods import site_of
from classmill.selection.older_code import backdate_copied
from classmill.store.journal import benchmark_journal
from classmill.store.results import Row
from classmill.store.schema import TIERS
from classmill.store.store import Store

IN_COMPONENT = "in_component"
_FEWEST_IN_A_HALF = 50  # lines
_WARM = 9  # a sandbox for each seed, in three of its environments


@dataclass(frozen=True)
class RepositoryWork:
    """All that mining one repository needs, so that it can be sent to another machine."""

    benchmark: str
    subject: Subject
    most: int  # problems
    newness: Newness
    keeps_underspecified: bool
    sizing: Sizing
    taken: list[str]  # the holes of the benchmark's other problems, as labels


def mine_project(
    work: RepositoryWork, cancellation: Cancellation, tell: Callable[[str], None]
) -> dict[str, Decision]:
    """A decision on each of its candidates, by id."""
    miner = _RepositoryMiner(work, cancellation, tell)
    with closing(miner.pool), cancellation.stopping(miner.pool.close):
        return miner.decisions()


class _RepositoryMiner:
    def __init__(
        self, work: RepositoryWork, cancellation: Cancellation, tell: Callable[[str], None]
    ) -> None:
        self._tell, self.pool = tell, SandboxPool(1, _WARM, runs_answers=False)
        settings, self._name = work.subject.settings, work.subject.repository["repository_name"]
        self._work, store = work, Store.open(settings)
        self._store, self._dater = store, Dater(store, self._name)
        environments = Environments(store, settings)
        self._rules = ProjectRules(
            settings.gates,
            settings.answer_timeout,
            environments,
            settings.min_cases,
            work.keeps_underspecified,
        )
        self._projects, self._cancellation = environments.projects, cancellation
        self._surveyor = Surveyor(work.subject, store, environments, self.pool, cancellation, tell)
        self._journal = benchmark_journal(store, work.benchmark, self._name)
        self._deadline = time.monotonic() + settings.repository_seconds
        self._drafter: Drafter | None = None
        self._components: dict[str, Components] = {}  # by environment
        self._taken = set(work.taken)
        self._ceilings: dict[Site, int] = {}  # of lines, for the members of rejected components

    def decisions(self) -> dict[str, Decision]:
        """Tries a candidate from each tier in turn. Those that no test covers cost nothing."""
        subject, prospects = self._work.subject, self._surveyor.prospects()
        tiers = ([row for row in subject.rows if row["doc_tier"] == tier] for tier in TIERS)
        tools = self._rules.environments, self.pool, self._journal, self._cancellation
        found, made = dict[str, Decision](), 0
        with closing(Memory(subject.repository, subject.settings, *tools)) as memory:
            for row in filter(None, (row for turn in zip_longest(*tiers) for row in turn)):
                decision = self._decision_on(row, prospects[row["class_id"]], made)
                found[row["class_id"]] = decision = self._dated(decision, row, memory)
                if isinstance(decision, Accepted):
                    self._taken.update(hole.site.label for hole in decision.problem.holes)
                    made += 1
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
        self._tell(f"{made:,} more so far, trying {site_of(row).name}")
        tree, sizing = self._projects.get(prospect.environment_id).tree, self._work.sizing
        seconds = self._work.subject.settings.problem_test_seconds
        drafter = self._drafter = self._drafter or Drafter(tree, self._name, seconds)
        try:
            is_large = sizing.size == COMPONENT
            sites = self._grown(site_of(row), prospect, drafter) if is_large else [site_of(row)]
            inputs = self._rules, *drafter.draft(row, prospect, sites)
        except RejectedError as error:
            return Rejected.of(error)
        decision = sizing.checked(decide(self._journal, self.pool, None, mine_in_project, *inputs))
        return decision if self._work.keeps_underspecified else unless_underspecified(decision)

    def _grown(self, seed: Site, part: Part, drafter: Drafter) -> list[Site]:
        """Where a component is rejected, its members are tried again in halves of its size."""
        sizing, name = self._work.sizing, part.environment_id
        if seed.label in self._taken:
            raise RejectedError(IN_COMPONENT, "it is part of another component")
        if (most := self._ceilings.get(seed, sizing.most)) < max(sizing.fewest, _FEWEST_IN_A_HALF):
            raise RejectedError(IN_COMPONENT, "it was part of a component that was rejected")
        if name not in self._components:
            readers = drafter.tree, drafter.related, drafter.twins
            self._components[name] = Components(part.survey, *readers, self._is_new_enough)
        sites = self._components[name].grown_from(seed, self._taken, most)
        if why := sizing.objection_to(lines := self._components[name].lines_of(sites)):
            raise RejectedError(LINES, why)
        if not sites[1:]:
            raise RejectedError(LINES, "no other class or function belongs with it")
        if lines > most:
            raise RejectedError(IN_COMPONENT, "it was part of a component that was rejected")
        self._ceilings |= dict.fromkeys(sites, lines // 2)
        return sites

    def _is_new_enough(self, code: str) -> bool:
        cutoff, include_edited = self._work.newness
        if cutoff is None or include_edited:
            return True
        date = self._dater.dates_of(code, datetime.max)["new_after"]
        return bool(date and date >= cutoff)

    def _dated(self, decision: Decision, row: Row, memory: Memory) -> Decision:
        """A component is no newer than its code as a whole, here or in another repository."""
        newness = self._work.newness
        if isinstance(decision, Accepted) and decision.problem.size == COMPONENT:
            code = cut_code(decision.problem)
            date = self._dater.dates_of(code, row["new_after"])["new_after"]
            row = row | {"human_written_code": code, "new_after": date}
            backdate_copied([row], self._store, self._work.subject.settings)
            decision = structs.replace(decision, new_after=row["new_after"])
            is_old = newness.cutoff and (row["new_after"] or datetime.min) < newness.cutoff
            if is_old and not newness.include_edited:
                return Rejected(REMEMBERED, "much of its code stood somewhere before the cutoff")
        return memory.checked(decision, row, newness)
