import io
import json
from pathlib import Path

import polars as pl
import pytest

from classmill.problems.benchmarks import CLASSEVAL_REVISION
from classmill.problems.code import find_class, is_empty, methods_of
from classmill.problems.formats.files import read_benchmark
from classmill.problems.skeletons import python_skeleton, stub_of
from tests.support.benchmarks import pro_problem, problem, write_benchmark
from tests.support.commands import query, run_process
from tests.support.machine import reference_file

LABELLED = problem(methods_info=[{"method_name": "add", "dependencies": {"Standalone": True}}])


def test_export_gives_back_what_was_imported(bare_cli, any_store):
    records = [LABELLED, problem("T_1", test_classes=[" Spaced name"], note="é")]
    first = bare_cli.json("bench", "import", write_benchmark(*records))
    assert query("SELECT benchmark, task_id FROM problems") == [("bench", "T_0"), ("bench", "T_1")]
    bare_cli("bench", "export", "bench", "--out", "out.json")
    assert json.loads(Path("out.json").read_text()) == records
    bare_cli("bench", "export", "bench", "--out", "out.jsonl")
    assert bare_cli.json("bench", "import", "out.jsonl", "--name", "bench") == first
    assert bare_cli.json("bench", "list") == {"benchmarks": [first]}

    assert "--replace" in bare_cli("bench", "import", write_benchmark(problem()), status=1).err
    assert bare_cli.json("bench", "import", "bench.json", "--replace")["problems"] == 1
    bare_cli("remove", "--benchmark", "bench")
    assert "Its benchmarks: none" in bare_cli("bench", "check", "bench", status=2).err


def test_the_name_classeval_downloads_the_pinned_revision(hub):
    pl.DataFrame([LABELLED]).write_parquet(data := io.BytesIO())
    dataset = hub.add("FudanSELab/ClassEval", {"data/test-0.parquet": data.getvalue()})
    dataset.tags[CLASSEVAL_REVISION] = dataset.head
    dataset.commit("Later", {"data/test-0.parquet": b"changed"})
    run_process("bench", "export", "classeval", "--out", "out.json")
    assert json.loads(Path("out.json").read_text()) == [LABELLED]
    assert query("SELECT benchmark FROM problems") == [("classeval",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no problem"),
        ("[{", "line 1, column 3"),
        ("[" * 10**5, "nested too deeply"),
        (json.dumps([problem(), {"task_id": "P_1"}]), "problem 2: class_name is missing"),
        (json.dumps([problem(), problem()]), "problem 2: an earlier problem has the id T_0"),
        (json.dumps([problem(test_classes="AddTest")]), "test_classes is not a list"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_named(bare_cli, text, message):
    Path("bench.json").write_text(text)
    assert message in bare_cli("bench", "import", "bench.json", status=2).err


def stub_methods(one):
    return methods_of(find_class(stub_of(one), one.class_name))


@pytest.mark.parametrize("record", [problem(), pro_problem(), problem(skeleton="class Tally(")])
def test_every_kind_of_skeleton_becomes_a_class_that_does_nothing(record):
    methods = stub_methods(*read_benchmark(Path(write_benchmark(record))))
    assert list(methods) == ["__init__", "add", "total", "root"]
    assert [argument.arg for argument in methods["add"].args.args] == ["self", "value"]
    assert all(is_empty(methods[name]) for name in ("add", "total", "root"))


def test_each_of_classevals_skeletons_has_its_methods():
    for one in read_benchmark(reference_file("classeval/ClassEval_data.json")):
        named = {method["method_name"] for method in one.anatomy.methods_info}
        assert len(named - stub_methods(one).keys()) <= len(named) / 2, one.task_id


def test_a_skeleton_with_wrong_quotes_is_rebuilt_with_its_docstrings():
    descriptions = {
        "add": 'def add(self, value):\n    ”“”\n    Keep a "\\n".\n    ”“”',
        "root": 'def root(value):\n        """\n        Its root.',
    }
    record = problem(
        skeleton="class Tally:\n    @staticmethod\n    def root(value):\n  ”“”",
        class_constructor="class Tally: \n    def __init__(self):\n        self.items = []\n",
        class_description='    """Adds up."""\n',
        methods_info=[{"method_name": k, "method_description": v} for k, v in descriptions.items()],
    )
    names = {}
    exec(python_skeleton(*read_benchmark(Path(write_benchmark(record)))), names)
    tally = names["Tally"]
    texts = [one.__doc__.strip() for one in (tally, tally.add, tally.root)]
    assert texts == ["Adds up.", 'Keep a "\\n".', "Its root."] and tally().root(4) is None


@pytest.mark.parametrize(
    ("skeleton", "warns"),
    [
        ("import os\nclass Tally:\n    'Counts.'\n    def add(self): pass\n", False),
        ("class Tally(dict):\n    def add(self): pass\n", True),
        ("class Tally:\n    limit = 3\n", True),
        ("def helper(): pass\nclass Tally:\n    def add(self): pass\n", True),
    ],
)
def test_an_export_says_what_markdown_cannot_supply(bare_cli, skeleton, warns):
    words = "bench", "export", write_benchmark(problem(skeleton=skeleton)), "--as", "classeval-pro"
    assert ("must repeat" in bare_cli(*words, "--out", "pro.json").err) == warns
    assert "not a .json" in bare_cli(*words, "--out", "pro.csv", status=2).err
