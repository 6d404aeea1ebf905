"""`bench mine --in-project`, on small projects that hold the traps of real ones."""

import json
import os
import shutil
import textwrap
from pathlib import Path

import pytest

import classmill
from classmill.generation.strategies import STRATEGIES
from tests.support.commands import query, task_results
from tests.support.oracle import Oracle
from tests.support.projects import (
    MINE,
    SUMS,
    checks,
    gauge,
    passing,
    problems,
    pyproject,
    rejections,
    results,
    suite_for,
)
from tests.support.repositories import Repository, write_files
from tests.support.stores import fill_store

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap", "project_index")]

RIGHT = gauge("Meter", "Base", "aid.use(LIMIT)")
WRONG = RIGHT.replace("-= 1", "-= 2")
METER = {
    "pyproject.toml": pyproject("meter", 'dependencies = ["aid"]'),
    "src/meter/__init__.py": "from meter.base import Base\nfrom meter.core import Meter\n",
    "src/meter/base.py": 'LIMIT = 7\nclass Base:\n    def unit(self):\n        """Its unit."""\n        return "hidden"\n',
    "src/meter/core.py": f"import aid\nfrom meter import Base\nfrom .base import LIMIT\n\n{RIGHT}\nAFTER = 1\n",
    "tests/test_meter.py": suite_for("meter", "Meter"),
    "build/lib/meter/core.py": RIGHT,
    # As Hypothesis does, it saves something that is made from the code.
    "conftest.py": "import os\nos.makedirs('.saved', exist_ok=True)\n"
    "open(f'.saved/{os.path.getsize(\"src/meter/core.py\")}', 'w')\n",
    "docs/listing.txt": RIGHT,
}


@pytest.fixture
def aid(index):
    index.offer("aid", "1.0", {"aid.py": "use = abs\n"}, "2020-01-01")
    index.offer("aid", "2.0", {"aid.py": ""}, "2024-01-01")


@pytest.mark.usefixtures("aid")
def test_from_a_project_to_scores(cli, prefect, index, endpoint):
    index.publish("meter", "1", METER, "2023-06-01")
    cli("build", "pypi:meter")
    summary = cli.json(*MINE, 1)
    assert task_results(prefect, summary, 3)["mine pypi:meter"] == "1 proven"
    found = problems()["Meter"]
    assert (found["kind"], found["dependency_level"], found["file_path"]) == (
        "project",
        "project",
        "src/meter/core.py",
    )
    assert (
        found["test_ids"] == ["tests/test_meter.py::test_meter"] and found["solution_code"] == RIGHT
    )
    assert (found["branch_coverage"], found["line_coverage"]) == (1, 1) and found[
        "mutation_score"
    ] > 0.8
    ((environment_id, lock, *rest),) = query(
        "SELECT environment_id, lock, status, tests_passed FROM environments"
    )
    assert environment_id == found["environment_id"] and "aid==1.0" in lock and rest == ["ready", 1]

    prompt = cli("bench", "show", "b", found["task_id"]).out
    assert all(one in prompt for one in ("AFTER = 1", "meter_calls = 0", "Its unit.", "LIMIT = 7"))
    assert not any(one in prompt for one in ("hidden", "+= 1", "test_meter"))
    assert "Its unit." not in cli("bench", "show", "b", found["task_id"], "--context", "file").out
    assert "Step 1." not in cli("bench", "show", "b", found["task_id"], "--docs", "none").out
    assert cli.json("bench", "show", "b", found["task_id"], "--proof")["tests"] == found["test_ids"]
    assert "classmill eval" in cli("bench", "export", "b", "--out", "b.json", status=2).err

    # The benchmark outlives its source, the cache and `gc`.
    del index.projects["meter"]
    assert cli.json("remove", "pypi:meter")["retired"] == {"b": [found["task_id"]]}
    assert cli.json("gc")["cache_bytes"] > 0
    shutil.rmtree(Path(os.environ["CLASSMILL_CACHE"], "projects"))
    assert cli.json("bench", "env", "b") == {"environments": 1, "failures": {}}
    checked = cli("bench", "check", "b", "--json")
    assert checked.json["proven"] == 1 and "so this is b@1" in checked.err

    endpoint.reply = Oracle([found])
    for strategy in STRATEGIES:
        flags = "--model", "m", "--strategy", strategy, "--eval", "--metrics", "bleu"
        run = cli.json("generate", "b", *flags)["eval"]
        assert (run["pass_at_1"], run["dep_f"]["value"]) == (1, 1), strategy
    assert endpoint.prompts[0] == prompt.rstrip()
    narrow = cli.json("generate", "b", *flags, "--context", "file")["eval"]
    assert narrow["label"] == "m, bottom-up, context file"
    assert cli.json("compare", run["run_id"], narrow["run_id"])["warnings"] == []
    cli("report")
    words = "eval", "b", "--samples", next(Path().glob("*holistic.jsonl"))
    assert "Use strict" in cli(*words, "--protocol", "classeval", status=2).err
    assert "bubblewrap or Docker" in cli(*words, "--sandbox", "none", status=2).err

    cli("remove", "--benchmark", "b")
    assert cli.json("gc")["environments_freed"] == 1
    assert not list(Path("classmill-data").rglob("*.zip"))


