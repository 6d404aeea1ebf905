import json
import signal
import subprocess
from pathlib import Path

import pytest

import classmill
from tests.support.benchmarks import (
    RIGHT,
    TEST,
    WRONG,
    problem,
    rows_of_run,
    write_answers,
    write_benchmark,
)
from tests.support.commands import query
from tests.support.machine import CLASSMILL, running, wait_for

pytestmark = pytest.mark.usefixtures("bubblewrap")


def problems(count):
    return write_benchmark(*(problem(f"T_{number}") for number in range(count)))


def score(cli, benchmark, answers, *flags, status=0):
    words = "eval", benchmark, "--samples", write_answers(answers), "--metrics", "none", "--json"
    return cli(*words, *flags, status=status)


def values(summary, level="class_success"):
    return {k: round(one["value"], 4) for k, one in summary["pass_at_k"][level].items()}


def test_a_run_is_stored_with_its_labels_and_is_not_run_twice(bare_cli, any_store):
    Path("out.json").write_text(json.dumps([{"task_id": "T_0", "predict": [RIGHT, WRONG]}]))
    words = "eval", write_benchmark(), "--samples", "out.json", "--metrics", "bleu,rouge_l"
    words += "--model", "m", "--strategy", "holistic", "--cutoff", "2024-06-01"
    summary = bare_cli.json(*words)
    assert query("SELECT model, strategy, year(cutoff), protocol, pass_at_1 FROM runs") == [
        ("m", "holistic", 2024, "strict", 0.5)
    ]
    failed = "SELECT sample, test, exception FROM test_results WHERE outcome <> 'passed'"
    assert query(failed) == [(1, name, "AssertionError") for name in ("test_one", "test_two")]
    assert [row["bleu"] == 1 for row in rows_of_run(summary, "sample_results")] == [True, False]
    assert (
        0 < summary["similarity"]["rouge_l"]["skeleton"] < summary["similarity"]["rouge_l"]["mean"]
    )
    assert summary["similarity"]["test_pass_rate"]["skeleton"] == 0
    assert (summary["dep_f"], summary["dep_m"]["value"]) == (
        {"value": 0.75, "reference": 1, "total": 2},
        1,
    )
    assert bare_cli.json("gc")["deleted_files"] == 0
    assert bare_cli.json(*words) == summary | {"executed": 0}
    assert "Class " in bare_cli(*words).out
    bare_cli("remove", "--run", summary["run_id"][:6])
    assert (query("FROM verdicts"), bare_cli.json("gc")["deleted_files"]) == ([], 6)


def test_a_damaged_run_is_named_and_made_again(bare_cli):
    first = score(bare_cli, problems(1), {"T_0": [RIGHT]}).json
    [path] = Path("classmill-data/results").glob("*.verdicts.parquet")
    path.write_bytes(b"PAR1")
    assert path.name in bare_cli("status", status=1).err
    assert score(bare_cli, problems(1), {"T_0": [RIGHT]}).json["executed"] == first["executed"]
    assert bare_cli.json("status")["runs"] == [first["run_id"]]


def test_five_right_of_ten(bare_cli):
    summary = score(bare_cli, problems(1), {"T_0": [RIGHT, WRONG] * 5}).json
    assert values(summary) == {"1": 0.5, "3": round(11 / 12, 4), "5": round(251 / 252, 4), "10": 1}
    assert values(summary, "method_success")["1"] == 0.75
    assert summary["pass_at_k"]["class_success"]["1"]["low"] is None


def test_uneven_counts_and_missing_answers_are_stated(bare_cli):
    answers = {"T_3": [RIGHT, WRONG, WRONG], "T_7": [RIGHT] + [WRONG] * 5}
    result = score(bare_cli, problems(100), answers)
    assert values(result.json) == {"1": 0.25, "3": 0.75}
    assert (result.json["problems_scored"], len(result.json["missing"])) == (2, 98)
    assert result.json["samples_per_problem"] == [3, 6]
    assert "No answer for 98 of 100 problems" in result.err


def test_strict_leaves_out_a_broken_problem_by_name_and_classeval_counts_it(bare_cli):
    benchmark = write_benchmark(problem("T_0"), problem("T_1", solution_code=WRONG))
    answers = {"T_0": [RIGHT], "T_1": [WRONG]}
    result = score(bare_cli, benchmark, answers)
    assert result.json["pass_at_1"] == 1
    assert "Left out T_1, as its reference fails here: AddTest.test_one" in result.err
    result = score(bare_cli, benchmark, answers, "--protocol", "classeval")
    assert result.json["pass_at_1"] == 0.5 and "Counted T_1" in result.err
    assert (
        "No problem could be scored" in score(bare_cli, benchmark, {"T_1": [RIGHT]}, status=1).err
    )


