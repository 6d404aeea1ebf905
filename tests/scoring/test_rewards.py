"""One mined project: a wrong answer earns nothing however it tries, and a right one earns 1."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs

import classmill
from classmill.core.settings import load_settings
from classmill.environments.environment import Environments
from classmill.harness.base import Reach
from classmill.problems.benchmarks import load_benchmark, save_benchmark
from classmill.proving.demands import demanded
from classmill.proving.proof import Prover
from classmill.sandbox.inside.messages import Ended
from classmill.sandbox.pool import Sandboxes, SandboxPool
from tests.support.commands import run_process
from tests.support.machine import CLASSMILL
from tests.support.mined import mined_once
from tests.support.projects import problems, results
from tests.support.repositories import write_files
from tests.support.stores import open_store
from tests.support.tally import CHEATS, COPIES, FILES, HONEST, METHODS, OWN, RIGHT, SCALES, tally

pytestmark = pytest.mark.slow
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
    scores = classmill.evaluate("b", samples, metrics=())["pass_at_k"]
    # The failing test also reaches `add`.
    assert scores["method_success"]["1"]["value"] == pytest.approx(1 - 2 / len(METHODS))
    assert scores["method_partial_success"]["1"]["value"] == pytest.approx(1 - 1 / len(METHODS))


def test_a_workspace_has_no_copy_of_the_reference_and_no_expected_data(task_id, bare_cli):
    bare_cli("bench", "workspace", "b", task_id, "--out", "work")
    held = [name for name in COPIES if Path("work", name).exists()]
    assert [name for name in held if Path("work", name).stat().st_size] == []
    assert not Path("work/tests/data/bars.txt").exists()
    assert Path("work/pyproject.toml").read_text() == FILES["pyproject.toml"]


@pytest.mark.parametrize("form", ["harbor", "bundle"])
def test_every_export_is_screened(task_id, bare_cli, form):
    refusal = bare_cli("bench", "export", "b", "--as", form, "--out", "out", status=1).err
    assert "its licence is NONE" in refusal and not Path("out").exists()


def test_an_older_problem_with_few_of_its_tests_is_named(task_id, bare_cli):
    (problem,) = load_benchmark(store := open_store(), "b").problems
    few = structs.replace(problem.home, tests=problem.home.tests[:20], tests_left_out=None)
    save_benchmark(store, "older", [replace(problem, home=few)], False)
    (warning,) = bare_cli.json("bench", "check", "older", "--repeats", 1)["warnings"]
    assert warning["kind"] == "tests_left_out" and f"{SCALES - 11} more" in warning["cause"]
    assert bare_cli.json("bench", "check", "b", "--repeats", 1)["warnings"] == []


def test_a_constant_whose_change_could_not_be_tried_counts_as_demanded(task_id, monkeypatch):
    (problem,) = load_benchmark(store := open_store(), "b").problems
    with closing(SandboxPool(1)) as pool:
        prover = Prover(problem, Environments(store, load_settings()), Sandboxes(pool), 5)
        reaches = {"a test": Reach(True, frozenset(range(prover.marked.end)), 0.1)}
        monkeypatch.setattr(prover.sandboxes, "run", lambda *_: Ended("crash", [], [0.0]))
        labels = {one.label for one in demanded(prover, reaches, prover.asked, "")}
        assert labels == {"'#'", "'|'", "ValueError"}


@pytest.fixture
def own_cache(task_id, monkeypatch):
    monkeypatch.setenv("CLASSMILL_CACHE", str(Path("cache").absolute()))
    return Path("cache")


def test_an_outage_is_no_result(task_id, own_cache, project_index):
    samples = [{"task_id": task_id, "completion": f"# after an outage\n{RIGHT}"}]
    with classmill.Grader("b") as grader:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(project_index, "answer", lambda _: (503, {}, b""))
            with pytest.raises(classmill.ClassmillError, match="503"):
                classmill.evaluate("b", samples, metrics=())
            with pytest.raises(classmill.ClassmillError, match="503"):
                grader.reward([RIGHT], [task_id])
        assert grader.reward([RIGHT], [task_id]) == [1]
    assert classmill.evaluate("b", samples, metrics=())["pass_at_1"] == 1


def test_a_damaged_cache_is_mended(task_id, own_cache, project_index, bare_cli):
    def delete(pattern):
        (found,) = own_cache.glob(f"projects/*/*/{pattern}")
        shutil.rmtree(found) if found.is_dir() else found.unlink()

    with classmill.Grader("b") as grader:
        assert grader.reward([RIGHT], [task_id]) == [1]
        delete("tree/tests/data/bars.txt")
        assert grader.reward([f"# again\n{RIGHT}"], [task_id]) == [1]
        shutil.rmtree(own_cache)
        assert grader.reward([RIGHT, tally(total="return 0")], [task_id] * 2) == [1, 0]
    delete("environment/lib/*/site-packages/pluggy")
    assert bare_cli.json("bench", "check", "b", "--repeats", 1, "--quick")["faults"] == []


def test_a_full_disk_is_named(task_id, project_index):
    Path("small").mkdir()
    small = "bwrap", "--dev-bind", "/", "/", "--size", 2**21, "--tmpfs", Path("small").absolute()
    variables = {**os.environ, "CLASSMILL_CACHE": "small"}
    done = run_process(
        "bench", "env", "b", command=(*map(str, small), *CLASSMILL), env=variables, status=3
    )
    assert "is full" in done.err
