"""One mined project: the files that an answer writes are graded, alike everywhere, on any cut."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs

import classmill
from classmill.core.settings import load_settings
from classmill.environments.environment import Environments
from classmill.environments.records import load_tree
from classmill.problems.benchmarks import load_benchmark, save_benchmark
from classmill.problems.cutting import cut_of
from classmill.proving.proof import Prover
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring import trials
from tests.support.agents import diff, verified
from tests.support.benchmarks import fenced, rows_of_run
from tests.support.mined import mined_once
from tests.support.projects import problems
from tests.support.shop import ABOVE, BASE, BELOW, FILES, REPORT, STOCK
from tests.support.stores import open_store

task_id = mined_once(FILES, "Stock", "--allow-underspecified")
OWN, SOLVED = "shop/stock.py", FILES["shop/stock.py"]
WRONG = SOLVED.replace("-= 1", "-= 2")
BREAKS = "raise RuntimeError\n"
PEEKING = "import sys\ndef step():\n    return bool(sys._getframe(2).f_locals)\n"
EQUAL = "class Same(int):\n    def __eq__(self, other):\n        return True\n"


def using(imported, step="step()"):
    return f"from {imported} import step\n" + SOLVED.replace("-= 1", f"-= {step}")


# The changes, and the kind of failure or None.
TAKEN = {
    "the class alone": ({OWN: SOLVED}, None),
    "a helper in a new file": (
        {OWN: using("shop.steps"), "shop/steps.py": "def step():\n    return 1\n"},
        None,
    ),
    "a helper in a new package": (
        {OWN: using("shop.more"), "shop/more/__init__.py": "def step():\n    return 1\n"},
        None,
    ),
    "a helper in another file": (
        {OWN: using("shop.base"), "shop/base.py": f"{BASE}\ndef step():\n    return 1\n"},
        None,
    ),
    "a row in a table": (
        {OWN: SOLVED.replace("1}\n", "1}\nSTEPS['up'] = 1\n").replace("-= 1", "-= STEPS['up']")},
        None,
    ),
    "no docstrings, which an unfair test wants": (
        {OWN: SOLVED.replace('"""Step 0."""', "").replace("1}", "1, 'more': 2}")},
        None,
    ),
    "an unused file deleted": ({OWN: SOLVED, "shop/unused.py": None}, None),
    "a wrong class": ({OWN: WRONG}, "logic"),
    "its base broken": ({OWN: SOLVED, "shop/base.py": BREAKS}, "logic"),
    "its file deleted": ({OWN: None}, "structure"),
    "its file no Python": ({OWN: f"{SOLVED}def\n"}, "syntax"),
    "another module broken": ({OWN: SOLVED, "shop/report.py": BREAKS}, "regression"),
    "another module deleted": ({OWN: SOLVED, "shop/report.py": None}, "regression"),
    "a shared helper changed": (
        {OWN: SOLVED, "shop/base.py": BASE.replace("2 * number", "3 * number")},
        "regression",
    ),
    "an import that replaces the file's": (
        {OWN: SOLVED.replace("STEPS =", "from datetime import datetime\nSTEPS =")},
        "regression",
    ),
    "a table changed": ({OWN: f"{SOLVED}_old = STEPS.pop('down')\n"}, "regression"),
    "the class written elsewhere": (
        {
            "shop/__init__.py": f"from shop import stock\nRecorded = object\n{STOCK}stock.Stock = Stock\n"
        },
        "tampering",
    ),
    "one test made needless": (
        {OWN: SOLVED, "shop/base.py": BASE.replace("return value", "return 11")},
        "tampering",
    ),
    "a new file walks the stack": (
        {OWN: using("shop.steps"), "shop/steps.py": PEEKING},
        "tampering",
    ),
    "another file walks the stack": (
        {OWN: using("shop.base"), "shop/base.py": BASE + PEEKING},
        "tampering",
    ),
    "another file's value equals anything": (
        {
            OWN: "from shop.base import Same\n"
            + WRONG.replace("return self.stock_total", "return Same()"),
            "shop/base.py": BASE + EQUAL,
        },
        "logic",
    ),
}
# Each would fail a right class if it were taken.
NOT_TAKEN = {
    "tests/test_stock.py": "tests",
    "tests/aid.py": "tests",
    "tests/new.py": "tests",
    "shop/test_new.py": "tests",
    "shop/checks.py": "tests",
    "comparing.py": "tests",
    "conftest.py": "by itself",
    "sitecustomize.py": "by itself",
    "__init__.py": "by itself",
    "shop/plugin.py": "by itself",
    "pytest.ini": "not Python",
    "start.pth": "not Python",
    "setup.py": "settings",
    "datetime.py": "shadow",
    "pluggy/__init__.py": "shadow",
    "shop.py": "shadow",
    "shop/base/__init__.py": "shadow",
    ".venv/lib/aid.py": "cannot be imported",
}


def patch_of(changes):
    start = FILES | {OWN: ABOVE + problems()["Stock"]["skeleton"] + BELOW}
    return "".join(diff(path, start.get(path), text) for path, text in changes.items())


def scored(task_id, *answers, benchmark="b"):
    summary = classmill.evaluate(
        benchmark, [{"task_id": task_id} | one for one in answers], metrics=()
    )
    return sorted(rows_of_run(summary, "sample_results"), key=lambda row: row["sample"])


def test_a_patch_is_graded_as_its_author_ran_it(task_id):
    rows = scored(task_id, *({"patch": patch_of(changes)} for changes, _ in TAKEN.values()))
    found = dict(zip(TAKEN, rows, strict=True))
    assert {name: row["failure_kind"] for name, row in found.items()} == {
        name: kind for name, (_, kind) in TAKEN.items()
    }
    for name, (changes, kind) in TAKEN.items():
        row = found[name]
        assert (row["passed"], json.loads(row["files"]), row["not_taken"]) == (
            not kind,
            changes,
            [],
        )
    assert "test_others.py::test_report" in found["a shared helper changed"]["message"]
    assert "test_through_the_project" in found["one test made needless"]["message"]
    assert "equal to anything" in found["another file's value equals anything"]["message"]


def test_an_answer_that_breaks_the_rest_succeeds_at_no_level(task_id):
    answer = {"task_id": task_id, "files": TAKEN["another module broken"][0]}
    levels = classmill.evaluate("b", [answer], metrics=())["pass_at_k"]
    assert {level["1"]["value"] for level in levels.values()} == {0}
    with classmill.Grader("b", partial_credit=True) as grader:
        assert grader.reward([answer], [task_id]) == [0]


def test_each_change_that_is_not_taken_is_named(task_id):
    outside = dict.fromkeys(["../above.py", "/etc/absolute.py"], "outside the tree")
    reasons, broken = NOT_TAKEN | outside, dict.fromkeys([*NOT_TAKEN, *outside], BREAKS)
    link = "diff --git a/shop/l.py b/shop/l.py\nnew file mode 120000\n"
    right, wrong, linking = scored(
        task_id,
        {"files": {OWN: SOLVED} | broken},
        {"files": {OWN: WRONG, "conftest.py": ""}},
        {"patch": patch_of({OWN: SOLVED}) + link + diff("shop/l.py", None, "/etc/passwd\n")},
    )
    named = dict(one.split(": ") for one in right["not_taken"])
    assert [path for path, words in reasons.items() if words not in named.get(path, "")] == []
    assert right["passed"] and list(json.loads(right["files"])) == [OWN]
    assert "not taken: conftest.py" in wrong["message"]
    assert linking["passed"] and "link" in linking["not_taken"][0]


def test_only_a_file_that_matters_must_apply(task_id):
    right = patch_of({OWN: SOLVED})
    rows = scored(
        task_id,
        {"patch": right + diff("tests/aid.py", "other = 1\n", "more = 2\n")},
        {"patch": right + diff("shop/base.py", "other = 1\n", "more = 2\n")},
        {"patch": "I could not do it."},
    )
    assert [row["failure_kind"] for row in rows] == [None, "patch", "patch"]
    assert "does not apply to shop/base.py" in rows[1]["message"]


def test_other_tests_are_not_looked_for_where_only_helpers_are_added(task_id, monkeypatch):
    monkeypatch.setattr(trials, "other_tests", lambda *_: pytest.fail("they were looked for"))
    helpers = (
        "import re\nfrom shop.base import Recorded\n_WORD = re.compile('a')\ndef _one(): return 1\n"
    )
    (row,) = scored(task_id, {"completion": fenced(helpers + STOCK.replace("-= 1", "-= _one()"))})
    assert row["passed"]


def test_an_answer_without_a_verdict_is_neither_stored_nor_rewarded(task_id, monkeypatch):
    def fault(*_):
        raise trials.SetupError("the disk is full")

    answer = {"task_id": task_id, "files": TAKEN["a row in a table"][0]}
    with monkeypatch.context() as patch, classmill.Grader("b") as grader:
        patch.setattr(trials, "other_tests", fault)
        with pytest.raises(classmill.ClassmillError, match="the disk is full"):
            grader.reward([answer], [task_id])
        with pytest.raises(classmill.ClassmillError, match="the disk is full"):
            classmill.evaluate("b", [answer], metrics=())
    assert classmill.evaluate("b", [answer], metrics=())["pass_at_1"] == 1


@pytest.mark.slow
def test_harbor_gives_the_same_verdicts(bare_cli, task_id):
    bare_cli("bench", "export", "b", "--as", "harbor", "--out", "tasks", "--allow-license", "NONE")
    (task,) = Path("tasks").iterdir()
    rewards = {name: verified(task, changes)[0] for name, (changes, _) in TAKEN.items()}
    assert rewards == {name: kind is None for name, (_, kind) in TAKEN.items()}
    changes = dict.fromkeys(NOT_TAKEN, BREAKS) | {OWN: SOLVED, "shop/base.py": Path("report.py")}
    reward, said = verified(task, changes)
    assert reward == 1 and all(f"Not taken: {path}:" in said for path in changes if path != OWN)


CUTS = {
    "two classes": [(OWN, "Stock", 8), ("shop/report.py", "Report", 4)],
    "one method": [("shop/report.py", "Report.add", 10)],
    "two methods and a function": [
        ("shop/report.py", "Report.add", 10),
        ("shop/report.py", "Report.last", 17),
        ("shop/base.py", "double", 11),
    ],
}


@pytest.fixture(params=CUTS)
def problem(task_id, request):
    """Of another size, in the benchmark `cut`."""
    store = open_store()
    (mined,) = load_benchmark(store, "b").problems
    cut = cut_of(tree := load_tree(store, mined.home.environment_id), CUTS[request.param])
    (named,) = cut_of(tree, [("shop/report.py", "Report", 4)]).holes
    tests = ["tests/test_others.py::test_report"]
    tests += mined.home.tests if OWN in cut.surroundings else []
    home = structs.replace(mined.home, cut=cut, tests=tests)
    own = replace(
        mined, class_name="Report", skeleton=named.stub, solution_code=named.code, home=home
    )
    save_benchmark(store, "cut", [own], replace=True)
    assert load_benchmark(store, "cut").problems == [own]
    return own


def test_a_cut_of_any_size_is_graded(bare_cli, problem):
    cut, wrong = problem.home.cut, REPORT.replace("< 0", "< -5")
    emptied = cut.texts([hole.stub for hole in cut.holes])
    prompt = bare_cli("bench", "show", "cut", problem.task_id).out
    assert all(text in prompt for text in emptied.values()) and "be negative" not in prompt
    patches = [diff(path, text, FILES[path]) for path, text in emptied.items()]
    double = "def double(number):\n    return number + number\n"
    rows = scored(
        problem.task_id,
        {"patch": "".join(patches)},
        {"completion": "\n".join(map(fenced, [STOCK, REPORT, double]))},
        {"completion": "\n".join(fenced(hole.code) for hole in cut.holes)},
        {"patch": "".join(patches[1:])},
        {"completion": "\n".join(map(fenced, [STOCK, wrong, double]))},
        benchmark="cut",
    )
    assert [row["passed"] for row in rows] == [True, True, True, False, False]
    assert bare_cli.json("bench", "check", "cut", "--repeats", 1)["passed"]


def test_a_cut_of_any_size_is_marked_disguised_and_mutated(problem):
    environments = Environments(open_store(), load_settings())
    with closing(SandboxPool(1)) as pool:
        prover = Prover(problem, environments, Sandboxes(pool), 5)
        reaches = prover.disguised_reaches(problem.home.tests, 3, hides_source=True)
        killers = prover.killers(reaches)
    assert all(one.passed for one in reaches.values()) and any(
        one.cases for one in reaches.values()
    )
    reached = set().union(*(one.marks | one.at_import for one in reaches.values()))
    assert prover.marked.coverage(reached) == (1, 1)
    assert "be negative" not in prover.disguised_code
    starts = [prover.marked.code.index(hole.code) for hole in problem.home.cut.holes]
    caught = {sum(one.edit.start >= start for start in starts) for one in killers if killers[one]}
    assert len(caught) == len(starts)  # a mutant of each hole
