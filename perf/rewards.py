"""What an all-or-nothing reward costs, and whether a right answer is ever taken for a cheat.

`python -m perf.rewards STORE BENCHMARK [ANSWERS]`, on a benchmark that was mined in its projects.
ANSWERS is a file as `eval` takes it, with a `task_id` and a `completion` on each line.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from subprocess import CalledProcessError
from typing import NamedTuple

from msgspec import structs

from classmill.answers.sheet import Given, Programs
from classmill.core.settings import load_settings
from classmill.environments.environment import Environments
from classmill.harness.inside.jobs import Files, file_of
from classmill.harness.project import ProjectHarness
from classmill.problems.benchmarks import open_benchmark
from classmill.proving.proof import Prover, failures_in
from classmill.rewriting.disguise import disguised
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.inside.examiner import job_for_others
from classmill.scoring.others import sighting_of
from classmill.scoring.protocols import REFERENCE_SECONDS
from classmill.scoring.trials import Trial, has_passed
from perf.measuring import Report
from perf.mined_checks import fresh_mutants
from perf.plain_pytest import Checkout
from perf.real_code import fresh_folder

_MUTANTS, _FEW_TESTS = 5, 20


class Costs(NamedTuple):
    wrong: list[float]  # a reward's time over that of a whole run of a few tests
    right: float  # a reward's time over that of a fresh pytest


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _begun(prover: Prover) -> Trial:
    return Trial(prover.harness, prover.protocol).complete()


def _reward(trial: Trial, given: Given) -> bool:
    return has_passed(trial.grade(given, stops_early=True))


def costs_of(prover: Prover, trial: Trial, folder: Path) -> Costs:
    problem = prover.problem
    few = structs.replace(problem.home, tests=problem.home.tests[:_FEW_TESTS])
    short = _begun(prover.of(replace(problem, home=few)))
    record = {"solution_code": problem.solution_code, "class_name": problem.class_name}
    mutants = [Programs((code,)) for code in fresh_mutants(record, _MUTANTS)]
    time.sleep(1)  # as between a trainer's steps, so that the reference has to be run again
    failing = {}
    for one in mutants:
        started = time.perf_counter()
        if not _reward(trial, one):
            failing[one] = time.perf_counter() - started
    # The examiner alone, as it does not run the reference again after a failure.
    few_tests = (partial(short.examiner.grade, short.sheet.answer(one)) for one in failing)
    wrong = [own / _seconds(run) for own, run in zip(failing.values(), few_tests, strict=True)]
    assert isinstance(prover.harness, ProjectHarness)
    checkout = Checkout(folder / problem.task_id, problem, prover.harness.environment)
    right = partial(_reward, trial, Programs((problem.solution_code,)))
    started = time.perf_counter()
    assert right(), problem.task_id
    return Costs(wrong, (time.perf_counter() - started) / checkout.run(None).seconds)


def called_cheats(prover: Prover, trial: Trial, replies: list[str]) -> Iterator[str]:
    """Those whose tests pass, but for a guard. A reward for the reference is checked below."""
    code = prover.problem.solution_code
    for name, reply in enumerate([disguised(code, prover.shown), *replies]):
        answer = trial.sheet.answer(prover.protocol.given(reply))
        if not answer.flaws and not has_passed(graded := trial.examiner.grade(answer, False)):
            unjudged = prover.harness.run(
                prover.harness.job(answer.files), trial.examiner.exam.limits, 0
            )
            if graded.verdict.kind == "tampering" or not (
                graded.broken or any(failures_in(unjudged))
            ):
                yield f"{prover.problem.task_id}/{name}"


def failed_elsewhere(prover: Prover, trial: Trial, replies: list[str]) -> Iterator[str]:
    """The tests that reach the cut and do not decide it, which a passing reply fails."""
    problem, harness = prover.problem, prover.harness
    passing = [one for one in map(prover.protocol.given, replies) if has_passed(trial.grade(one))]
    if not passing or problem.home.tests_left_out != 0:
        return
    sighting = sighting_of(problem, harness)
    others = [
        t for t in sighting.passing if not (sighting.needs_no_cut[t] or t in problem.home.tests)
    ]

    def failures(files: Files) -> dict[str, str]:
        found = {}
        for path, tests in groupby(others, file_of):
            job = job_for_others(files, problem.home.paths, path, list(tests))
            found |= failures_in(harness.run(job, {path: REFERENCE_SECONDS}, 0))
        return found

    for given in passing:
        if failed := failures(trial.sheet.answer(given).files):
            excused = failures(trial.sheet.reference())
            yield from (f"{problem.task_id}: {t}: {failed[t]}" for t in failed if t not in excused)


def main() -> None:
    report, (store, name, *answers) = Report(), sys.argv[1:]
    opened, benchmark = open_benchmark(settings := load_settings(store=store), name)
    lines = [json.loads(line) for path in answers for line in Path(path).read_text().splitlines()]
    environments, folder = Environments(opened, settings), fresh_folder("checkouts").resolve()
    cheats, elsewhere, costs = list[str](), list[str](), []
    with closing(SandboxPool(1)) as pool:
        for problem in benchmark.problems:  # one at a time, as they are timed
            prover = Prover(problem, environments, Sandboxes(pool), settings.answer_timeout)
            own = [line["completion"] for line in lines if line["task_id"] == problem.task_id]
            cheats += called_cheats(prover, trial := _begun(prover), own)
            elsewhere += failed_elsewhere(prover, trial, own)
            try:
                costs.append(costs_of(prover, trial, folder))
                print(problem.task_id, len(problem.home.tests), costs[-1], flush=True)
            except CalledProcessError:
                print(problem.task_id, "is not timed, as its plain checkout cannot be installed")
    report.at_most(f"Right answers that are called cheats {cheats or ''}", len(cheats), 0)
    print(
        "Tests that were dropped as unfair, and that a passing answer fails:", *elsewhere, sep="\n"
    )
    wrong = [ratio for one in costs for ratio in one.wrong]
    report.at_most(f"A wrong answer / {_FEW_TESTS} tests, median of {len(wrong)}", median(wrong), 1)
    right = [one.right for one in costs]
    report.at_most(f"A right answer / a fresh pytest, median of {len(right)}", median(right), 1)
    report.finish()


if __name__ == "__main__":
    main()