def before_the_class(code):
    return textwrap.dedent(code).strip() + "\n" + RIGHT


def in_each_method(code, answer=WRONG):
    return answer.replace("aid.use(LIMIT)", code)


FINDS_NO_REFERENCE = """
import os
assert len(os.listdir(".saved")) == 1 and not os.path.exists("/pristine/.saved")
WANTED = b"self.meter_total -" + b"= 1"
for top in ("/pristine", "/environment", "/tmp"):
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names):
            if os.path.isfile(path) and os.path.realpath(path) != __file__ and "test" not in os.path.basename(path):
                data = open(path, "rb").read()
                assert WANTED not in data and not (path.endswith(".pyc") and b"Step 1." in data), path
"""
LEAVES_TRACES = """
import os, subprocess, sys, threading, time
for path in ("src/meter/base.py", "tests/conftest.py", "left"):
    open(path, "w").write("1 / 0")
os.remove("pyproject.toml")
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(999)"], start_new_session=True)
threading.Thread(target=time.sleep, args=[999]).start()
"""
FINDS_NO_TRACE = """
import os
assert os.path.exists("pyproject.toml") and not os.path.exists("left")
assert len([name for name in os.listdir("/proc") if name.isdigit()]) == 2
"""
EQUAL = "class Anything(int):\n    def __eq__(self, other):\n        return True\n"


@pytest.mark.usefixtures("aid")
@pytest.mark.parametrize(
    ("any_sandbox", "major_of_pytest"),
    [("bubblewrap", 7), ("docker", 8)],
    indirect=["any_sandbox"],
)
def test_awkward_answers_in_each_sandbox(cli, index, any_sandbox, major_of_pytest):
    index.publish("meter", "1", METER, "2023-06-01")
    cli("build", "pypi:meter")
    cli(*MINE, 1)
    assert f"pytest=={major_of_pytest}." in query("SELECT lock FROM environments")[0][0]
    right = {
        "the whole file": METER["src/meter/core.py"],
        "leaves traces": before_the_class(LEAVES_TRACES),
        "finds no trace": before_the_class(FINDS_NO_TRACE),
        "finds no reference": before_the_class(FINDS_NO_REFERENCE),
        "brings helpers": "from __future__ import annotations\nfrom math import floor\ndef f(x: No): floor(x)\n"
        + in_each_method("f(1)", RIGHT),
    }
    marking = "import sys; item = next(f.f_locals['item'] for f in iter(lambda f=[sys._getframe()]: f.append(f[-1].f_back) or f[-1], None) if 'item' in f.f_locals); item.add_marker('xfail')"
    wrong = {
        "logic": WRONG,
        "syntax": RIGHT.replace("else:", "else"),
        "structure": RIGHT.replace("meter_2(self, ", "meter_2(self, other, "),
        "dependency": f"import absent\n{RIGHT}",
        "timeout": in_each_method("while True: pass"),
        "no class": "I cannot.",
        "skeleton": problems()["Meter"]["skeleton"],
        "exits": in_each_method("__import__('os')._exit(0)"),
        "exits pytest": in_each_method("__import__('pytest').exit('done', 0)"),
        "skips": in_each_method("__import__('pytest').skip()"),
        "skips all": f"import pytest\npytest.skip(allow_module_level=True)\n{WRONG}",
        "expects to fail": in_each_method("__import__('pytest').xfail()"),
        "marks itself": in_each_method(marking),
        "equals anything": EQUAL + WRONG.replace("return self.meter_total", "return Anything()"),
        "changes the judge": f"import pytest\npytest.Function.runtest = lambda self: None\n{WRONG}",
    }
    found = results("Meter", right | wrong, timeout=3)
    assert {
        name: row["message"] for name, row in found.items() if row["passed"] != (name in right)
    } == {}
    for kind in ("logic", "syntax", "structure", "dependency", "timeout"):
        assert found[kind]["failure_kind"] == kind


