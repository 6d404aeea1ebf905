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


@pytest.mark.parametrize("name", FILES)
def test_the_official_verdicts_are_reproduced(name):
    answers = [one for one in read(f"outputs/{name}") if one["task_id"] not in UNSTABLE]
    summary = classmill.evaluate(
        reference_file("classeval/ClassEval_data.json"),
        answers,
        protocol="classeval",
        python=tool("classeval"),
        metrics=(),
        workers=6,  # most of the time goes on answers that sleep
    )
    official = {
        (task_id, number, test_class): verdict
        for task_id, samples in read(f"verdicts/{name}").items()
        for number, verdicts in enumerate(samples)
        for test_class, verdict in verdicts.items()
        if task_id not in UNSTABLE
    }
    rows = rows_of_run(summary, "verdicts")
    ours = {(row["task_id"], row["sample"], row["test_class"]): row["verdict"] for row in rows}
    assert ours.keys() == official.keys()
    differing = {key: (ours[key], official[key]) for key in ours if ours[key] != official[key]}
    assert len(differing) <= 0.005 * len(official), differing
    if name == FILES[0]:
        failing = [{k[0] for k, v in one.items() if v != "success"} for one in (ours, official)]
        assert failing[0] == failing[1]


def test_check_finds_the_defective_problems(bare_cli):
    def faulty(problems, repeats):
        flags = "--python", tool("classeval"), "--repeats", repeats, "--workers", 2
        summary = bare_cli.json("bench", "check", write_benchmark(*problems), *flags, status=1)
        return {int(one["task_id"].partition("_")[2]): one["kind"] for one in summary["faults"]}

    problems = read("ClassEval_data")
    assert faulty([problems[58], problems[59]], 30) == {58: "flaky"}
    others = [one for number, one in enumerate(problems) if number not in (52, 58)]
    assert sorted(faulty(others, 1)) == [17, 31, 48, 51, 69, 97]
