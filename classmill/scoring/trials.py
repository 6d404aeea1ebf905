"""A trial runs a problem's reference with one seed, and then other code within limits from it."""

import random
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field

from classmill.core.threads import Fanned
from classmill.harness.base import Harness
from classmill.harness.outcomes import Execution
from classmill.scoring.protocols import Strict
from classmill.scoring.tampering import judged
from classmill.store.journal import Journal

SAVE_SECONDS = 3  # a file for each program would cost more than running it

OnStep = Callable[[int, int], None]  # is told the steps that are done, and their total


@dataclass(eq=False)
class Trial:
    harness: Harness
    protocol: Strict
    seed: int = 0
    codes: Sequence[str] = ()
    shuffles: bool = False
    setup_fault: str | None = None
    reference_fault: str | None = None
    reference: Execution = field(default_factory=dict)
    executions: dict[str, Execution] = field(default_factory=dict)  # by code

    @property
    def identity(self) -> object:
        """Within one benchmark, environment and protocol."""
        return self.protocol.problem.task_id, self.seed, self.shuffles

    @property
    def is_left_out(self) -> bool:
        return bool(self.setup_fault or (self.reference_fault and self.protocol.leaves_out_broken))

    def execute(self, code: str | None) -> Execution:
        """None is the reference, which must be first."""
        if code is not None:
            limits = self.protocol.limits(self.reference)
            execution = self.harness.run(code, limits, self.seed, self.shuffles)
            return judged(execution, self.reference, code)
        groups, code = list(self.harness.groups.values()), self.protocol.problem.solution_code
        if self.shuffles:
            random.Random(self.seed).shuffle(groups)
        return self.harness.run(
            code, self.protocol.reference_limits(groups), self.seed, self.shuffles
        )

    def begin(self, execute: Callable[["Trial", None], Execution] = execute) -> list[str]:
        """Runs the reference, and gives the codes that are then to run."""
        self.setup_fault = self.harness.setup_fault(self.seed)
        if self.setup_fault is None:
            self.reference = execute(self, None)
            self.reference_fault = self.protocol.reference_fault(self.reference)
        return [] if self.is_left_out else list(dict.fromkeys(self.codes))


_Step = tuple[Trial, str | None]
TrialRunner = Callable[[Sequence[Trial], int, Journal, OnStep], Generator[Trial, None, None]]


def run_trials(
    trials: Sequence[Trial], workers: int, journal: Journal, show: OnStep
) -> Generator[Trial, None, None]:
    """Each once it is complete. Few sandboxes are started, as a thread keeps to one."""

    def execute(trial: Trial, code: str | None) -> Execution:
        return journal.recall(Trial.execute, trial, code)

    def work(step: _Step) -> None:
        trial, code = step
        if code is None:
            steps.add([(trial, one) for one in reversed(trial.begin(execute))], are_next=True)
        else:
            trial.executions[code] = execute(trial, code)

    steps: Fanned[_Step, None]
    steps = Fanned(work, [], workers, lambda step: step[0].harness.sandbox_key(step[0].seed))
    left = Counter({trial: 1 + len(set(trial.codes)) for trial in trials})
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
