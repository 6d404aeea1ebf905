"""A test that forks while threads run may hang by chance, which must cost no answer its reward."""

from dataclasses import replace

import pytest
from msgspec import structs

import classmill
from classmill.problems.benchmarks import load_benchmark, save_benchmark
from tests.support.mined import mined_once
from tests.support.projects import gauge, problems, pyproject, suite_for
from tests.support.stores import open_store

pytestmark = pytest.mark.slow

RIGHT = gauge("Meter")
FORKING = """\
import multiprocessing, threading, time
import pytest
from meter import Meter

@pytest.fixture(scope="module")
def served():
    over = threading.Event()
    if {has_a_thread}:
        threading.Thread(target=over.wait).start()
    server = multiprocessing.get_context("fork").Process(target=int)
    server.start(), server.join(), over.set()

def test_first(served):
    assert Meter().meter_0(1) == 1

def test_second(served):
    assert Meter().meter_1(7) == 7
    assert not (hasattr(Meter, "is_unlucky") and time.time_ns() // 1000 % 5 == 0)
"""
FILES = {
    "pyproject.toml": pyproject("meter"),
    "meter/__init__.py": RIGHT,
    "tests/test_meter.py": suite_for("meter", "Meter"),
    "tests/test_calm.py": FORKING.format(has_a_thread=False).replace("is_unlucky", "is_absent"),
    "tests/test_racing.py": FORKING.format(has_a_thread=True),
}
task_id = mined_once(FILES, "Meter")


def test_mining_drops_the_whole_file_and_keeps_a_plain_fork(task_id):
    assert set(problems()["Meter"]["test_ids"]) == {
        "tests/test_meter.py::test_meter",
        "tests/test_calm.py::test_first",
        "tests/test_calm.py::test_second",
    }


def test_a_stored_problem_is_named_and_its_answers_are_tried_again(task_id, bare_cli):
    (problem,) = load_benchmark(store := open_store(), "b").problems
    tests = ["tests/test_meter.py::test_meter", "tests/test_racing.py::test_second"]
    older = replace(problem, home=structs.replace(problem.home, tests=tests))
    save_benchmark(store, "older", [older], False)
    (fault,) = bare_cli.json("bench", "check", "older", "--repeats", 1, status=1)["faults"]
    assert fault["kind"] == "flaky" and fault["cause"].startswith("tests/test_racing.py: it forks")

    unlucky = [f"{RIGHT}    is_unlucky = {number}\n" for number in range(25)]
    wrong = RIGHT.replace("        pass\n", "        if meter == 7: return 0\n")
    with classmill.Grader("older") as grader:
        assert grader.reward([*unlucky, wrong], [task_id] * 26) == [1] * 25 + [0]
