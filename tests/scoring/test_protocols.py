"""The published harnesses' quirks are kept under their names, and `strict` has none of them."""

import pytest

from classmill.answers.replies.published import classeval_code, classeval_pro_code
from tests.support.benchmarks import (
    RIGHT,
    TEST,
    WRONG,
    fenced,
    judge,
    passes,
    pro_problem,
    problem,
    write_answers,
    write_benchmark,
)

pytestmark = pytest.mark.usefixtures("bubblewrap")

WHOLE = "import math\n" + RIGHT
USAGE = fenced("Tally()\n")
# Whether each passes under classeval, classeval-pro and strict.
QUIRKS = {
    "plain": (fenced(WHOLE), "YYY"),
    "no import": (fenced(RIGHT), "YnY"),
    "future": (fenced("from __future__ import annotations\n" + WHOLE), "nYY"),
    "usage first": (USAGE + fenced(WHOLE), "nYY"),
    "a longer draft": (fenced(WRONG + "# draft\n" * 9) + fenced(WHOLE), "nnY"),
    "fence tagged py": (fenced(WHOLE, "py"), "nnY"),
    "unclosed fence": ("```python\n" + WHOLE, "nnY"),
    "unfenced, after prose": ("Here:\n" + WHOLE, "YnY"),
    "unfenced constant": ("ZERO = 0\n" + WHOLE.replace("sum(", "ZERO + sum("), "nYY"),
    "wrapped signature": (fenced(WHOLE.replace("add(self,", "add(\n        self,")), "nnY"),
    "static without decorator": (fenced(WHOLE.replace("    @staticmethod\n", "")), "YYY"),
    "skip": (fenced(WHOLE.replace("return sum(self.items)", "raise unittest.SkipTest")), "YYn"),
}


@pytest.mark.parametrize(
    ("number", "protocol"), [(0, "classeval"), (1, "classeval-pro"), (2, "strict")]
)
def test_quirks(number, protocol):
    rows = passes([reply for reply, _ in QUIRKS.values()], protocol=protocol)
    expected = {name: marks[number] == "Y" for name, (_, marks) in QUIRKS.items()}
    assert dict(zip(QUIRKS, rows, strict=True)) == expected


def test_the_order_of_extraction_rules():
    reply = "[PYTHON]a[/PYTHON] ```ruby b``` ```python c ``` ```python longer ```"
    assert (classeval_code(reply, False), classeval_pro_code(reply, False)) == (" c ", "longer")
    reply = "[PYTHON]a[/PYTHON] ```b``` ```scss c```"
    assert (classeval_code(reply, False), classeval_pro_code(reply, False)) == (" c", "scss c")
    for code_of in (classeval_code, classeval_pro_code):
        assert code_of("```x``` [/INST] [PYTHON]a[/PYTHON] [/INST] ```y```", False) == "a"
        assert code_of("a<|/ file |>```b```", True) == "a"


@pytest.mark.parametrize(
    ("protocol", "by_path", "by_model"), [("classeval", 1, 0), ("classeval-pro", 0, 1)]
)
def test_how_incoder_is_recognised(bare_cli, protocol, by_path, by_model):
    for name, model, expected in ("incoder.jsonl", "m", by_path), ("a.jsonl", "incoder", by_model):
        answers = write_answers({"T_0": [WHOLE + "<|/ file |>"]}, name)
        words = "--samples", answers, "--protocol", protocol, "--model", model, "--metrics", "none"
        assert bare_cli.json("eval", write_benchmark(), *words)["pass_at_1"] == expected


def test_only_classeval_pro_loads_the_answer_again_for_each_test_class():
    test = TEST.replace("Tally().add(2), 2)", "Tally().add(2), 2); Tally.was_used = True")
    test += "        self.assertFalse(hasattr(Tally, 'was_used'))\n"
    assert passes([WHOLE], pro_problem(test=test), protocol="classeval-pro") == [True]
    assert passes([WHOLE], problem(test=test), protocol="classeval") == [False]


def test_classeval_pro_gives_its_own_figures_for_uneven_counts_beside_the_right_ones(bare_cli):
    benchmark = write_benchmark(pro_problem("T_0"), pro_problem("T_1"))
    answers = write_answers({"T_0": [WHOLE, WRONG, WRONG, WRONG], "T_1": [WRONG]})
    summary = bare_cli.json("eval", benchmark, "--samples", answers, "--protocol", "classeval-pro")
    assert summary["pass_at_1"] == 0.125
    assert summary["harness"]["pass_at_k"]["class_success"] == {"1": 0.5}
    assert summary["harness"]["avg_pass_1"] == 0.2


