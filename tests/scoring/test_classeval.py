"""Against the official harness's verdicts on published answers."""

import json

import pytest

import classmill
from tests.support.benchmarks import rows_of_run, write_benchmark
from tests.support.machine import reference_file, tool

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]

# These depend on chance, on the machine's speed, on NLTK's data or on a file that an answer left.
UNSTABLE = {f"ClassEval_{number}" for number in (22, 35, 52, 58, 84)}
FILES = ["GPT-4-Turbo_class_H_greedy", "GPT-4-Turbo_method_C_greedy", "GPT-4-Turbo_method_I_greedy"]
FILES += ["GPT-3.5-Turbo_class_H_t0.2"]


def read(path):
    return json.loads(reference_file(f"classeval/{path}.json").read_text())


def official_verdicts(name):
    return {
        (task_id, number, test_class): verdict
        for task_id, samples in read(f"verdicts/{name}").items()
        for number, verdicts in enumerate(samples)
        for test_class, verdict in verdicts.items()
        if task_id not in UNSTABLE
    }


def test_no_verdict_is_missing_from_the_data():
    assert sum(len(official_verdicts(name)) for name in FILES) == 3_824


@pytest.mark.parametrize("name", FILES)
def test_every_official_verdict_is_reproduced(name):
    answers = [one for one in read(f"outputs/{name}") if one["task_id"] not in UNSTABLE]
    summary = classmill.evaluate(
        reference_file("classeval/ClassEval_data.json"),
        answers,
        protocol="classeval",
        python=tool("classeval"),
        metrics=(),
        workers=6,  # most of the time goes on answers that sleep
    )
    rows = rows_of_run(summary, "verdicts")
    ours = {(row["task_id"], row["sample"], row["test_class"]): row["verdict"] for row in rows}
    assert ours == official_verdicts(name)


def test_check_finds_the_defective_problems(bare_cli):
    def faulty(problems, repeats):
        flags = "--python", tool("classeval"), "--repeats", repeats, "--workers", 2
        summary = bare_cli.json("bench", "check", write_benchmark(*problems), *flags, status=1)
        return {int(one["task_id"].partition("_")[2]): one["kind"] for one in summary["faults"]}

    problems = read("ClassEval_data")
    assert faulty([problems[58], problems[59]], 30) == {58: "flaky"}
    others = [one for number, one in enumerate(problems) if number not in (52, 58)]
    assert sorted(faulty(others, 1)) == [17, 31, 48, 51, 69, 97]
