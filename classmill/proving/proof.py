"""The proof of a problem, however it was made. All code runs as `eval` would run it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from classmill.answers.sheet import SKELETON
from classmill.core.settings import CONTEXT_TOKENS
from classmill.core.sizes import COMPONENT
from classmill.environments.environment import Environments
from classmill.harness.base import Edit, Reach
from classmill.harness.inside.outcomes import Execution, described, failed_fixtures
from classmill.harness.inside.racing import RACE, racing_groups
from classmill.harness.kinds import harness_for
from classmill.problems.code import Function
from classmill.problems.giving import Roles
from classmill.problems.outline import outline_of
from classmill.problems.problem import InProject, Problem, Proof
from classmill.problems.skeletons import cut_code, cut_stub, parts_of
from classmill.proving.cases import cases_apart, with_cases
from classmill.proving.hollows import hollows_of
from classmill.proving.mutants import Mutant, mutants_of
from classmill.proving.rejection import RejectedError
from classmill.proving.strength import Strength
from classmill.rewriting.blinding import without_source
from classmill.rewriting.disguise import disguised
from classmill.rewriting.marks import MarkedCode, marked_code_of
from classmill.sandbox.pool import Sandboxes
from classmill.scoring.inside.judge import verdict_on
from classmill.scoring.protocols import REFERENCE_SECONDS, protocol_for
from classmill.scoring.trials import Trial, has_passed

# An assertion on the order of a set of two passes three seeds one time in four.
SEEDS = range(8)
# A project's own tests have met a new seed at each of their runs, and each seed costs a sandbox.
_PROJECT_SEEDS = range(3)
_roles_of = lru_cache(maxsize=64)(Roles)
_SKELETON_PASSES = "skeleton_passes", "the empty skeleton passes every test"


@dataclass(eq=False)
class Prover:
    problem: Problem
    environments: Environments
    sandboxes: Sandboxes
    timeout: float
    forbids_harm: bool = False

    def __post_init__(self) -> None:
        self.harness = harness_for(self.problem, self.environments, self.sandboxes)
        self.protocol = protocol_for("strict", self.problem, self.timeout)
        self.seeds = _PROJECT_SEEDS if self.problem.home.environment_id else SEEDS
        self._trials: dict[int, Trial] = {}

    def of(self, problem: Problem) -> "Prover":
        """A prover like this one, for another problem."""
        return replace(self, problem=problem, timeout=self.protocol.timeout)

    def new_trial(self, seed: int, reorders: bool) -> Trial:
        """A trial that has yet to run. With seed 0, it also runs the empty skeleton."""
        answers = [] if seed else [SKELETON]
        # In a project the skeleton may hang in every file of tests, and one failure is enough.
        is_hasty = isinstance(self.problem.home, InProject)
        return Trial(self.harness, self.protocol, seed, answers, reorders, stops_early=is_hasty)

    def trial(self, seed: int = 0) -> Trial:
        """A trial that has run."""
        if seed not in self._trials:
            self._trials[seed] = self.new_trial(seed, self._reorders(seed)).complete()
        return self._trials[seed]

    def _reorders(self, seed: int) -> bool:
        """A project's tests run twice in the order of grading, as one pass may be luck."""
        return seed == 1 if self.harness.suite else seed > 0

    def failures(self, seeds: Iterable[int] = (0,)) -> dict[str, str]:
        """Why each test does not pass on the reference with every seed."""
        return _failures_of(map(self.trial, seeds))

    def failures_before_choosing(self, seeds: Iterable[int]) -> dict[str, str]:
        """As `failures`, but without the skeleton, on which each file of tests may hang."""
        return _failures_of(
            Trial(self.harness, self.protocol, seed, reorders=self._reorders(seed)).complete()
            for seed in seeds
        )

    def failures_of_reply(self, reply: str) -> dict[str, str]:
        """Why each test does not pass on a model's reply. Empty only if the reply passes."""
        graded = self.trial().grade(self.protocol.given(reply))
        if has_passed(graded):
            return {}
        return dict(failures_in(graded.execution | graded.broken)) or {"": graded.verdict.reason}

    def slow_groups(self) -> dict[str, str]:
        """The groups that leave a slower machine no room, where all have one time limit."""
        runs = (one for trial in self._trials.values() for one in trial.reference.items())
        slow = [name for name, run in runs if run["seconds"] > self.protocol.timeout / 2]
        self.sandboxes.met_a_limit |= bool(slow)
        return dict.fromkeys(slow, "it ran out of time")

    @cached_property
    def roles(self) -> Roles:
        return _roles_of(cut_code(self.problem), cut_stub(self.problem))

    @cached_property
    def marked(self) -> MarkedCode:
        """What the prompt gives counts for no gate."""
        return marked_code_of(cut_code(self.problem)).without(self.roles.given)

    def trace(
        self, code: str, tests: Sequence[str], seconds: float, hides_source: bool = False
    ) -> dict[str, Reach]:
        """What each test does when it is run alone on a marked rewrite of the cut."""
        parts = parts_of(self.problem, code)
        parts = list(map(without_source, parts)) if hides_source else parts
        return self.harness.trace(parts, tests, seconds, self.forbids_harm)

    def reaches(self, tests: Sequence[str], seconds: float = REFERENCE_SECONDS) -> dict[str, Reach]:
        return self.trace(self.marked.marked_code, tests, seconds)

    @cached_property
    def shown(self) -> str:
        """The prompt, as the gates take it to be."""
        return outline_of(self.problem, "all", "project", CONTEXT_TOKENS).shown

    @cached_property
    def disguised_code(self) -> str:
        """The cut, disguised and marked. A test that fails on it demands what is not shown."""
        return with_cases(MarkedCode(disguised(self.marked.code, self.shown)).marked_code)

    def disguised_reaches(
        self, tests: Sequence[str], seconds: float, hides_source: bool = False
    ) -> dict[str, Reach]:
        found = self.trace(self.disguised_code, tests, seconds, hides_source)
        return {test: cases_apart(reach) for test, reach in found.items()}

    @property
    def asked(self) -> list[Function]:
        return self.roles.asked

    @property
    def unwritten(self) -> list[Function]:
        """Those that are asked for, and a component's hidden helpers."""
        hidden = self.roles.hidden if self.problem.size == COMPONENT else []
        return sorted([*self.asked, *hidden], key=lambda one: one.lineno)

    def hollows(self) -> dict[Mutant, Function]:
        owner = self.problem.class_name if self.problem.method else ""
        return hollows_of(self.marked, self.asked, owner)

    def catch(
        self,
        edits: Mapping[Edit, list[str]],
        reaches: Mapping[str, Reach],
        wanted: Collection[str],
        tries_all: bool = False,
    ) -> dict[Edit, str | None]:
        """For each edit that compiles, the first of its tests to fail; the `wanted` go first."""
        seconds = {name: reach.seconds for name, reach in reaches.items()}
        if not edits:
            return {}
        return self.harness.catch(edits, seconds, wanted, self.forbids_harm, tries_all)

    def killers(
        self,
        reaches: Mapping[str, Reach],
        wanted: Collection[str] = (),
        mutants: Sequence[Mutant] | None = None,
    ) -> dict[Mutant, str | None]:
        """A test that catches each mutant, if any does; one of the `wanted` if possible."""
        mutants = mutants_of(self.marked) if mutants is None else mutants
        edits = {m.edit: [n for n, one in reaches.items() if m.mark in one.marks] for m in mutants}
        found = self.catch(edits, reaches, wanted)
        # One that brings its process down may well be caught, but that is not shown.
        return {mutant: found[mutant.edit] or None for mutant in mutants if mutant.edit in found}

    def require_sound(self) -> None:
        """More than `bench check` asks: no test may be skipped, or need an order."""
        if skeleton_passes(self.trial()):
            raise RejectedError(*_SKELETON_PASSES)
        for name, cause in self.failures(self.seeds).items():
            why = f"in another order or with another seed, {name}: {cause}"
            raise RejectedError("stability", why)

    def prove(self, test_count: int, strength: Strength, gates: Mapping[str, float]) -> Proof:
        self.require_sound()
        if shortfall := strength.shortfall(gates):
            raise RejectedError(*shortfall)
        return Proof(test_count, reference_passes=True, skeleton_fails=True, **strength._asdict())

    def describe(self, test_count: int, strength: Strength) -> Proof:
        """A proof that passes no gate, as the papers' do. It records what is cheap to find."""
        trial = self.trial()
        passes = verdict_on(trial.reference, trial.reference, self.protocol.rule).status == "passed"
        return Proof(test_count, passes, not skeleton_passes(trial), *strength[:2])