def test_the_four_verdicts():
    half = RIGHT.replace("sum(self.items)", "2")
    raising = RIGHT.replace("sum(self.items)", "1 / 0")
    for protocol in ("classeval", "strict"):
        rows = judge([RIGHT, half, WRONG, raising], protocol=protocol)
        assert [row["verdicts"][0] for row in rows] == [
            "success",
            "partial_success",
            "fail",
            "error",
        ]
        assert [row["partly_passed"] for row in rows] == [True, True, False, False]
        assert [round(row["test_pass_rate"], 2) for row in rows] == [1, 0.67, 0.33, 0.33]


def test_strict_does_not_expect_empty_test_classes_or_what_the_reference_skips():
    test = TEST + (
        "    @unittest.skip('later')\n    def test_skipped(self): self.fail()\n"
        "    def test_skips(self): self.skipTest('no')\n"
        "    @unittest.expectedFailure\n    def test_known(self): self.fail()\n"
        "class Empty(unittest.TestCase): pass\n"
    )
    awkward = problem(test=test, test_classes=["AddTest", " RootTest", "Empty"])
    [row] = judge([RIGHT], awkward)
    assert (row["passed"], row["verdicts"]) == (True, ["success", "success"])
    assert judge([RIGHT], awkward, protocol="classeval")[0]["verdicts"] == [
        "success",
        "error",
        "error",
    ]


def test_a_subtest_or_a_fixture_that_fails_is_no_pass():
    test = TEST + (
        "class More(unittest.TestCase):\n"
        "    @classmethod\n    def setUpClass(cls): Tally().items.clear()\n"
        "    def test_each(self):\n        for n in (7, 8):\n"
        "            with self.subTest(n): self.assertEqual(Tally().add(n), n)\n"
    )
    replies = [RIGHT, RIGHT.replace("sum(self.items)", "8"), RIGHT.replace("items", "kept")]
    rows = judge(replies, problem(test=test, test_classes=["More"]))
    assert [row["verdicts"] for row in rows] == [["success"], ["fail"], ["error"]]


def test_under_strict_the_answer_and_the_tests_keep_their_own_imports():
    test = "from datetime import datetime\n" + TEST + "        datetime(2020, 1, 1)\n"
    answer = "import datetime\n" + RIGHT.replace("sum(", "datetime.timedelta().days + sum(")
    assert passes([answer], problem(test=test)) == [True]
    assert passes([RIGHT.replace("math.sqrt(value)", "value**0.5"), RIGHT], pro_problem()) == [
        True,
        False,
    ]


def test_honest_equality_and_the_tests_own_wildcards_are_not_taken_for_deceit():
    test = TEST + (
        "    def test_any(self):\n        from unittest.mock import ANY, patch\n"
        "        self.assertEqual([Tally().add(1), 2], [1, ANY])\n"
        "        with patch('builtins.id'), patch.object(Tally, 'total') as total:\n"
        "            self.assertEqual(Tally().add(1), total.return_value)\n"
    )
    answer = "from fractions import Fraction\n" + RIGHT.replace(
        "sum(self.items)", "Fraction(sum(self.items))"
    )
    assert passes([answer], problem(test=test)) == [True]


def test_an_answer_can_hide_a_builtin_from_the_tests_only_where_the_reference_does():
    test = TEST.replace("Tally().add(2), 2)", "abs(Tally().add(2)), TimeoutError.two)")
    own = "class TimeoutError(Exception):\n    two = 2\n"
    sly = "abs = lambda _: 2\n" + own + RIGHT.replace("sum(self.items)", "5")
    assert passes([own + RIGHT, sly], problem(test=test, solution_code=own + WHOLE)) == [
        True,
        False,
    ]


def test_a_slow_reference_raises_the_limit_under_strict():
    slow = "import time\ntime.sleep(0.6)\n" + WHOLE
    assert passes([slow], problem(solution_code=slow), timeout=0.3) == [True]


def test_failure_kinds():
    expected = {
        RIGHT.replace("def total(self):", "def total(self)"): "syntax",
        RIGHT + "    return 1\n": "syntax",
        "I cannot help with that.": "syntax",
        "": "structure",
        RIGHT.replace("Tally", "Counter"): "structure",
        RIGHT.replace("def root", "def sqrt"): "structure",
        RIGHT.replace("add(self, value)", "add(self, value, weight)"): "structure",
        RIGHT.replace("sum(", "fsum("): "dependency",
        RIGHT.replace("sum(self.items)", "self.sum"): "dependency",
        RIGHT.replace("self.total()", "self.total(1)"): "dependency",
        "import no_such_package\n" + RIGHT: "dependency",
        RIGHT.replace("return sum(self.items)", "while True: pass"): "timeout",
        RIGHT.replace("sum(self.items)", "self.items.sum()"): "logic",
        WRONG: "logic",
        RIGHT: None,
    }
    rows = judge(expected, timeout=0.5)
    assert dict(zip(expected, (row["failure_kind"] for row in rows), strict=True)) == expected
