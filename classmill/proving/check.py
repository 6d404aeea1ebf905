"""`bench check`: each reference passes with every seed, and each skeleton fails."""

from contextlib import closing
from typing import Any

from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.environments.environment import Environments, overall
from classmill.harness.kinds import harness_for
from classmill.problems.benchmarks import Benchmark, benchmark_names
from classmill.proving.proof import Prover, faults_in
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.evaluation import EVALUATOR_VERSION, require_tests
from classmill.scoring.trials import SAVE_SECONDS, OnStep, run_trials
from classmill.store.journal import Journal, digest
from classmill.store.results import Row, frame_of_rows, put_result
from classmill.store.store import Store


def check_benchmark(
    store: Store, settings: Settings, benchmark: Benchmark, repeats: int, show: OnStep
) -> dict[str, Any]:
    """What `bench check` prints with `--json`."""
    require_tests(benchmark)
    problems, timeout, workers = benchmark.problems, settings.answer_timeout, settings.worker_count
    environments, pool = Environments(store, settings), SandboxPool(workers)
    provers = [Prover(problem, environments, Sandboxes(pool), timeout) for problem in problems]
    environment = overall(prover.harness.environment for prover in provers)
    # An imported problem's tests may count on their order, which `eval` keeps.
    trials = [one.new_trial(seed, shuffles=False) for seed in range(repeats) for one in provers]
    name = digest([EVALUATOR_VERSION, benchmark.hash, environment, timeout])
    journal = Journal(store, name, save_seconds=SAVE_SECONDS)
    with closing(pool):
        list(run_trials(trials, workers, journal, show))
    journal.clear()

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
    }


def setup_faults(
    store: Store, settings: Settings, benchmark: Benchmark, show: OnStep
) -> dict[str, str | None]:
    """Makes each environment, and gives what is wrong with it, by its repository."""
    environments, found = Environments(store, settings), dict[str, str | None]()
    with closing(SandboxPool(settings.worker_count)) as pool:
        harnesses = {
            str(one.provenance.repository_name): harness_for(one, environments, Sandboxes(pool))
            for one in benchmark.problems
        }
        made = Fanned(lambda name: harnesses[name].setup_fault(0), harnesses, settings.worker_count)
        for name, fault in made:
            found[name] = fault
            show(len(found), len(harnesses))
    return found


def _record(store: Store, benchmark: Benchmark, repeats: int, faults: list[Row]) -> None:
    if benchmark.name in benchmark_names(store):
        faulty = {fault["task_id"] for fault in faults}
        proven = [{"task_id": p.task_id} for p in benchmark.problems if p.task_id not in faulty]
        shared = {"benchmark": benchmark.name, "benchmark_hash": benchmark.hash, "repeats": repeats}
        frame = frame_of_rows("problem_checks", [shared | row for row in (*faults, *proven)])
        put_result(store, "checks", benchmark.name, benchmark.hash, {"problem_checks": frame})
