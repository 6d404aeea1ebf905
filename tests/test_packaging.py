import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.benchmarks import RIGHT, write_answers, write_benchmark
from tests.support.commands import run_process
from tests.support.machine import ROOT
from tests.support.repositories import Repository, one_class, write_files

PACKAGED = ("classmill", "flows", "tasks", "sql", "pyproject.toml", "README.md", "LICENSE")

pytestmark = pytest.mark.slow


def uv(*arguments):
    subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *arguments], check=True)


def wheel(tmp_path):
    uv("build", "--out-dir", tmp_path / "dist", ROOT)  # by way of the sdist
    [path] = (tmp_path / "dist").glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(path).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"classmill"}
    files = (one for one in (ROOT / "classmill").rglob("*.*") if "__pycache__" not in one.parts)
    data = {one for one in files if one.suffix != ".py"}
    assert data
    assert {str(one.relative_to(ROOT)) for one in data} <= set(zipfile.ZipFile(path).namelist())
    assert b"FROM" in zipfile.ZipFile(path).read("classmill/environments/environment.Dockerfile")
    return path


def git_url(tmp_path):
    repository = Repository(tmp_path / "clone")
    for name in PACKAGED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, repository.path / name, symlinks=True)
        else:
            shutil.copy(ROOT / name, repository.path)
    repository.commit({})
    return f"git+{repository.path.as_uri()}"


@pytest.mark.parametrize("make", [wheel, git_url])
def test_an_installed_copy_builds_queries_and_scores(prefect, tmp_path, make):
    uv("venv", "--python", sys.executable, "env")
    uv("pip", "install", "--python", "env", "-c", ROOT / "requirements.txt", make(tmp_path))
    command = [tmp_path / "env/bin/classmill"]
    run_process("build", write_files(tmp_path / "code", {"m.py": one_class("A")}), command=command)
    found = run_process("sql", "SELECT name FROM classes", "--format=csv", command=command)
    assert found.out == "name\nA\n"
    words = "eval", write_benchmark(), "--samples", write_answers({"T_0": [RIGHT]}), "--json"
    scored = run_process(*words, "--sandbox", "none", command=command)
    assert scored.json["pass_at_1"] == 1 and '".[tsed]"' in scored.err