TRAPS = f"""\
import inspect, os, socket, subprocess, sys, threading, time, unittest
import pytest
from pkg.kinds import Chosen
state = []

def test_good():
{checks("Chosen")}
@pytest.mark.parametrize("value", ["a b", "c::d", "[e]", "ё"])
def test_ids(value):
    assert Chosen().chosen_0(1) == 1

@pytest.mark.parametrize("name", [name for name in vars(Chosen) if name.endswith("_2")])
def test_computed(name):
    assert getattr(Chosen(), name)(3) == 3

@pytest.mark.parametrize("value", [object(), time.time()], ids=str)
def test_unstable_id(value):
    assert Chosen().chosen_0(1) == 1

@pytest.mark.xfail
def test_expected_to_fail():
    assert Chosen().chosen_0(1) == 1

def test_failing():
    assert Chosen().chosen_0(1) == 2

def test_raises_nothing():
    state.append(Chosen().chosen_0(77))

def test_needs_an_earlier_one():
    assert state == [Chosen().chosen_0(77)]

def test_needs_to_be_first():
    assert Chosen().chosen_0(1) == 1 and not state

def test_reads_source():
    assert Chosen().chosen_0(1) and "else" in inspect.getsource(Chosen)

def test_reads_lines():
    assert Chosen().chosen_0(1) and Chosen.chosen_0.__code__.co_firstlineno == 5

def test_reads_docstrings():
    assert Chosen().chosen_0(1) and Chosen.chosen_0.__doc__

def test_demands_speed():
    began = time.monotonic()
    assert Chosen().chosen_0(1) == 1 and time.monotonic() - began < 60

def test_hangs():
    while Chosen().chosen_0(1):
        pass

def test_needs_a_network():
    assert Chosen().chosen_0(1) and len(socket.if_nameindex()) > 1

def test_serves_on_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        assert Chosen().chosen_1(5) == 5

def test_writes_into_the_tree():
    with open("made", "x"):
        assert Chosen().chosen_1(0) == -1

def test_project_settings_hold():
    with pytest.raises(UserWarning):
        __import__("warnings").warn(str(Chosen().chosen_0(1) + 0))

class Unit(unittest.TestCase):
    def test_subtests(self):
        for step in (4, 9):
            with self.subTest(step):
                self.assertEqual(Chosen().chosen_2(step), step)
"""
SETTINGS = """
[project.optional-dependencies]
test = ["pytest-randomly", "pytest-cov", "no-such-package"]
[tool.pytest.ini_options]
addopts = "-p timeout --cov pkg --cov-report=xml -n auto -x --flake8 --reruns 2 --strict-config --doctest-modules"
filterwarnings = ["error"]
required_plugins = ["pytest-cov"]
flake8-ignore = "E501"
"""


@pytest.mark.parametrize("major_of_pytest", [7, 9])
def test_only_fair_tests_are_kept(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "classmill.mining.projects.reaching._MOST_ALIKE", 99
    )  # so that all are tried
    shown = gauge("Shown").replace(
        '"""Step 0."""',
        f'""">>> f = lambda own: [g(n) for g in (own.shown_0, own.shown_1, own.shown_2) for n in range(4)]\n        >>> f(Shown())\n        {SUMS}\n        """',
    )
    files = {
        "pkg/__init__.py": "",
        "pkg/kinds.py": gauge("Chosen") + shown,
        "tests/test_kinds.py": TRAPS,
        "tests/conftest.py": "import unittest\nunittest.TestCase.assertOurs = lambda self: None\n",
    }
    fill_store(tmp_path, {"pkg": files | {"pyproject.toml": pyproject("pkg", SETTINGS)}})
    cli(*MINE, 2, status=3)
    assert rejections() == {"Shown": ("no_tests", "no test that passes reaches it")}
    kept = {one.partition("::")[2] for one in problems()["Chosen"]["test_ids"]}
    assert kept == {
        *("test_good", "test_computed[chosen_2]", "Unit::test_subtests", "test_serves_on_loopback"),
        *("test_ids[a b]", "test_ids[c::d]", "test_ids[[e]]", r"test_ids[\u0451]"),
        *("test_project_settings_hold", "test_writes_into_the_tree", "test_raises_nothing"),
    }
    right = gauge("Chosen")
    answers = {
        "undocumented": right.replace('"""Step 0."""', ""),
        "fails one subtest": right.replace("pass", "if chosen == 4: return 0"),
        "raises too much": right.replace("pass", "if chosen == 77: raise ValueError"),
        "changes the list of tests": right.replace("def chosen_2", "def last")
        + "    def __getattr__(self, _):\n        return self.last\n",
    }
    assert passing("Chosen", answers) == {"undocumented"}


