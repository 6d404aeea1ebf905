"""Whether `eval`, the grader and Inspect agree, and what the grader costs.

`python -m perf.adapters STORE BENCHMARK...`, on mined benchmarks. The last one stands alone.
"""

import random
import sys
import time
from statistics import median

import inspect_ai
import psutil
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import classmill
from classmill.adapters.inspect_tasks import close_sandboxes
from classmill.core.settings import load_settings
from classmill.problems.benchmarks import open_benchmark
from classmill.problems.problem import Problem
from perf.measuring import Report
from perf.mined_checks import fresh_mutants
from perf.real_code import fresh_folder

_COMPARED, _MUTANTS, _CALL, _LONG_RUN, _MANY = 30, 3, 8, 800, 20_000


def chosen(store: str, name: str, count: int) -> list[Problem]:
    problems = open_benchmark(load_settings(store=store), name)[1].problems
    return random.Random(0).sample(problems, min(count, len(problems)))


def _by_eval(store: str, name: str, answers: dict[str, list[str]]) -> dict[str, list[bool]]:
    samples = [{"task_id": k, "completion": one} for k, own in answers.items() for one in own]
    run_id = classmill.evaluate(name, samples, store, metrics=())["run_id"]
    rows = classmill.connect(store).table("sample_results").filter(f"run_id = '{run_id}'")
    return dict(rows.aggregate("task_id, list(passed ORDER BY sample)").fetchall())


def _by_inspect(store: str, name: str, answers: dict[str, list[str]]) -> dict[str, list[bool]]:
    """Each epoch gets the next answer."""
    ids = {row["prompt"]: row["task_id"] for row in classmill.Grader(name, store).dataset()}
    left = {task_id: own.copy() for task_id, own in answers.items()}

    def reply(messages: list, *_: object) -> ModelOutput:
        output = ModelOutput.from_content("scripted", left[ids[messages[-1].text]].pop())
        return output.model_copy(update={"usage": ModelUsage()})

    (log,) = inspect_ai.eval(
        "classmill/benchmark",
        get_model("mockllm/model", custom_outputs=reply, memoize=False),
        task_args={"name": name, "store": store},
        sample_id=list(answers),
        epochs=2 + _MUTANTS,
        max_samples=2,
        display="none",
        log_dir=str(fresh_folder("inspect")),
    )
    close_sandboxes()
    found = {
        (one.id, one.scores["graded"].answer): one.scores["graded"].value == "C"
        for one in log.samples
    }
    return {task_id: [found[task_id, one] for one in own] for task_id, own in answers.items()}


def compare(report: Report, store: str, name: str) -> None:
    answers = {}
    for one in chosen(store, name, _COMPARED):
        mutants = list(fresh_mutants(vars(one), _MUTANTS))
        own = [one.solution_code, one.skeleton, *mutants, *[one.skeleton] * _MUTANTS]
        answers[one.task_id] = own[: 2 + _MUTANTS]
    with classmill.Grader(name, store) as grader:
        graded = {
            task_id: [verdict["passed"] for verdict in grader.grade([task_id] * len(own), own)]
            for task_id, own in answers.items()
        }
    others = _by_eval(store, name, answers), _by_inspect(store, name, answers)
    differing = [k for k, own in graded.items() if any(other[k] != own for other in others)]
    passes = sum(map(sum, graded.values()))
    what = f"{name}: of {len(answers)} problems ({passes} passes), differing {differing or ''}"
    report.at_most(what, len(differing), 0)


def _variants(problem: Problem, numbers: range) -> list[str]:
    return [f"# {number}\n{problem.solution_code}" for number in numbers]


def _resident_mib() -> float:
    own = psutil.Process()
    return sum(one.memory_info().rss for one in (own, *own.children(recursive=True))) / 2**20


def measure_grader(report: Report, store: str, name: str) -> None:
    (problem,), salt = chosen(store, name, 1), int(time.time()) * _MANY
    with classmill.Grader(name, store) as grader:

        def call(number: int) -> float:
            answers, started = (
                _variants(problem, range(_CALL * number, _CALL * (number + 1))),
                time.perf_counter(),
            )
            assert grader.reward(answers, [problem.task_id] * _CALL) == [1] * _CALL
            return time.perf_counter() - started

        warm = median(map(call, range(_LONG_RUN // _CALL)))
        started = time.perf_counter()
        _by_eval(store, name, {problem.task_id: _variants(problem, range(salt, salt + _LONG_RUN))})
        in_eval = (time.perf_counter() - started) * _CALL / _LONG_RUN
        report.at_most(f"A warm call with {_CALL} answers / those in `eval`", warm / in_eval, 1.25)
        before = _resident_mib()
        for number in range(_MANY // _CALL):
            call(number)
        report.at_most(
            f"% more memory after {_MANY:,} answers", 100 * (_resident_mib() / before - 1), 2
        )
    report.at_most("Processes that are left", len(psutil.Process().children(recursive=True)), 0)


def main() -> None:
    report, (store, *names) = Report(), sys.argv[1:]
    for name in names:
        compare(report, store, name)
    measure_grader(report, store, names[-1])
    report.finish()


if __name__ == "__main__":
    main()
