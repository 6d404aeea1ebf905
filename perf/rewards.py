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
from classmill.harness.suite import has_stable_id
from classmill.mining.projects.parts import Part, load_parts
from classmill.problems.benchmarks import open_benchmark
from classmill.problems.problem import Problem
from classmill.proving.proof import Prover, failures_in
from classmill.rewriting.disguise import disguised
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.inside.examiner import job_for_others
from classmill.scoring.protocols import REFERENCE_SECONDS
from classmill.scoring.trials import Trial, has_passed
from classmill.store.store import Store
from perf.measuring import Report
from perf.mined_checks import fresh_mutants
from perf.plain_pytest import Checkout
from perf.real_code import fresh_folder

_MUTANTS, _FEW_TESTS = 5, 20


class Costs(NamedTuple):
    wrong: list[float]  # a reward's time over that of a whole run of a few tests
    right: float | None  # a reward's time over that of a fresh pytest, if that passes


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
    checkout = Checkout(
        folder / str(problem.home.environment_id), problem, prover.harness.environment
    )
    right = partial(_reward, trial, Programs((problem.solution_code,)))
    started = time.perf_counter()
    assert right(), problem.task_id
    seconds, plain = time.perf_counter() - started, checkout.run(None)
    return Costs(wrong, seconds / plain.seconds if plain.passes else None)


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


def _dropped_tests(store: Store, problem: Problem) -> list[str]:
    """Those that reached the cut in the survey of its project, and do not decide it."""
    parts, home = load_parts(store, str(problem.provenance.repository_name)), problem.home
    assert parts is not None
    own = (one for one in parts.made.values() if isinstance(one, Part))
    survey = next(one.survey for one in own if one.environment_id == home.environment_id)
    reaching = survey.marks_of([hole.site for hole in problem.holes])
    return sorted(filter(has_stable_id, reaching.keys() - set(home.tests)))


def failed_elsewhere(
    store: Store, prover: Prover, trial: Trial, replies: list[str]
) -> Iterator[str]:
    """The dropped tests that a passing reply fails, and the reference does not."""
    problem, harness = prover.problem, prover.harness
    passing = [one for one in map(prover.protocol.given, replies) if has_passed(trial.grade(one))]
    if not passing or problem.home.tests_left_out != 0:
        return
    others = _dropped_tests(store, problem)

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
    cheats, costs = list[str](), []
    with closing(SandboxPool(1)) as pool:
        for problem in benchmark.problems:  # one at a time, as they are timed
            prover = Prover(problem, environments, Sandboxes(pool), settings.answer_timeout)
            own = [line["completion"] for line in lines if line["task_id"] == problem.task_id]
            cheats += called_cheats(prover, trial := _begun(prover), own)
            for failure in failed_elsewhere(opened, prover, trial, own):
                print("A passing answer fails a test that was dropped:", failure)
            print(problem.task_id, "is checked; called cheats so far:", cheats)
            try:
                costs.append(costs_of(prover, trial, folder))
                print(problem.task_id, len(problem.home.tests), costs[-1], flush=True)
            except CalledProcessError:
                print(problem.task_id, "is not timed, as its plain checkout cannot be installed")
    report.at_most(f"Right answers that are called cheats {cheats or ''}", len(cheats), 0)
    wrong = [ratio for one in costs for ratio in one.wrong]
    report.at_most(f"A wrong answer / {_FEW_TESTS} tests, median of {len(wrong)}", median(wrong), 1)
    right = [one.right for one in costs if one.right]
    report.at_most(f"A right answer / a fresh pytest, median of {len(right)}", median(right), 1)
    report.finish()


if __name__ == "__main__":
    main()