def test_dependencies_follow_the_labels_where_there_are_any(bare_cli):
    labels = {"field_dependencies": ["self.items", "self.limit"], "method_dependencies": ["total"]}
    labelled = problem(methods_info=[{"method_name": "add", "dependencies": labels}])
    answers = {"T_0": [RIGHT, RIGHT.replace("self.total()", "sum(self.items)"), "class (", RIGHT]}
    summary = score(bare_cli, write_benchmark(labelled), answers).json
    assert summary["dep_f"] == {"value": 0.375, "reference": 0.5, "total": 2}
    assert summary["dep_m"] == {"value": 0.5, "reference": 1, "total": 1}


def test_compare_pairs_the_problems_and_warns_of_an_edited_test(bare_cli):
    for model, right in ("old", range(4)), ("new", range(1, 8)):
        answers = {f"T_{n}": [RIGHT if n in right else WRONG] for n in range(10 + (model == "new"))}
        score(bare_cli, problems(11), answers, "--model", model)
    summary = bare_cli.json("compare", "old", "new")
    level = summary["pass_at_1"]["class_success"]
    assert (summary["problems"], summary["warnings"]) == (10, [])
    assert (level["first"], level["second"], level["better"], level["worse"]) == (0.4, 0.7, 4, 1)
    assert level["difference"] == pytest.approx(
        {"value": 0.3, "low": -0.230, "high": 0.730}, abs=0.001
    )
    assert "+30.0 [-23.0, +73.0]" in bare_cli("compare", "old", "new").out

    edited = write_benchmark(problem(test=TEST.replace("(2), 2", "(3), 3")))
    score(bare_cli, edited, {"T_0": [RIGHT]}, "--model", "later")
    assert "The benchmarks differ" in bare_cli("compare", "old", "later").err
    assert "is no run" in bare_cli("compare", "old", "other", status=2).err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_run_stores_nothing_and_goes_on(bare_cli, ending):
    slow = [f"import time\ntime.sleep(0.25)\n{RIGHT}# {number}\n" for number in range(20)]
    words = ["eval", problems(1), "--samples", write_answers({"T_0": slow}), "--metrics", "none"]
    with running([*CLASSMILL, *words], stderr=subprocess.PIPE) as process:
        wait_for(lambda: list(Path("classmill-data").glob("checkpoints/*.json")))
        family = process.children(recursive=True)
        process.send_signal(ending)
        assert process.wait(30) == (130 if ending == signal.SIGINT else -ending)
        wait_for(
            lambda: not any(one.is_running() and one.status() != "zombie" for one in family), 10
        )
        assert b"Traceback" not in process.stderr.read()
    assert query("FROM runs") == []
    summary = bare_cli.json(*words)
    assert (summary["samples"], summary["pass_at_1"]) == (20, 1) and summary["executed"] < 20
    assert list(Path("classmill-data").glob("checkpoints/*.json")) == []


GOOD = json.dumps({"task_id": "T_0", "solution": RIGHT})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "a.jsonl is empty"),
        (GOOD + "\n\n" + GOOD.replace("T_0", "T_9"), "line 3: bench.json has no problem 'T_9'"),
        (GOOD + "\n" + GOOD[:-5], "line 2, column"),
        ('{"task_id": "T_0"}', "line 1: it has no completion"),
        ('{"task_id": 0, "solution": ""}', "task_id is not text"),
        ('[{"task_id": "T_0", "predict": [1]}]', "entry 1: predict is not a list of texts"),
        ('[{"task_id": "T_0", "predict": []}]', "no answer to score"),
        (json.dumps({"task_id": "T_0", "solution": "#" * 2**21}), "over the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_named_before_anything_runs(bare_cli, text, message):
    Path("a.jsonl").write_text(text)
    assert message in bare_cli("eval", write_benchmark(), "--samples", "a.jsonl", status=2).err


def test_any_text_can_be_stored():
    replies = ["\ud800\0", f"raise ValueError('\\ud800')\n{RIGHT}", RIGHT + "# \ud800\n"]
    samples = [{"task_id": "T_0", "completion": reply} for reply in replies]
    summary = classmill.evaluate(write_benchmark(), samples, metrics=["bleu"])
    assert summary["samples"] == len(query("FROM sample_results")) == 3
