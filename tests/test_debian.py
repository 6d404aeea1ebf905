"""classmill on Debian 12's own Python, 3.11.2, which lacks the fixes of later 3.11 releases."""

import json
import subprocess
import sys
import sysconfig
from functools import partial
from pathlib import Path

import pytest

from tests.support.commands import run_process
from tests.support.machine import ROOT, missing
from tests.support.projects import MINE, gauge, pyproject, suite_for

SYSTEM_PYTHON = Path("/usr/bin/python3")
PRINT_ROWS = """
import pathlib, sys
from classmill.extract.file import extract_file
from classmill.extract.measure import measure
from classmill.extract.pieces import keys_of

files = {path.lstrip("/"): pathlib.Path(path).read_bytes() for path in sys.argv[1:]}
rows = measure("a/b", [extract_file(*file) for file in files.items()])
print(len(rows.classes), len(rows.skipped), rows.comment_ratio)
print(*rows.classes, *rows.methods, sep="\\n")
print(*(sorted(keys_of(data.decode())) for data in files.values()), sep="\\n")
"""


@pytest.fixture
def python(tmp_path):
    """An environment of the system's Python that borrows the packages of this one."""
    version = "Python {}.{}.".format(*sys.version_info)
    said = SYSTEM_PYTHON.exists() and subprocess.check_output([SYSTEM_PYTHON, "-V"], text=True)
    if not str(said).startswith(version):
        missing(f"{SYSTEM_PYTHON} to be {version}*, as the tests' Python is")
    folder = tmp_path / "system"
    subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    packages.rmdir()
    packages.symlink_to(sysconfig.get_path("purelib"))
    (folder / "bin/uv").symlink_to(Path(sys.executable).with_name("uv"))
    return folder / "bin/python"


def test_rows_and_pieces_are_the_same_as_on_this_python(python):
    library = Path(sysconfig.get_path("stdlib"))
    paths = [*library.glob("[a-c]*.py"), *(ROOT / "classmill/extract").rglob("*.py")]
    ours, theirs = (
        run_process(*paths, command=[one, "-c", PRINT_ROWS]).out.split("\n")
        for one in (sys.executable, python)
    )
    classes, skipped, _ = ours[0].split()
    assert int(classes) > 100 and skipped == "0"
    assert theirs == ours


@pytest.fixture
def backports(python, tmp_path, monkeypatch):
    """Prefect's server needs one more package before Python 3.11.3."""
    folder, pins = tmp_path / "backports", ROOT / "requirements.txt"
    install = [python.with_name("uv"), "pip", "install", "--quiet", "--python", python]
    subprocess.run([*install, "--target", folder, "-c", pins, "async-timeout"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(folder))


@pytest.mark.slow
@pytest.mark.usefixtures("bubblewrap", "backports", "own_prefect_home")
def test_from_a_project_to_scores(python, project_index):
    cli, right = partial(run_process, command=[python, "-m", "classmill"]), gauge("Meter")
    files = {
        "pyproject.toml": pyproject("meter"),
        "meter.py": right,
        "tests/test_meter.py": suite_for("meter", "Meter"),
    }
    project_index.publish("meter", "1", files, "2023-06-01")

    built = cli("build", "pypi:meter", "--updated-after", "2023-01-01", "--json")
    assert (built.json["classes"], built.json["skipped_files"]) == (1, {})
    assert built.json["flow_run_id"] and "was lost" not in built.err

    cli(*MINE, 1)
    problem = cli("sql", "SELECT task_id, solution_code FROM problems", "--format", "jsonl").json
    assert problem["solution_code"] == right

    answers = right, right.replace("-= 1", "-= 2")
    samples = [{"task_id": problem["task_id"], "completion": code} for code in answers]
    Path("samples.json").write_text(json.dumps(samples))
    cli("eval", "b", "--samples", "samples.json", "--metrics", "none")
    verdicts = cli("sql", "SELECT passed FROM sample_results ORDER BY sample", "--format", "csv")
    assert verdicts.out.split() == ["passed", "true", "false"]
