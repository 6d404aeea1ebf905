"""`bench check`: each reference passes with every seed, and each skeleton fails."""

from collections import Counter
from contextlib import closing
from functools import partial
from typing import Any

from classmill.core.inside.judging import JUDGE_VERSION
from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.environments.environment import Environments, overall
from classmill.harness.kinds import harness_for
from classmill.problems.benchmarks import Benchmark, stored_name
from classmill.problems.doubted_dates import no_longer_new
from classmill.proving.doubts import doubts_about
from classmill.proving.proof import Prover, faults_in
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.evaluation import require_tests
from classmill.scoring.inside.judge import expected_tests
from classmill.scoring.left_out import tests_left_out
from classmill.scoring.trials import SAVE_SECONDS, OnStep, Trial, TrialRunner, run_trials
from classmill.store.journal import Journal, digest
from classmill.store.results import Row, frame_of_rows, put_result
from classmill.store.store import Store


def check_benchmark(
    store: Store,
    settings: Settings,
    benchmark: Benchmark,
    repeats: int,
    show: OnStep,
    warns: bool,
    runner: TrialRunner = run_trials,
) -> dict[str, Any]:
    """What `bench check` prints with `--json`."""
    require_tests(benchmark)
    problems, timeout, workers = benchmark.problems, settings.answer_timeout, settings.worker_count
    environments, pool = Environments(store, settings), SandboxPool(workers)
    provers = [Prover(problem, environments, Sandboxes(pool), timeout) for problem in problems]
    environment = overall(prover.harness.environment for prover in provers)
    # An imported problem's tests may count on their order, which `eval` keeps.
    trials = [one.new_trial(seed, reorders=False) for seed in range(repeats) for one in provers]
    name = digest([JUDGE_VERSION, benchmark.hash, environment, timeout])
    journal = Journal(store, name, save_seconds=SAVE_SECONDS)
    with closing(pool):
        list(runner(trials, workers, journal, show))
        doubted = zip(provers, trials, strict=False) if warns else ()
        warnings = _warnings(list(doubted), settings, journal, show, stored_name(benchmark.name))
    journal.clear()
    dated = no_longer_new(store, problems)
    warnings += [{"task_id": one, "kind": "not_known_new", "cause": why} for one, why in dated]

    faults, slow = [], {}
    for number, problem in enumerate(problems):
        own = trials[number :: len(problems)]
        faults += [{"task_id": problem.task_id, "kind": k, "cause": c} for k, c in faults_in(own)]
        seconds = min(max((r["seconds"] for r in t.reference.values()), default=0) for t in own)
        if seconds > timeout:
            slow[problem.task_id] = round(seconds, 1)
    _record(store, benchmark, repeats, faults)
    return {
        **benchmark.description(),
        "passed": not faults,
        "proven": len(problems) - len({fault["task_id"] for fault in faults}),
        "repeats": repeats,
        "sandbox": environment.sandbox.name,
        "python_version": environment.python_version,
        "environment_hash": environment.hash,
        "faults": faults,
        "slow": slow,
        "warnings": warnings,
    }


def _warnings(
    first_trials: list[tuple[Prover, Trial]],
    settings: Settings,
    journal: Journal,
    show: OnStep,
    benchmark: str,
) -> list[Row]:
    """Doubts about sound problems that have not met today's gates."""
    doubted = {
        prover.problem.task_id: (prover, trial)
        for prover, trial in first_trials
        if (prover.problem.is_specified is None or prover.harness.suite) and not trial.is_left_out
    }

    def doubts(task_id: str, min_cases: int) -> list[tuple[str, str]]:
        prover, trial = doubted[task_id]
        tests = [test for run in trial.reference.values() for test in expected_tests(run)]
        is_gated = prover.problem.is_specified is not None
        own = [] if is_gated else list(doubts_about(prover, tests, min_cases))
        cause = tests_left_out(prover.problem, prover.harness, benchmark)
        return [*own, ("tests_left_out", cause)] if cause else own

    found = {}
    recalled = partial(journal.recall, doubts)
    fanned = Fanned(lambda one: recalled(one, settings.min_cases), doubted, settings.worker_count)
    try:
        for task_id, own in fanned:
            found[task_id] = own
            show(len(found), len(doubted))
    finally:
        journal.save()
    for problem in (prover.problem for prover, _ in first_trials):
        if hidden := problem.proof.hidden_requirements:
            cause = f"its tests demand {', '.join(hidden)}"
            found.setdefault(problem.task_id, []).insert(0, ("hidden_requirements", cause))
    ids = (prover.problem.task_id for prover, _ in first_trials)
    return [{"task_id": one, "kind": k, "cause": c} for one in ids for k, c in found.get(one, ())]


def setup_faults(
    store: Store, settings: Settings, benchmark: Benchmark, show: OnStep
) -> dict[str, str | None]:
    """Makes each environment, and gives what is wrong with it, by its repository.

    Editions have one repository at several revisions, and then the environment's id is added.
    """
    environments, found = Environments(store, settings), dict[str, str | None]()
    problems = {
        (str(one.provenance.repository_name), one.home.environment_id): one
        for one in benchmark.problems
    }
    counts = Counter(name for name, _ in problems)
    with closing(SandboxPool(settings.worker_count)) as pool:
        harnesses = {}
        for (name, own), problem in problems.items():
            title = f"{name} ({own})" if counts[name] > 1 else name
            harnesses[title] = harness_for(problem, environments, Sandboxes(pool))
        made = Fanned(lambda name: harnesses[name].setup_fault(0), harnesses, settings.worker_count)
        for name, fault in made:
            found[name] = fault
            show(len(found), len(harnesses))
    return found


def _record(store: Store, benchmark: Benchmark, repeats: int, faults: list[Row]) -> None:
    name = stored_name(benchmark.name)
    stored = store.manifest().get("benchmarks", {}).get(name)
    if stored and stored["label"] == benchmark.hash:  # and not an earlier edition, or a part
        faulty = {fault["task_id"] for fault in faults}
        proven = [{"task_id": p.task_id} for p in benchmark.problems if p.task_id not in faulty]
        shared = {"benchmark": name, "benchmark_hash": benchmark.hash, "repeats": repeats}
        frame = frame_of_rows("problem_checks", [shared | row for row in (*faults, *proven)])
        put_result(store, "checks", name, benchmark.hash, {"problem_checks": frame})
