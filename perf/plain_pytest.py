"""Run a project's problem as its authors would: a checkout, a virtual environment and `pytest`."""

import ast
import json
import os
import re
import shutil
import subprocess
import textwrap
import time
import tokenize
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from classmill.environments.declarations import Declarations
from classmill.environments.project import ProjectEnvironment
from classmill.environments.pythons import choose_python
from classmill.problems.problem import InProject, Problem
from classmill.sources.trees import ProjectTree

_SECONDS = 60
# A project's settings may name plugins that only measure or lint, which are not in the lock, or
# stand in a section that pytest now refuses. The first of these with which the tests pass is used.
_OPTIONS = (
    (),
    ("-o", "addopts=", "-o", "required_plugins=", "-W", "ignore::pytest.PytestConfigWarning"),
    ("-c", os.devnull, "--confcutdir=."),
)
# Code that is not ours still gets no home folder to write to.
_CONFINED = "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"


class Ran(NamedTuple):
    passes: bool
    seconds: float


class Checkout:
    """The problems of one environment may use one `folder` in turn."""

    def __init__(self, folder: Path, problem: Problem, environment: ProjectEnvironment) -> None:
        assert isinstance(problem.home, InProject)
        blueprint, self._home, self._problem = environment.blueprint, problem.home, problem
        if is_new := not folder.exists():
            folder.mkdir()
            ProjectTree(environment.tree.packed).unpack(folder / "tree")
        self._folder, self._root = folder, folder / "tree" / blueprint.root
        self._file = folder / "tree" / str(problem.provenance.file_path)
        with tokenize.open(self._file) as file:
            self._lines, self._encoding = file.read().split("\n"), file.encoding
        python = choose_python(f"=={blueprint.python}.*", None)[1]
        self._python, uv = folder / "venv/bin/python", (find_uv_bin(), "--no-cache")
        declared = Declarations(environment.tree, blueprint.root)
        self._variables = ["--setenv", "SETUPTOOLS_SCM_PRETEND_VERSION", declared.version]
        self._variables += ["--unsetenv", "PYTHONPATH"]
        install = *uv, "pip", "install", "--compile-bytecode", "--no-deps", "--python", self._python
        built = blueprint.folders(environment.tree)[0]
        own = [word for one in built for word in ("--editable", folder / "tree" / one)]
        make = *uv, "venv", "--no-project", "--python", python, folder / "venv"
        for command in (make, (*install, "coverage", *blueprint.lock, *own)) if is_new else ():
            self._run("--share-net", *command).check_returncode()
        for options in _OPTIONS:
            self._options = options
            if self.run(None).passes:
                break

    def _run(self, *command: object) -> subprocess.CompletedProcess[str]:
        own = "--tmpfs", "/tmp", "--bind", self._folder, self._folder, "--chdir", self._root
        words = *_CONFINED, "--die-with-parent", *own, *self._variables, *command
        quietly = {"input": "", "capture_output": True, "text": True, "timeout": _SECONDS}
        return subprocess.run(list(map(str, words)), check=False, **quietly)

    def _pytest(
        self, *before: str, flags: tuple[str, ...] = ()
    ) -> subprocess.CompletedProcess[str]:
        options = "--color=no", "--rootdir=.", *self._options, *flags, *self._home.tests
        return self._run(self._python, *before, "-m", "pytest", *options)

    def _span(self) -> tuple[int, int]:
        reference = self._home.cut.code.rstrip("\n")
        start = self._home.cut.holes[0].line - ast.parse(reference).body[0].lineno
        return start, start + reference.count("\n") + 1

    def run(self, code: str | None, *flags: str) -> Ran:
        """None leaves the file as its authors wrote it."""
        lines, (start, end) = self._lines.copy(), self._span()
        if code is not None:
            lines[start:end] = [textwrap.indent(code, re.split(r"\S", lines[start])[0])]
            shutil.rmtree(self._file.with_name("__pycache__"), ignore_errors=True)
            self._file.write_text("\n".join(lines), self._encoding)
        started = time.perf_counter()
        try:
            done = self._pytest(flags=flags)
        except subprocess.TimeoutExpired:
            return Ran(False, _SECONDS)
        has_all = re.search(rf"\b{len(self._home.tests)} passed", done.stdout)
        return Ran(done.returncode == 0 and bool(has_all), time.perf_counter() - started)

    def branch_coverage(self) -> float:
        """By coverage.py, which does not follow a test into a process that it starts."""
        data, report = self._folder / "coverage", self._folder / "coverage.json"
        (settings := self._folder / "coveragerc").write_text("[report]\nexclude_lines =\n")
        shared = f"--rcfile={settings}", f"--data-file={data}", f"--include={self._file}"
        self._pytest("-m", "coverage", "run", "--branch", *shared)
        self._run(self._python, "-m", "coverage", "json", *shared, "-o", report).check_returncode()
        (found,), (start, end) = json.loads(report.read_text())["files"].values(), self._span()
        taken, missed = (
            sum(start < line <= end for line, _ in found[f"{kind}_branches"])
            for kind in ("executed", "missing")
        )
        return taken / (taken + missed) if taken + missed else 1
