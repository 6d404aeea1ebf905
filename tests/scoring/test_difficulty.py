"""Pass rates, suspect problems, and choosing by them."""

import json
import random
import re
from pathlib import Path

import pytest
from scipy.stats import spearmanr

import classmill
from tests.support.benchmarks import fenced, problem, write_benchmark
from tests.support.commands import column, query

pytestmark = pytest.mark.usefixtures("bubblewrap")
STEPS = range(8)
TEST = "import unittest\nclass T(unittest.TestCase):\n" + "".join(
    f"    def test_{n}(self):\n        self.assertEqual(Steps().of({n}), {n})\n" for n in STEPS
)


def answer(*failing):
    return f"class Steps:\n    def of(self, n):\n        return -1 if n in {[*failing]} else n\n"


def steps(task_id):
    skeleton = f'class Steps:\n    def of(self, n):\n        """{task_id}."""\n'
    own = {"skeleton": skeleton, "solution_code": answer(), "import_statement": []}
    return problem(task_id, class_name="Steps", test=TEST, test_classes=["T"], **own)


def score(model, answers, benchmark="bench"):
    samples = [{"task_id": key, "completion": one} for key, own in answers.items() for one in own]
    return classmill.evaluate(benchmark, samples, model=model, metrics=())


@pytest.fixture
def scored(bare_cli):
    names = "easy", "middling", "hard", "unfair", "unasked"
    bare_cli("bench", "import", write_benchmark(*map(steps, names)))
    strong = {
        "easy": [answer()] * 2,
        "middling": [answer(), answer(1)],
        "hard": [answer(0), answer(1, 2)],
    }
    weak = {
        "easy": [answer(), answer(3)],
        "middling": [answer(2)] * 2,
        "hard": [answer(*STEPS)] * 2,
    }
    return [
        score("strong", strong | {"unfair": [answer(5), answer(5, 6)]}),
        score("weak", weak | {"unfair": [answer(*STEPS), answer(4, 5)]}),
    ]


def ids_of(name):
    return column(f"SELECT task_id FROM problems WHERE benchmark = '{name}'")


@pytest.mark.slow
def test_calibration_finds_the_true_order_and_only_the_planted_unfair_problems(cli, endpoint):
    hardness = {f"P{n}": n / 9 for n in range(10)} | {"hard1": 9, "hard2": 9}
    unfair, chance = {"unfair1": 2, "unfair2": 7}, random.Random(0)
    cli("bench", "import", write_benchmark(*map(steps, [*hardness, *unfair])))

    def reply(prompt, body):
        name = re.search(r'"""(\w+)\."""', prompt)[1]
        is_right = chance.random() < float(body["model"]) + 0.5 - hardness.get(name, 0)
        slips = [] if is_right else chance.sample(STEPS, chance.choice([1, 2, 6]))
        return fenced(answer(*slips, *([unfair[name]] if name in unfair else ())))

    endpoint.reply = reply
    models = [word for skill in ("0.2", "0.5", "0.8") for word in ("--model", skill)]
    words = "bench", "calibrate", "bench", *models, "--samples", 6, "--concurrency", 1
    rows = {row["task_id"]: row for row in cli.json(*words)["problem_stats"]}
    measured = [rows[name]["pass_rate"] for name in hardness]
    assert spearmanr(measured, list(hardness.values())).statistic < -0.9
    assert {name: row["suspect_tests"] for name, row in rows.items() if row["is_suspect"]} == {
        "unfair1": ["T.test_2"],
        "unfair2": ["T.test_7"],
    }
    assert len(endpoint.answered) == 14 * 18 and "suspect: T.test_2" in cli(*words).out
    assert len(endpoint.answered) == 14 * 18  # the second time cost nothing


def test_a_selection_by_pass_rate_carries_its_runs_and_marks_their_bias(
    bare_cli, scored, monkeypatch
):
    assert query("SELECT task_id, pass_rate, is_suspect FROM problem_stats ORDER BY 1") == [
        ("easy", 0.75, False),
        ("hard", 0, False),
        ("middling", 0.25, False),
        ("unasked", None, False),
        ("unfair", 0, True),
    ]
    with monkeypatch.context() as patch:
        patch.delattr("classmill.scoring.trials.Trial.grade")  # nothing may be run again
        assert (
            "suspect: unfair"
            in bare_cli("bench", "select", "low", "bench", "--pass-rate", ":25%").err
        )
        bare_cli(
            "bench", "select", "all-low", "bench", "--pass-rate", "0:0.25", "--include-suspect"
        )
        bare_cli("bench", "select", "own", "bench", "--pass-rate", "0.4:0.6", "--model", "weak")
    assert [*map(ids_of, ("low", "all-low", "own"))] == [
        ["hard", "middling"],
        ["hard", "middling", "unfair"],
        ["easy"],
    ]
    runs = "SELECT label, is_biased FROM runs WHERE benchmark = '{}' ORDER BY 1".format
    assert query(runs("own")) == [("strong", False), ("weak (biased)", True)]
    assert "weak (biased)" in bare_cli("leaderboard").out
    assert query("SELECT answers FROM problem_stats WHERE task_id = 'easy'") == [(4,)] * 2

    bare_cli(
        "bench", "export", "own", "--as", "bundle", "--out", "bundle", "--allow-license", "NONE"
    )
    monkeypatch.setenv("CLASSMILL_STORE", "elsewhere")
    bare_cli("bench", "import", "bundle")
    assert score("weak", {"easy": [answer()]}, "own")["label"] == "weak (biased)"
    with classmill.Grader("own") as grader:
        assert grader.reward([answer()], ["easy"]) == [1]