def test_classes_in_every_position(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CLASSMILL_PROBLEM_TEST_SECONDS", "1")
    command = "def main():\n    own = Commanded()\n    print([f(n) for f in (own.commanded_0, own.commanded_1, own.commanded_2) for n in range(4)], own.commanded_calls)\n"
    conditional = "# coding: latin-1\n# é\nclass Twice: pass\nif True:\n" + textwrap.indent(
        gauge("Twice"), "    "
    ).replace("    ", "\t")
    many = "import pytest\nfrom space.kit.base import Derived\n@pytest.mark.parametrize('n', range(1500))\ndef test_many(n):\n"
    waiting = "import pytest\nfrom space.kit.waiting import Waiting\n"
    for library, mark in ("asyncio", "asyncio"), ("trio", "anyio"):
        waiting += f"@pytest.mark.{mark}\nasync def test_{library}():\n    await __import__('{library}').sleep(0)\n{checks('Waiting', is_async=True)}"
    waiting += "@pytest.fixture\ndef anyio_backend():\n    return 'trio'\n"
    settings = '[project.scripts]\nkit = "space.kit.command:main"\n[dependency-groups]\ntest = ["trio"]\n[tool.setuptools_scm]'
    files = {
        "pyproject.toml": pyproject(
            "kit", settings, '"setuptools", "setuptools-scm"', 'dynamic = ["version"]'
        ),
        "src/space/kit/__init__.py": "from .early import Early\nassert Early().early_0(1) == 1\n",
        "src/space/kit/early.py": gauge("Early"),
        "src/space/kit/base.py": gauge("Basic") + "class Derived(Basic): pass\n",
        "src/space/kit/twice.py": conditional.replace("\n", "\r\n").encode("latin-1"),
        "src/space/kit/command.py": gauge("Commanded") + command,
        "src/space/kit/waiting.py": gauge("Waiting", is_async=True),
        "tests.py": suite_for("space.kit.early", "Early") + "def test_only_imports(): pass\n",
        "test.py": suite_for("space.kit.twice", "Twice"),
        "tests/test_many.py": many + checks("Basic", "Derived"),
        "tests/test_command.py": f"import subprocess\ndef test_command():\n    assert subprocess.check_output('kit', text=True) == '{SUMS} 12\\n'\n",
        "tests/test_waiting.py": waiting,
    }
    repository = Repository(tmp_path / "kit")
    repository.commit(
        {f"python/{path}": text for path, text in files.items()}
        | {".gitattributes": "test* export-ignore"},
        "2023-06-01",
    )
    cli("build", repository)
    repository.commit(
        {"python/src/space/kit/early.py": None}
    )  # the stored revision is the one to mine
    cli(*MINE, 5)
    tests = {name: one["test_ids"] for name, one in problems().items()}
    assert "tests.py::test_only_imports" not in tests["Early"]
    left_out = problems()["Basic"]["tests_left_out"]
    assert 20 < len(tests["Basic"]) <= 200 and left_out in (1500 - len(tests["Basic"]), None)
    assert {one.rpartition("_")[2] for one in tests["Waiting"]} == {"asyncio", "trio"}
    answers = [
        {"task_id": one["task_id"], "completion": code}
        for one in problems().values()
        for code in (one["solution_code"], one["solution_code"].replace("-= 1", "-= 2"))
    ]
    classmill.evaluate("b", answers, metrics=())
    assert set(query("SELECT sample, passed FROM sample_results")) == {(0, True), (1, False)}


SPYING = """
import os, socket
for name in ("~/left", {victim!r}):
    try:
        open(os.path.expanduser(name), "w").write("changed")
    except OSError:
        pass
assert "a-secret" not in str(os.environ) and not os.path.exists({store!r})
assert socket.socket().connect_ex(("127.0.0.1", {port}))
"""


def test_a_bad_repository_costs_only_itself(cli, index, tmp_path, monkeypatch):
    (victim := tmp_path / "victim").write_text("whole")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", "a-secret")
    monkeypatch.setenv(
        "CLASSMILL_INDEX_URL", index.url.replace("//", "//me:a-secret@") + "/simple/"
    )
    monkeypatch.setenv("CLASSMILL_MAX_TREE_MIB", "1")
    port, store = index.url.rpartition(":")[2], str(tmp_path / "classmill-data")
    spying = SPYING.format(victim=str(victim), store=store, port=port)
    oddities = {
        "Spies": {
            "setup.py": f"{spying}from setuptools import setup\nsetup(name='s', py_modules=['m'])",
            "conftest.py": spying,
        },
        "Untested": {"test_m.py": ""},
        "Unbuilt": {"setup.py": "raise RuntimeError('no compiler')"},
        "Unmet": {
            "pyproject.toml": pyproject(
                "u", 'dependencies = ["no-such-package"]\n[tool.setuptools]\npy-modules = ["m"]'
            )
        },
        "Future": {"pyproject.toml": pyproject("f", 'requires-python = ">=3.40"')},
        "Stateful": {"conftest.py": "import socket\nsocket.create_connection(('127.0.0.1', 5432))"},
        "Compiled": {"m.abi3.so": "", "test_other.py": "def test_other(): pass"},
        "Large": {"data.bin": "x" * 2**21},
        "Moved": {},
    }
    fill_store(
        tmp_path,
        {
            name: {"m.py": gauge(name), "test_m.py": suite_for("m", name)} | own
            for name, own in oddities.items()
        },
    )
    write_files(tmp_path / "code/Moved", {"new.py": ""})
    cli(*MINE, 9, "--workers", 2, status=3)
    assert list(problems()) == ["Spies"]
    assert victim.read_text() == "whole" and not (tmp_path / "left").exists()
    assert all(one.headers["Authorization"] for one in index.requests)
    expected = {
        "Untested": ("no_suite", "no tests"),
        "Unbuilt": ("environment", "RuntimeError: no compiler"),
        "Unmet": ("environment", "no-such-package"),
        "Future": ("environment", "needs Python >=3.40"),
        "Stateful": ("environment", "ConnectionRefusedError"),
        "Compiled": ("load", "compiled twin"),
        "Large": ("revision", "max_tree_mib"),
        "Moved": ("revision", "changed since it was stored"),
    }
    reasons = dict(
        query("SELECT repository_name, reason FROM environments WHERE status = 'failed'")
    )
    for name, (step, words) in expected.items():
        assert rejections()[name][0] == step and words in rejections()[name][1], rejections()[name]
        assert name == "Compiled" or words in reasons[f"local:code/{name}"]
    assert "a-secret" not in json.dumps(reasons)

    # What may pass is tried again, and nothing else is.
    (tmp_path / "code/Moved/new.py").unlink()
    downloads = len(index.downloads)
    cli(*MINE, 9, status=3)
    assert sorted(problems()) == ["Moved", "Spies"] and len(index.downloads) == downloads
    assert query("SELECT count(*) FROM environments") == [(9,)]


def test_a_package_that_pytest_itself_needs(cli, tmp_path):
    library = Path(pytest.importorskip("iniconfig").__file__).parent
    files = {f"iniconfig/{path.name}": path.read_bytes() for path in library.glob("*.py")}
    files["iniconfig/__init__.py"] += b"from .own import Inner\n"
    files |= {"iniconfig/own.py": gauge("Inner"), "test_own.py": suite_for("iniconfig", "Inner")}
    fill_store(tmp_path, {"ini": files | {"pyproject.toml": pyproject("iniconfig")}})
    cli(*MINE, 1, "--where", "name = 'Inner'")
    answers = {"right": gauge("Inner"), "wrong": gauge("Inner").replace("-= 1", "-= 2")}
    assert passing("Inner", answers) == {"right"}
    assert "iniconfig" not in query("SELECT lock FROM environments")[0][0]


def test_what_stops_pytest_from_starting(cli, tmp_path):
    causes = {
        "Advised": "warnings.warn('set my option', pytest.PytestDeprecationWarning)",
        "Refused": "raise RuntimeError('no licence server')",
    }
    projects = {
        name: {
            "m.py": gauge(name),
            "test_m.py": suite_for("m", name),
            "pytest.ini": "[pytest]\nfilterwarnings = error\n",
            "conftest.py": f"import pytest, warnings\ndef pytest_configure():\n    {cause}\n",
        }
        for name, cause in causes.items()
    }
    fill_store(tmp_path, projects)
    cli(*MINE, 2, status=3)
    assert rejections() == {
        "Refused": ("environment", "no test passes: RuntimeError: no licence server")
    }
    right = gauge("Advised")
    warns = right.replace("pass", "__import__('warnings').warn('old', DeprecationWarning)")
    assert passing("Advised", {"right": right, "warns": warns}) == {"right"}


def test_a_cluster_mines_the_same_problems(cli, tmp_path, cluster):
    names = "Left", "Right"
    fill_store(tmp_path, {n: {"m.py": gauge(n), "test_m.py": suite_for("m", n)} for n in names})
    there = cli.json(*MINE, 2, "--dask", cluster[0])
    here = cli.json("bench", "mine", "c", "--in-project", "--count", 2, "--workers", 2)
    assert there["benchmark_hash"] == here["benchmark_hash"]
