from classmill.scoring.inside.judge import strict_rule, verdict_on
from tests.support.benchmarks import (
    RIGHT,
    SKELETON,
    TEST,
    WRONG,
    fenced,
    pro_problem,
    problem,
    write_answers,
    write_benchmark,
)
from tests.support.commands import query
from tests.support.stores import fill_store


def test_each_kind_of_fault_is_found_by_running(bare_cli, bubblewrap):
    def with_test(task_id, line):
        return problem(task_id, test=f"import random\n{TEST}        {line}\n")

    weak = (
        "import unittest\nclass Weak(unittest.TestCase):\n    def test_it(self): Tally().total()\n"
    )
    benchmark = write_benchmark(
        problem("sound"),
        problem("wrong", solution_code=WRONG),
        with_test("dice", "self.assertLess(random.random(), 0.5)"),
        with_test("hashes", "self.assertEqual(list({'a', 'b'}), ['a', 'b'])"),
        problem("weak", test=weak, test_classes=["Weak"]),
        pro_problem("weak markdown", test=weak, test_classes=["Weak"]),
        problem(
            "empty", test=TEST + "class E(unittest.TestCase): ...", test_classes=["AddTest", "E"]
        ),
        problem("spaced", test_classes=[" AddTest"]),
        problem("absent", test_classes=["AddTest", "Gone"]),
        problem("needy", import_statement=["import no_such_package"]),
    )
    summary = bare_cli.json("bench", "check", benchmark, "--repeats", 8, status=1)
    assert {fault["task_id"]: fault["kind"] for fault in summary["faults"]} == {
        **dict.fromkeys(["wrong", "absent"], "broken"),
        **dict.fromkeys(["dice", "hashes"], "flaky"),
        **dict.fromkeys(["weak", "weak markdown"], "skeleton_passes"),
        **dict.fromkeys(["empty", "spaced"], "test_classes"),
        "needy": "setup_fault",
    }
    assert summary["proven"] == 1
    assert summary["faults"][0]["cause"] == "AddTest.test_one: AssertionError: -1 != 2"


def test_a_file_in_classeval_pros_format_goes_through_import_check_and_eval(bare_cli, bubblewrap):
    bare_cli("bench", "import", write_benchmark(pro_problem()), "--name", "pro")
    assert "1 of 1 problem proven" in bare_cli("bench", "check", "pro").out
    answers = write_answers({"T_0": [fenced("import math\n" + code) for code in (RIGHT, WRONG)]})
    for protocol in ("strict", "classeval-pro"):
        summary = bare_cli.json("eval", "pro", "--samples", answers, "--protocol", protocol)
        assert summary["pass_at_1"] == 0.5


def test_an_imported_problem_gets_minings_gates_as_warnings(bare_cli):
    reference = RIGHT.replace(
        "        self.items.append", "        self._last = 'Added'\n        self.items.append"
    )
    reference = reference.replace("math.sqrt(value)", "math.sqrt(value) if value else 'None left'")
    more = """
    def test_private(self):
        tally = Tally()
        tally.add(1)
        self.assertTrue(tally._last)

    def test_constant(self):
        self.assertEqual(Tally.root(0), "None left")
"""
    free = "    def free(self):\n        {}\n".format
    changes = {"skeleton": SKELETON + free("pass"), "test": TEST + more}
    name = write_benchmark(
        problem(solution_code=f"import math\n{reference}{free('return 1')}", **changes)
    )
    summary = bare_cli.json("bench", "check", name)
    assert summary["passed"] and {one["kind"]: one["cause"] for one in summary["warnings"]} == {
        "disguise": "a message or a private name is demanded by RootTest.test_private",
        "free_methods": "no test needs free",
        "few_cases": "its tests make 5 distinct calls",
        "hidden_requirements": "its tests demand 'None left'",
    }
    assert bare_cli.json("bench", "check", name, "--quick")["warnings"] == []


def test_a_date_that_the_corpus_does_not_bear_out_is_named(bare_cli, bubblewrap, tmp_path):
    fill_store(tmp_path, {"one": {"m.py": RIGHT}})
    ((known,),) = query("SELECT class_id FROM all_classes")
    sources = {
        "undated": (known, "local:code/one", "2026-03-01"),
        "released": ("gone", "pypi:one", "2026-03-01"),
        "uploaded": ("gone", "pypi:one", "2026-03-01T12:34:56"),
        "committed": ("gone", "owner/one", "2026-03-01"),
    }
    names = "class_id", "repository_name", "new_after"
    listed = (problem(k, **dict(zip(names, v, strict=True))) for k, v in sources.items())
    found = bare_cli.json("bench", "check", write_benchmark(*listed), "--repeats", 1, "--quick")
    assert [(one["task_id"], one["kind"]) for one in found["warnings"]] == [
        ("undated", "not_known_new"),
        ("released", "not_known_new"),
    ]


def test_where_no_test_ran_there_is_no_verdict():
    assert verdict_on({}, {}, strict_rule).status == "none"