def test_lists_merging_retiring_and_bad_input(bare_cli, scored):
    lists = {
        "plain.txt": "easy\nhard\n",
        "sheet.csv": "\ufeffMy choice\r\n\r\nnote;Task ID\r\nx;EASY\r\n;\r\ny; hard \r\n",
        "ids.json": '["easy", "hard", "easy"]',
    }
    for name, text in lists.items():
        Path(name).write_text(text)
        bare_cli("bench", "select", "listed", "bench", "--tasks", name, "--replace")
        assert ids_of("listed") == ["easy", "hard"]
    assert query("SELECT count(*) FROM runs WHERE is_biased") == [(0,)]
    assert (
        "still counts in listed" in bare_cli("bench", "retire", "bench", "hard", "--why", "x").err
    )
    bare_cli("bench", "import", write_benchmark(steps("more"), name="more.json"))
    bare_cli("bench", "import", write_benchmark(problem("easy"), name="rival.json"))
    bare_cli("bench", "select", "merged", "bench@1", "more")
    assert ids_of("merged") == ["easy", "middling", "more", "unasked", "unfair"]

    Path("typo.txt").write_text("easy\nesay\n")
    before = Path("classmill-data/manifest.json").read_bytes()
    refused = {
        "line 2: 'esay' is no problem": ("bench", "--tasks", "typo.txt"),
        "hard is retired": ("bench", "--tasks", "plain.txt"),
        "no pass rates": ("more", "--pass-rate", "0:1"),
        "different problems with the id easy": ("bench", "rival"),
        "is not LOW:HIGH": ("bench", "--pass-rate", "25:75"),
        "No problem is left": ("bench", "--pass-rate", "0.9:"),
        "strong, weak": ("bench", "--pass-rate", "0:1", "--model", "other"),
    }
    for cause, words in refused.items():
        assert cause in bare_cli("bench", "select", "new", *words, status=2).err
    assert "no problem 'x'" in bare_cli("bench", "retire", "bench", "x", "--why", "x", status=2).err
    assert Path("classmill-data/manifest.json").read_bytes() == before

    compared = bare_cli.json("compare", *(run["run_id"] for run in scored))
    assert compared["won"] == {"first": ["easy", "middling"], "second": []}
    assert not compared["is_large_enough"] and compared["problems_needed"] > 4


def test_rollouts_count_once_and_a_reward_that_stopped_early_is_no_evidence(bare_cli):
    bare_cli("bench", "import", write_benchmark(*map(steps, "abc")))
    with classmill.Grader("bench", log="policy.jsonl") as grader:
        grader.reward([answer(), answer(1), answer(7), answer(7) + "\n#"], ["a", "a", "b", "b"])
        with Path("policy.jsonl").open("a") as file:
            file.write('{"rollout_id": "cut off')
        grader.grade(["c", "c"], [answer(7), answer(6, 7)])
    words = "bench", "calibrate", "bench", "--rollouts", "policy.jsonl"
    assert bare_cli.json(*words)["rollouts"] == {"added": 6, "cut off": 1}
    again = bare_cli.json(*words)
    assert (again["rollouts"]["added"], again["models"]) == (0, ["policy"])
    assert query(
        "SELECT task_id, answers, pass_rate, suspect_tests FROM problem_stats ORDER BY 1"
    ) == [
        ("a", 2, 0.5, None),
        ("b", 2, 0, None),
        ("c", 2, 0, ["T.test_7"]),
    ]
    Path("other.jsonl").write_text(json.dumps({"task_id": "a", "completion": ""}))
    assert "line 1" in bare_cli(*words[:-1], "other.jsonl", status=2).err
    Path("other.jsonl").write_text(Path("policy.jsonl").read_text().replace("\n", ",\n"))
    assert "line 1" in bare_cli(*words[:-1], "other.jsonl", status=2).err
