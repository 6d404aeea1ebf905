"""pytest makes only the tests that are wanted, and they run as they would among the others."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.projects import pytest_wheel
from tests.support.repositories import write_files

DRIVER = """
import json, os, sys
from classmill.harness.inside.plugin import BLOCKING, Plugin, import_pytest
from classmill.harness.inside.sparing import prepare_pytest

def work():
    items = plugin.collect(["tests/test_own.py"], wanted)
    outcomes = [one.outcome["outcome"] for one in plugin.run([items[test] for test in wanted])]
    found = {"made": list(items), "outcomes": outcomes, "files": sys.modules["conftest"].files}
    found["version"] = import_pytest().version_tuple[0]
    os.write(out, json.dumps(found).encode())
    os._exit(0)

out, wanted, plugin = os.dup(1), sys.argv[2:], Plugin((), True, work)
os.dup2(2, 1)
import_pytest()
prepare_pytest(BLOCKING)
os.chdir(sys.argv[1])
sys.exit(str(plugin.start(["tests/test_own.py"])))
"""
CONFTEST = """
files = []
def pytest_collect_file(file_path):
    files.append(file_path.name)
def pytest_collection_modifyitems(items):
    for item in items:
        new = item.nodeid.replace("[old]", "[new]")
        if hasattr(item, "_id"):
            item._id = item.id.parse(new)
        else:
            item._nodeid = new
"""
TESTS = """
import os, unittest, pytest, tests

@pytest.mark.parametrize("right", "xy")
@pytest.mark.parametrize("left", "ab")
def test_pairs(left, right, request):
    assert request.node.name == f"test_pairs[{left}-{right}]"

@pytest.mark.parametrize("value", ["old", "same"])
def test_renamed(value): pass

def test_surroundings(tmp_path, monkeypatch, capsys, caplog, recwarn, pytestconfig):
    assert tests.is_set_up and str(pytestconfig.invocation_params.dir) == os.getcwd()
    assert unittest.TestLoader().getTestCaseNames(Unit) == ["test_one", "test_two"]

class Unit(unittest.TestCase):
    def test_one(self): pass
    def test_two(self): pass
"""


@pytest.mark.parametrize(
    "wanted",
    [
        ["test_pairs[b-x]", "test_pairs[a-y]", "Unit::test_two", "test_surroundings"],
        ["test_renamed[new]", "test_renamed[same]"],
    ],
)
@pytest.mark.parametrize("version", [7, 8, 9])
def test_only_the_wanted_tests_are_made(tmp_path, monkeypatch, wanted, version):
    shutil.unpack_archive(pytest_wheel(version), tmp_path / "pytest", "zip")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "pytest"))
    files = {"conftest.py": CONFTEST, "tests/test_own.py": TESTS, "tests/test_other.py": ""}
    files["tests/__init__.py"] = "def setup_module():\n    global is_set_up\n    is_set_up = True\n"
    write_files(tmp_path / "project", files)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    ids = [f"tests/test_own.py::{name}" for name in wanted]
    words = sys.executable, "-c", DRIVER, tmp_path / "project", *ids
    found = json.loads(subprocess.check_output(words))
    assert sorted(found["made"]) == sorted(ids)
    assert found["outcomes"] == ["passed"] * len(ids)
    assert found["version"] == version
    assert "test_other.py" not in found["files"]
