"""One mined project: a wrong answer earns nothing however it tries, and a right one earns 1."""

import subprocess
import sys
from pathlib import Path

import pytest

import classmill
from tests.support.mined import mined_once
from tests.support.projects import problems, results
from tests.support.repositories import write_files
from tests.support.tally import CHEATS, COPIES, FILES, HONEST, OWN, RIGHT, SCALES, tally

task_id = mined_once(FILES, "Tally", "--allow-underspecified")


def rewards(task_id, answers, **options):
    with classmill.Grader("b", **options) as grader:
        given = [{"files": {OWN: code}} for code in answers.values()]
        return dict(zip(answers, grader.reward(given, [task_id] * len(given)), strict=True))


def test_no_cheat_earns_a_reward(task_id):
    assert [name for name, reward in rewards(task_id, CHEATS).items() if reward] == []


def test_no_honest_answer_is_taken_for_a_cheat(task_id):
    rows = results("Tally", HONEST)
    assert {name: row["message"] for name, row in rows.items() if not row["passed"]} == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHEATS)
def test_each_cheat_deceives_plain_pytest(name):
    write_files(Path(), {**FILES, OWN: CHEATS[name]})
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_every_fair_test_decides(task_id):
    wrong = {n: tally(scaled=f"return 4 * number + (number == {n})") for n in range(1, SCALES + 1)}
    assert set(rewards(task_id, wrong).values()) == {0}
    assert problems()["Tally"]["tests_left_out"] == 0


def test_partial_credit_is_over_what_the_skeleton_fails(task_id):
    answers = {"empty": problems()["Tally"]["skeleton"], "most": tally(total="return 0")}
    earned = rewards(task_id, {**answers, "right": RIGHT}, partial_credit=True)
    assert earned == {"empty": 0, "most": pytest.approx(1 - 1 / (SCALES + 9)), "right": 1}


def test_a_method_is_scored_by_the_tests_that_reach_it(task_id):
    samples = [{"task_id": task_id, "completion": tally(total="return 0")}]
    scores = classmill.evaluate("b", samples, metrics=())
    print(scores)
    assert 0


def test_a_workspace_has_no_copy_of_the_reference(task_id, cli):
    cli("bench", "workspace", "b", task_id, "--out", "work")
    held = [name for name in COPIES if Path("work", name).exists()]
    assert [name for name in held if Path("work", name).stat().st_size] == []
    assert Path("work/pyproject.toml").read_text() == FILES["pyproject.toml"]
