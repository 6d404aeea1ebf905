"""Small projects whose classes can be mined in place, and an index with what their tests need."""

import textwrap

import classmill
from tests.support.commands import query
from tests.support.machine import tool

MINE = "bench", "mine", "b", "--in-project", "--per-repository", 99, "--count"
SUMS = [-1, 0, 2, 5, 4, 3, 5, 8, 7, 6, 5, 8]


def pytest_wheel(major):
    folder = tool("wheels" if major == 9 else "pytests")
    return next(folder.glob(f"pytest-{major}.*"))


def offer_wheels(index, major_of_pytest=9):
    others = (path for path in tool("wheels").iterdir() if not path.name.startswith("pytest-"))
    for path in (*others, pytest_wheel(major_of_pytest)):
        index.add(path.name.partition("-")[0].replace("_", "-"), path.name, path.read_bytes())


def gauge(name, bases="", first="pass", is_async=False):
    """Just large enough to be a candidate, and unlike one of another name."""
    own, kind = name.lower(), "async def" if is_async else "def"
    methods = "".join(
        f"\n    {kind} {own}_{number}(self, {own}):\n"
        f'        """Step {number}."""\n'
        f"        {first}\n"
        f"        self.{own}_calls += 1\n"
        f"        if {own} > {number}:\n"
        f"            self.{own}_total += {own}\n"
        f"        else:\n"
        f"            self.{own}_total -= 1\n"
        f"        return self.{own}_total\n"
        for number in range(3)
    )
    start = f"    def __init__(self):\n        self.{own}_total = self.{own}_calls = 0\n"
    return f"class {name}{bases and f'({bases})'}:\n{start}{methods}"


def checks(name, made=None, is_async=False):
    """The body of a test that covers that class."""
    own, wait = name.lower(), "await " if is_async else ""
    lines = (
        f"own = {made or name}()\n"
        f"methods = own.{own}_0, own.{own}_1, own.{own}_2\n"
        f"assert [{wait}f(n) for f in methods for n in range(4)] == {SUMS}\n"
        f"assert own.{own}_calls == 12\n"
    )
    return textwrap.indent(lines, "    ")


def suite_for(module, *names):
    tests = "".join(f"\ndef test_{name.lower()}():\n{checks(name)}" for name in names)
    return f"from {module} import {', '.join(names)}\n{tests}"


def pyproject(name, more="", requires='"setuptools"', version='version = "1"'):
    backend = f'requires = [{requires}]\nbuild-backend = "setuptools.build_meta"'
    return f'[build-system]\n{backend}\n[project]\nname = "{name}"\n{version}\n{more}\n'


def problems():
    rows = classmill.connect().table("problems").pl().to_dicts()
    return {row["class_name"]: row for row in rows}


def rejections():
    rows = query("SELECT class_name, step, reason FROM rejected_problems")
    return {name.rpartition(".")[2]: (step, reason) for name, step, reason in rows}


def results(name, answers, **options):
    """The row of `sample_results` for each answer to that class, by the answer's own name."""
    task_id = problems()[name]["task_id"]
    samples = [{"task_id": task_id, "completion": code} for code in answers.values()]
    run_id = classmill.evaluate("b", samples, metrics=(), **options)["run_id"]
    rows = classmill.connect().sql(f"FROM sample_results WHERE run_id = '{run_id}' ORDER BY sample")
    return dict(zip(answers, rows.pl().to_dicts(), strict=True))


def passing(name, answers, **options):
    return {key for key, row in results(name, answers, **options).items() if row["passed"]}
