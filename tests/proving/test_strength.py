import ast
import random
import runpy
from contextlib import closing
from pathlib import Path

import coverage
import pytest

from classmill.core.settings import load_settings
from classmill.environments.environment import Environments
from classmill.harness.base import Reach
from classmill.harness.inside.probing import Loader
from classmill.problems.code import split_at_class
from classmill.problems.problem import InModule, Problem
from classmill.proving.mutants import mutants_of
from classmill.proving.proof import Prover
from classmill.proving.strength import strength_of
from classmill.rewriting.marks import MarkedCode
from classmill.sandbox.pool import Sandboxes, SandboxPool
from tests.support.classes import random_class
from tests.support.stores import open_store


@pytest.mark.parametrize("seed", range(25))
def test_marks_change_nothing_and_give_coverage_pys_figures(seed):
    Path("a.py").write_text(code := random_class(seed))
    marked, inputs = (
        MarkedCode(split_at_class(code, "A")[1]),
        random.Random(seed).sample(range(-3, 7), 2),
    )
    measuring = coverage.Coverage(
        branch=True, include=["./a.py"], data_file=None, config_file=False
    )
    with measuring.collect():
        expected = list(map(runpy.run_path("a.py")["A"]().f, inputs))
    loader = Loader("LIMIT = 1", "", "loaded_for_a_test")
    assert list(map(loader.load(loader.compiled(marked.marked_code))["A"]().f, inputs)) == expected
    _, statements, _, missing, _ = measuring.analysis2("a.py")
    exits, taken = map(sum, zip(*measuring.branch_stats("a.py").values(), (0, 0), strict=True))
    lines = 1 - len(missing) / (len(statements) - 1)
    assert marked.coverage(loader.marks) == pytest.approx((lines, taken / exits if exits else 1))


@pytest.mark.parametrize("seed", range(10))
def test_each_mutant_is_python_and_differs(seed):
    marked = MarkedCode(split_at_class(random_class(seed), "A")[1])
    edits = [mutant.edit for mutant in mutants_of(marked)]
    codes = [marked.code[:start] + text + marked.code[end:] for start, end, text in edits]
    dumps = [ast.dump(ast.parse(code)) for code in codes]
    assert len(dumps) > 5 and ast.dump(ast.parse(marked.code)) not in dumps


CODE = """\
class A:
    calls = []

    def count(self, n):
        self.calls.append(n)
        while n > 0:
            n -= 1
        if n < -100:
            raise ValueError("too low")
        return n
"""
TEST = """\
import unittest
class T(unittest.TestCase):
    def test_weak(self):
        self.assertEqual(A.calls, [])
        A().count(0)
    def test_weak_again(self):
        self.test_weak()
    def test_strong(self):
        self.assertEqual(A().count(2), 0)
"""


@pytest.fixture
def prover_of(bubblewrap):
    with closing(SandboxPool(1)) as pool:
        environments = Environments(open_store(), load_settings())
        yield lambda code: Prover(
            Problem("T", "A", "", code, InModule(TEST, ["T"])),
            environments,
            Sandboxes(pool),
            5,
            True,
        )


def test_a_mutant_counts_only_if_a_test_fails_on_it_alone(prover_of):
    prover = prover_of(CODE)

    def caught(*tests):
        reaches = prover.reaches([f"T.test_{name}" for name in tests], 2)
        killers = prover.killers(reaches)
        strength = strength_of(prover.marked, reaches.values(), killers)
        return {mutant.edit.text for mutant, killer in killers.items() if killer}, strength

    # The second fails after the first, whatever the mutant.
    assert "return None" not in caught("weak", "weak_again")[0]
    texts, strength = caught("strong")
    assert {"return None", "n += 1", "(n >= 0)"} <= texts and "(n <= -100)" not in texts
    assert (strength.branch_coverage, strength.line_coverage) == (3 / 4, 8 / 9)


def test_a_slow_start_catches_no_mutant(prover_of):
    slow = "import sys\nif not hasattr(sys, 'is_warm'):\n    sys.is_warm = sum(range(3 * 10**7))\n"
    reaches = {"T.test_weak": Reach(True, frozenset(range(99)), 0.001)}
    killers = prover_of(slow + CODE).killers(reaches)
    caught = {mutant.edit.text for mutant, killer in killers.items() if killer}
    assert caught == {"(not (n < -100))", "(not (n > 0))", "(100)"}


def test_tests_that_are_yet_to_be_chosen_are_run_on_the_reference_alone(prover_of, monkeypatch):
    prover, codes = prover_of(CODE), []
    run = prover.harness.run
    monkeypatch.setattr(prover.harness, "run", lambda *own: codes.append(own[0]) or run(*own))
    failures = prover.failures_before_choosing([0, 1])
    assert [job.files for job in codes] == [{"solution.py": CODE.encode()}] * 2
    assert failures and failures == prover.failures([0, 1])