def _failures_of(trials: Iterable[Trial]) -> dict[str, str]:
    found: dict[str, str] = {}
    for trial in trials:
        if trial.our_fault:
            return {"setup": trial.our_fault}
        races = dict.fromkeys(racing_groups(trial.reference), RACE)
        for name, cause in (*races.items(), *failures_in(trial.reference)):
            found.setdefault(name, cause)
    return found


def failures_in(execution: Execution) -> Iterator[tuple[str, str]]:
    """Each test that has not passed, and why. A group that cannot run is named alone."""
    for name, run in execution.items():
        if not run["listed"]:
            yield name, described(run["error"]) or "it has no tests"
        for test_id in (*run["listed"], *failed_fixtures(run)):
            if run["outcomes"][test_id]["outcome"] != "passed":
                yield test_id, described(run["outcomes"][test_id])


def skeleton_passes(trial: Trial) -> bool:
    """It has no verdict where the reference is flaky, which the caller then finds."""
    return SKELETON in trial.results and trial.results[SKELETON].verdict.status == "passed"


def faults_in(trials: Sequence[Trial]) -> Iterator[tuple[str, str]]:
    """The kind and the cause of each fault, from one problem's trials in the order of seeds."""
    first = trials[0]
    if first.our_fault:
        yield "setup_fault", first.our_fault
        return
    failed = [one for one in trials if one.reference_fault or one.setup_fault]
    if len(failed) == len(trials):
        yield "broken", str(first.reference_fault)
    elif failed:
        seeds = f"{len(failed)} of {len(trials)} seeds, first {failed[0].seed}"
        yield "flaky", f"fails with {seeds}: {failed[0].reference_fault or failed[0].setup_fault}"
    elif racing := [name for one in trials for name in racing_groups(one.reference)]:
        yield "flaky", f"{racing[0]}: {RACE}"
    # `strict` passes over these two, but under the published protocols no answer can pass.
    for spelled, name in first.harness.groups.items():
        run = first.reference[name]
        if spelled != name:
            yield "test_classes", f"{spelled!r} has white space around it"
        elif run["ending"] == "done" and not run["listed"]:
            yield "test_classes", f"{name} has no tests"
    if skeleton_passes(first):
        yield _SKELETON_PASSES
