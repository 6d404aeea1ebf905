"""Mine the pinned packages with `--in-project`: the yield, the cost, and how good the problems are.

`python -m perf.projects [STORE]`. With a store, it goes on from the build and the mining there.
"""

import ast
import random
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import fmean, median

import classmill
from classmill.answers.sheet import Programs
from classmill.core.settings import load_settings
from classmill.core.threads import Fanned
from classmill.environments.environment import Environments
from classmill.harness.project import ProjectHarness
from classmill.problems.benchmarks import open_benchmark
from classmill.problems.problem import Problem
from classmill.proving.proof import Prover
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.trials import has_passed
from perf.measuring import CLASSMILL, Report, build, measure, running_server
from perf.mined_checks import fresh_mutants, pass_rates
from perf.mining import PACKAGES, mine
from perf.plain_pytest import Checkout
from perf.real_code import fresh_folder

_NAME = "projects"
_COMPARED, _MUTANTS_COMPARED, _MUTANTS, _TIMED = 30, 3, 5, 3


def _mutants(problem: Problem, most: int) -> list[str]:
    record = {"solution_code": problem.solution_code, "class_name": problem.class_name}
    return list(fresh_mutants(record, most))


def _is_readable(problem: Problem) -> bool:
    """These checks use Python's own parser, and a project's syntax may be too new for it."""
    try:
        ast.parse(problem.solution_code)
    except SyntaxError:
        return False
    return True


def check_yield(report: Report, store: Path, problems: list[Problem]) -> None:
    levels = Counter(one.home.dependency_level for one in problems)
    report.at_least("Problems", len(problems), 300)
    report.at_least("Packages", len({one.provenance.repository_name for one in problems}), 70)
    beyond = (levels["project"] + levels["third_party"]) / len(problems)
    report.at_least(f"Beyond the standard library, % {dict(levels)}", 100 * beyond, 50)
    coverage = fmean(one.proof.branch_coverage or 0 for one in problems)
    report.at_least("Mean branch coverage, %", 100 * coverage, 90)
    query = """SELECT coalesce(tests_passed > 0 AND tests_passed >= 0.9 * tests_run, false)
        FROM environments WHERE reason IS DISTINCT FROM 'it ships no tests'"""
    sound = [one for (one,) in classmill.connect(store).sql(query).fetchall()]
    report.at_least(f"Of {len(sound)} suites, % where 90% of tests pass", 100 * fmean(sound), 80)


def check_proofs(report: Report, store: Path) -> None:
    words = CLASSMILL, "bench", "check", _NAME, "--store", store, "--json"
    faults = measure(*words, statuses=(0, 1)).summary["faults"]
    report.at_most(f"Faults that `bench check` finds {faults or ''}", len(faults), 0)


def check_mutants(report: Report, store: Path, problems: list[Problem]) -> None:
    mutants = pass_rates(_NAME, store, {one.task_id: _mutants(one, _MUTANTS) for one in problems})
    caught = [not passes for own in mutants.values() for passes in own]
    report.at_least(f"Of {len(caught):,} fresh mutants, % caught", 100 * fmean(caught), 70)


def _seconds_for_an_answer(prover: Prover) -> float:
    """In a sandbox that has run the reference, as for every answer of an evaluation."""
    trial, started = prover.trial(), time.perf_counter()
    for number in range(_TIMED):
        code = f"{prover.problem.solution_code}    # {number}\n"
        assert has_passed(trial.grade(Programs((code,))))
    return (time.perf_counter() - started) / _TIMED


def compare_with_pytest(
    report: Report, store: Path, problems: list[Problem], environments: Environments
) -> None:
    """On one problem each of packages that are chosen by a seed."""
    shuffled = random.Random(0).sample(problems, len(problems))
    chosen = list({one.provenance.repository_name: one for one in shuffled}.values())[:_COMPARED]
    answers = {
        one.task_id: [one.solution_code, one.skeleton, *_mutants(one, _MUTANTS_COMPARED)]
        for one in chosen
    }
    ours, folder = pass_rates(_NAME, store, answers), fresh_folder("checkouts").resolve()
    checkouts, ratios, differing = {}, [], []
    with closing(SandboxPool(1)) as pool:
        for one in chosen:  # one at a time, as they are timed
            prover = Prover(one, environments, Sandboxes(pool), load_settings().answer_timeout)
            assert isinstance(prover.harness, ProjectHarness)
            own = Checkout(folder / one.task_id, one, prover.harness.environment)
            checkouts[one.task_id] = own
            fresh = min(own.run(None).seconds for _ in range(2))  # the second has all bytecode
            ratios.append(fresh / _seconds_for_an_answer(prover))

    def plainly(task_id: str) -> tuple[float, list[bool]]:
        own = checkouts[task_id]
        return own.branch_coverage(), [own.run(code).passes for code in answers[task_id]]

    found = dict(Fanned(plainly, list(checkouts), 2))
    for task_id, (_, verdicts) in found.items():
        pairs = enumerate(zip(ours[task_id], verdicts, strict=True))
        differing += [f"{task_id}/{number}" for number, (one, other) in pairs if one != other]
    count = sum(map(len, answers.values()))
    report.at_most(f"Of {count} verdicts, not plain pytest's {differing or ''}", len(differing), 0)
    coverage = 100 * fmean(share for share, _ in found.values())
    report.at_least("Their mean branch coverage by coverage.py, %", coverage, 90)
    report.at_least("A fresh pytest / an answer, in the median", median(ratios), 3)


def main() -> None:
    report, store = Report(), Path(sys.argv[1]) if sys.argv[1:] else fresh_folder("projects")
    with running_server():
        build(store, "--list", PACKAGES)
        is_resumed = bool(classmill.connect(store).sql("FROM environments LIMIT 1").fetchall())
        flags = "--in-project", "--count", 2000, "--per-repository", 10
        summary, seconds = mine(store, _NAME, *flags)
    print({key: summary[key] for key in ("funnel", "tiers", "means")})
    if is_resumed:
        print("CPU seconds for a problem: not measured, as the store held part of the work")
    else:
        report.at_most("CPU seconds for a problem", seconds / summary["problems"], 45)
    opened, benchmark = open_benchmark(settings := load_settings(store=store), _NAME)
    problems = list(benchmark.problems)
    check_yield(report, store, problems)
    check_proofs(report, store)
    readable = list(filter(_is_readable, problems))
    print(f"Left out of what follows for their syntax: {len(problems) - len(readable)}")
    check_mutants(report, store, readable)
    compare_with_pytest(report, store, readable, Environments(opened, settings))
    report.finish()


if __name__ == "__main__":
    main()
