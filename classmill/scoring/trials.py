"""A trial runs a problem's reference with one seed, and then grades answers against that."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from math import inf
from time import monotonic
from typing import TypeVar

from classmill.answers.inside.taking import Layout
from classmill.answers.layout import layout_of
from classmill.answers.sheet import Given, Sheet, module_in
from classmill.core.errors import SetupError, UsageError
from classmill.core.threads import Fanned
from classmill.harness.base import TRIED_FIRST, Harness
from classmill.harness.inside.jobs import RunInProject, RunTests, file_of
from classmill.harness.inside.outcomes import Execution, group_run
from classmill.sandbox.session import JobError
from classmill.scoring.inside.examiner import Exam, Examiner, Graded, OtherTests
from classmill.scoring.inside.judge import Verdict, not_passed
from classmill.scoring.methods import tests_by_method
from classmill.scoring.others import other_tests
from classmill.scoring.protocols import Strict
from classmill.store.journal import Journal

SAVE_SECONDS = 3  # a file for each program would cost more than running it
# A failure is believed for so long after the reference has passed. That costs a fifth at most.
_TRUSTED_SECONDS, _TRUSTED_RUNS = 1.0, 5
_QUICK_SECONDS = 0.5  # in a shorter run, it is the start that costs, and not the tests
_OF_FILES = "ImportError", "ModuleNotFoundError", "OSError", "FileNotFoundError", "UsageError"
_MOST_SEED = 2**31 - 1

OnStep = Callable[[int, int], None]  # is told the steps that are done, and their total
_Found = TypeVar("_Found")


def checked_seed(seed: int) -> int:
    if not 0 <= seed <= _MOST_SEED:
        raise UsageError(f"--seed: give a number from 0 to {_MOST_SEED}.")
    return seed


@dataclass(eq=False)
class Trial:
    """Once it has begun, it is safe from any thread."""

    harness: Harness
    protocol: Strict
    seed: int = 0
    answers: Sequence[Given] = ()
    reorders: bool = False
    scores_methods: bool = False
    stops_early: bool = False  # for its `answers`, where only their verdicts are wanted
    stops_at_a_timeout: bool = False  # or each group of tests has a time limit of its own
    setup_fault: str | None = None
    reference_fault: str | None = None
    reference: Execution = field(default_factory=dict)
    results: dict[Given, Graded] = field(default_factory=dict)
    tests_by_method: dict[str, list[str]] | None = None  # in a project, where that is known

    def __post_init__(self) -> None:
        self.layout = _once(self._layout)
        self.other_tests = _once(self._other_tests)
        self._checking = threading.Lock()
        self._passed_at = -inf  # when the reference's last run began, if that passed
        self._seen_to_pass: dict[str, float] = {}  # the same for tests that were run by themselves

    @property
    def identity(self) -> object:
        """What tells it from another of the same benchmark, environment and protocol."""
        return self.protocol.problem.task_id, self.seed, self.reorders

    @property
    def is_left_out(self) -> bool:
        return bool(self.setup_fault or (self.reference_fault and self.protocol.leaves_out_broken))

    @property
    def our_fault(self) -> str | None:
        """Why it could not begin, or why one of its answers has no verdict."""
        verdicts = (one.verdict for one in self.results.values())
        return self.setup_fault or next((v.reason for v in verdicts if v.status == "none"), None)

    @property
    def reference_seconds(self) -> float:
        return sum(run["seconds"] for run in self.reference.values())

    @cached_property
    def sheet(self) -> Sheet:
        return Sheet(self.protocol.problem, self.harness.tree)

    def run_reference(self) -> Execution:
        groups = list(self.harness.groups.values())
        if self.reorders and self.harness.suite:  # it gets one other order, so turn every pair
            groups.reverse()
        elif self.reorders:
            random.Random(self.seed).shuffle(groups)
        job, began = self.harness.job(self.sheet.reference(), self.reorders), monotonic()
        execution = self.harness.run(job, self.protocol.reference_limits(groups), self.seed)
        self._passed_at = -inf if self.protocol.reference_fault(execution) else began
        return execution

    def begin(self, run: Callable[["Trial"], Execution] = run_reference) -> list[Given]:
        """Runs the reference, and gives the answers that are then to be graded."""
        self.setup_fault = self.harness.setup_fault(self.seed)
        if self.setup_fault is None:
            self.reference = run(self)
            self.reference_fault = self.protocol.reference_fault(self.reference)
        if self.scores_methods and not self.is_left_out:
            self.tests_by_method = tests_by_method(self.protocol.problem, self.harness)
        return [] if self.is_left_out else list(dict.fromkeys(self.answers))

    def complete(self) -> "Trial":
        self.results = {given: self.result_of(given) for given in self.begin()}
        return self

    def result_of(self, given: Given) -> Graded:
        return self.grade(given, stops_early=self.stops_early)

    @cached_property
    def examiner(self) -> Examiner:
        harness, sheet, limits = self.harness, self.sheet, self.protocol.limits(self.reference)
        foreign = harness.sandboxes.greeting(harness.launch(self.seed)).modules
        return Examiner(
            Exam(sheet.paths, sheet.places, self.reference, limits, foreign),
            sheet.start,
            self.protocol.rule,
            job=partial(harness.job, reorders=self.reorders),
            run=self._run_answer,
            parse=module_in,
            layout=self.layout,
            other_tests=self.other_tests,
        )

    def _layout(self) -> Layout:
        tests, foreign = self.protocol.problem.home.tests, self.examiner.exam.foreign
        return layout_of(
            self.sheet.start,
            getattr(self.harness.tree, "links", []),
            self.sheet.paths,
            tests,
            foreign,
        )

    def _other_tests(self) -> list[OtherTests]:
        if self.harness.suite is None:
            return []
        problem, timeout = self.protocol.problem, self.protocol.timeout
        return other_tests(problem, self.harness, self.sheet.reference(), timeout, self.seed)

    def _run_answer(self, job: RunTests, limits: Mapping[str, float]) -> Execution:
        job = replace(job, stops_at_a_timeout=self.stops_at_a_timeout)
        try:
            return self.harness.run(job, limits, self.seed)
        except JobError as error:  # or an answer could buy its way out of a verdict
            return {name: group_run("crash", {"message": str(error)}) for name in limits}

    def grade(
        self, given: Given, checks_the_rest: bool = True, stops_early: bool = False
    ) -> Graded:
        """A failure stands only while the reference passes. After a fault, it is tried again."""
        if self.is_left_out:
            return Graded(
                Verdict("none", self.setup_fault or f"its reference fails: {self.reference_fault}")
            )
        answer, began = self.sheet.answer(given), monotonic()

        def attempt() -> Graded:
            try:
                return self.examiner.grade(answer, checks_the_rest, stops_early)
            except SetupError as error:
                return Graded(Verdict("none", str(error)))

        graded = attempt()
        if graded.verdict.status == "passed" or graded.verdict.kind in ("patch", "syntax"):
            return graded
        is_lost = graded.verdict.status == "none" or _has_ending(graded, "crash")
        if not is_lost:
            trusted = max(_TRUSTED_SECONDS, _TRUSTED_RUNS * self.reference_seconds)
            since = began if _may_be_damage(graded) else monotonic() - trusted
            if not self.protocol.leaves_out_broken or (
                stops_early and self._is_sound(graded, since)
            ):
                return graded
            if not self._fault_since(since):
                return graded
        self.renew()
        if fault := self._fault_since(monotonic()):
            return Graded(Verdict("none", fault))
        return attempt()

    def renew(self) -> None:
        """What follows runs in new sandboxes, in an environment that has been verified again."""
        if self.harness.suite:
            self.harness.suite.distrust()
        else:
            self.harness.sandboxes.discard(self.harness.launch(self.seed))

    def _is_sound(self, graded: Graded, moment: float) -> bool:
        """Whether the reference has passed, since then, the one test that has ended a reward."""
        if self.reference_seconds < _QUICK_SECONDS:  # one whole run then vouches for every test
            return False
        job = self.harness.job(self.sheet.reference())
        if not isinstance(job, RunInProject) or graded.broken or not graded.execution:
            return False
        if (test := next(iter(not_passed(graded.execution, self.reference)), None)) is None:
            return False
        first = job.tests.get(group := file_of(test), [])[:TRIED_FIRST]
        tests = first if test in first else [test]  # most wrong answers fail among those
        with self._checking:
            if max(self._passed_at, self._seen_to_pass.get(test, -inf)) >= moment:
                return True
            job, began = replace(job, tests={group: tests}, may_plant=False), monotonic()
            try:
                run = self.harness.run(job, self.protocol.reference_limits([group]), self.seed)
            except SetupError:
                return False
            if self.protocol.reference_fault(run):
                return False
            self._seen_to_pass.update(dict.fromkeys(tests, began))
        return True

    def _fault_since(self, moment: float) -> str | None:
        """Why the reference does not pass now, unless it has passed since then."""
        with self._checking:
            if self._passed_at >= moment:
                return None
            try:
                if fault := self.harness.setup_fault(self.seed):
                    return fault
                fault = self.protocol.reference_fault(self.run_reference())
            except SetupError as error:
                return str(error)
        if fault and self.protocol.leaves_out_broken:
            return f"its reference no longer passes: {fault}"
        return None


def _has_ending(graded: Graded, *endings: str) -> bool:
    return any(run["ending"] in endings for run in (graded.execution | graded.broken).values())


def _may_be_damage(graded: Graded) -> bool:
    """Whether it has failed as any code would where files are missing."""
    runs = (graded.execution | graded.broken).values()
    outcomes = (one for run in runs for one in (run["error"], *run["outcomes"].values()))
    return _has_ending(graded, "disk") or any(one.get("exception") in _OF_FILES for one in outcomes)


def _once(find: Callable[[], _Found]) -> Callable[[], _Found]:
    """Other threads wait for the one that finds it."""
    lock, kept = threading.Lock(), cache(find)

    def found() -> _Found:
        with lock:
            return kept()

    return found


def has_passed(graded: Graded) -> bool:
    """For a caller that cannot go on without a verdict."""
    if graded.verdict.status == "none":
        raise SetupError(f"An answer cannot be graded here: {graded.verdict.reason}")
    return graded.verdict.status == "passed"


_Step = tuple[Trial, Given | None]  # None is the reference
TrialRunner = Callable[[Sequence[Trial], int, Journal, OnStep], Generator[Trial, None, None]]


def run_trials(
    trials: Sequence[Trial], workers: int, journal: Journal, show: OnStep
) -> Generator[Trial, None, None]:
    """Gives each once it is complete. Few sandboxes are started, as a thread keeps to one."""

    def is_final(graded: Graded) -> bool:
        return graded.verdict.status != "none"

    def work(step: _Step) -> None:
        trial, given = step
        if given is None:
            answers = trial.begin(partial(journal.recall, Trial.run_reference))
            steps.add([(trial, one) for one in reversed(answers)], are_next=True)
        else:
            trial.results[given] = journal.recall(
                Trial.result_of, trial, given, is_final=is_final, kind=Graded
            )

    steps: Fanned[_Step, None]
    steps = Fanned(work, [], workers, lambda step: step[0].harness.sandbox_key(step[0].seed))
    left = Counter({trial: 1 + len(set(trial.answers)) for trial in trials})
    done, total = 0, left.total()
    try:
        steps.add([(trial, None) for trial in trials])
        for (trial, _), _ in steps:
            count = left[trial] if trial.is_left_out else 1
            left[trial], done = left[trial] - count, done + count
            if not left[trial]:
                yield trial
            show(done, total)
    finally:
        journal.save()
