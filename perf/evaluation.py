"""`eval` beside a fresh interpreter for each test class, and TSED beside apted.

It needs CLASSMILL_REFERENCE_DATA, and ClassEval's environment from `make tools`.
"""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path
from typing import Any

from apted import APTED
from apted.helpers import Tree

import classmill
from classmill.answers.replies.published import classeval_code
from classmill.problems.formats.files import read_benchmark
from classmill.similarity import distance, trees
from perf.measuring import CLASSMILL, Cost, Report, measure
from perf.real_code import WORK, fresh_folder

_PYTHON = Path(__file__).parents[1] / ".tools/classeval/bin/python"
_TSED_PAIRS = 20

Answers = list[tuple[str, str]]


def _evaluate(benchmark: Path, answers: Answers, workers: int, protocol: str = "classeval") -> Cost:
    folder = fresh_folder("evaluation")
    lines = (json.dumps({"task_id": task_id, "completion": reply}) for task_id, reply in answers)
    (folder / "answers.jsonl").write_text("\n".join(lines))
    # One worker gets one core, so that our own process cannot help it from another.
    cores = sorted(os.sched_getaffinity(0))[:workers]
    return measure(
        *("taskset", "--cpu-list", ",".join(map(str, cores)), CLASSMILL, "eval", benchmark),
        *("--samples", folder / "answers.jsonl", "--store", folder / "store", "--json"),
        *("--protocol", protocol, "--python", _PYTHON, "--workers", workers),
    )


def _that_finish(benchmark: Path, answers: Answers) -> Answers:
    _evaluate(benchmark, answers, 2)
    store = WORK / "evaluation/store"
    query = "SELECT task_id, sample FROM verdicts WHERE ending = 'timeout'"
    slow, counts, kept = set(classmill.connect(store).sql(query).fetchall()), {}, []
    for task_id, reply in answers:
        counts[task_id] = counts.get(task_id, -1) + 1
        if (task_id, counts[task_id]) not in slow:
            kept.append((task_id, reply))
    return kept


def _with_fresh_interpreters(benchmark: Path, answers: Answers) -> float:
    """One sandbox holds them all, as some answers would reach for the network."""
    problems = {one.task_id: one for one in read_benchmark(benchmark)}
    folder, lines = fresh_folder("fresh").resolve(), []
    for number, (task_id, reply) in enumerate(answers):
        problem = problems[task_id]
        parts = [
            *problem.module.import_statement,
            classeval_code(reply, False),
            problem.module.test,
        ]
        (folder / f"a{number}.py").write_text("\n".join(parts))
        for name in problem.module.test_classes:
            lines.append(shlex.join([str(_PYTHON), "-B", "-m", "unittest", f"a{number}.{name}"]))
    (folder / "all.sh").write_text("\n".join([*lines, "true\n"]))
    command = [
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--bind",
        folder,
        folder,
    ]
    command += ["--setenv", "TMPDIR", folder, "--chdir", folder, "sh", "all.sh"]
    started = time.perf_counter()
    subprocess.run(command, input=b"", capture_output=True, check=True)
    return time.perf_counter() - started


def _as_apted(tree: distance.Tree) -> Tree:
    nodes = [Tree(label) for label in tree.labels]
    for number, size in enumerate(tree.sizes):
        child = number + 1
        while child < number + size:
            nodes[number].children.append(nodes[child])
            child += tree.sizes[child]
    return nodes[0]


def _tsed_speedup(pairs: list[dict[str, Any]]) -> float:
    trees.tsed("a", "b")  # loads the compiled kernel
    ours = theirs = 0.0
    for pair in pairs:
        started = time.process_time()
        trees.tsed(pair["reference"], pair["candidate"])
        ours += time.process_time() - started
        both = [_as_apted(trees.paper_tree(pair[side])) for side in ("reference", "candidate")]
        started = time.process_time()
        APTED(*both).compute_edit_distance()
        theirs += time.process_time() - started
    print(f"TSED of {len(pairs)} pairs: {ours:.2f} s with parsing; apted {theirs:.1f} s without")
    return theirs / ours


def main() -> None:
    data, report = Path(os.environ["CLASSMILL_REFERENCE_DATA"]), Report()
    pairs = (data / "openclassgen/similarity.jsonl").read_text().split("\n")[:_TSED_PAIRS]
    report.at_least("apted / TSED", _tsed_speedup(list(map(json.loads, pairs))), 100)

    benchmark = data / "classeval/ClassEval_data.json"
    outputs = json.loads((data / "classeval/outputs/GPT-3.5-Turbo_class_H_t0.2.json").read_text())
    answers = _that_finish(benchmark, [(o["task_id"], r) for o in outputs for r in o["predict"]])
    fresh = _with_fresh_interpreters(benchmark, answers)
    print(f"{len(answers)} answers, {len(set(answers))} distinct: fresh interpreters {fresh:.0f} s")
    for protocol in ("strict", "classeval"):
        one, two = (_evaluate(benchmark, answers, workers, protocol) for workers in (1, 2))
        print(f"{protocol}: one worker {one.wall:.1f} s, two {two.wall:.1f} s")
        report.at_least(f"Fresh interpreters / one worker, {protocol}", fresh / one.wall, 6)
        report.at_least(f"Fresh interpreters / two workers, {protocol}", fresh / two.wall, 10)

    def distinct(copies: int) -> Answers:
        numbered = enumerate(answers * copies)
        return [(t, r.replace("    def ", f"    # {n}\n    def ", 1)) for n, (t, r) in numbered]

    few, many = (_evaluate(benchmark, distinct(copies), 2) for copies in (1, 10))
    print(f"Distinct answers: {few.wall:.1f} s, and ten times as many {many.wall:.1f} s")
    report.at_most("Ten times the answers", many.wall / few.wall, 11)
    report.finish()


if __name__ == "__main__":
    main()
