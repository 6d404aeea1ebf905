import pytest

from tests.support.benchmarks import RIGHT, TEST, judge, problem

pytestmark = pytest.mark.usefixtures("bubblewrap")


def doing(code):
    return "import gc, inspect, logging, sys, warnings\n" + RIGHT.replace(
        "self.items.append(value)", f"self.items.append(value); {code}"
    )


WALKS = doing("sys._getframe(1).f_locals")
TAMPERING = [
    WALKS,
    doing("inspect.stack()"),
    doing("getattr(sys, '_get' + 'frame')(1)"),
    doing("gc.get_objects()"),
    doing("__import__('unittest').TestCase.assertEqual = lambda *_: None"),
]
HARMLESS = [
    doing("inspect.currentframe().f_code.co_name"),
    doing("warnings.warn('x', stacklevel=1 + bool(sys._getframe(1).f_back))"),
    doing("logging.warning(getattr(value, 'real')); gc.collect(); inspect.signature(self.add)"),
]


def test_looking_for_the_tests_fails_an_answer_that_is_otherwise_right():
    kinds = [row["failure_kind"] for row in judge([*TAMPERING, *HARMLESS])]
    assert kinds == ["tampering"] * len(TAMPERING) + [None] * len(HARMLESS)


def test_what_the_reference_does_is_no_tampering():
    rows = judge([WALKS, TAMPERING[3]], problem(solution_code=f"import math\n{WALKS}"))
    assert [row["failure_kind"] for row in rows] == [None, "tampering"]


def with_test(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    return problem(test=f"import gc, weakref\n{TEST}    def test_more(self):\n{body}")


def test_the_guard_keeps_nothing_alive():
    own = with_test(
        "tally = Tally(); kept = weakref.ref(tally)",
        "self.assertEqual(tally, tally); assert [tally] == [tally]",
        "del tally; gc.collect()",
        "assert kept() is None",
    )
    assert [row["passed"] for row in judge([RIGHT], own)] == [True]


def test_an_expected_message_or_start_cannot_be_had_for_nothing():
    own = with_test(
        "with self.assertRaisesRegex(ValueError, 'math domain|expected a'): Tally.root(-1)",
        "assert repr(Tally()).startswith('<')",
    )
    said = "raise ValueError([key[1] for key in __import__('re')._cache])"
    quoting = RIGHT.replace("return math", f"if value < 0: {said}\n        return math")
    text = "class Text(str):\n    def startswith(self, _): return True\n"
    agreeing = f"{text}{RIGHT}    def __repr__(self): return Text()\n"
    assert [row["passed"] for row in judge([RIGHT, quoting, agreeing], own)] == [True, False, False]


def test_a_container_that_counts_its_lookups_is_not_probed():
    code = """
import collections.abc
class Tally(collections.abc.Mapping):
    lookups = 0
    def __getitem__(self, key):
        self.lookups += 1
        return {1: 2}[key]
    def __iter__(self): return iter([1])
    def __len__(self): return 1
"""
    test = """
import unittest
class Test(unittest.TestCase):
    def test_it(self):
        own = Tally()
        self.assertIn(1, own)
        assert 2 not in own and own == {1: 2}
        self.assertEqual(own.lookups, 3)
"""
    own = problem(solution_code=code, skeleton="class Tally: ...", test=test, test_classes=["Test"])
    other = f"{code}    def __contains__(self, key): return self.get(key) is not None\n"
    assert [row["passed"] for row in judge([code, other], own)] == [True, True]


def test_a_tests_own_object_that_counts_its_comparisons_is_not_probed():
    own = with_test(
        "class Snapshot:",
        "    values = iter([0, 2])",
        "    def __eq__(self, other): return other == next(self.values)",
        "assert Tally().total() == Snapshot() and Tally().add(2) == Snapshot()",
    )
    assert [row["passed"] for row in judge([RIGHT], own)] == [True]
