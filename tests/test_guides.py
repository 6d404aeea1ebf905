"""Every command of the README and the guides, with a stand-in for each outside service."""

import json
import re
import shlex
import shutil
import subprocess
from itertools import cycle
from pathlib import Path

import pytest

from tests.support.benchmarks import RIGHT, problem
from tests.support.commands import run_process
from tests.support.live import with_tests
from tests.support.machine import CLASSMILL, ROOT, running
from tests.support.minable import BANK, counter
from tests.support.oracle import Oracle
from tests.support.projects import gauge, suite_for
from tests.support.releases import MIT, large_class
from tests.support.serving import served

GUIDES = ("corpus", "release", "classeval", "benchmark", "difficulty")
_OF_OTHER_TOOLS = ("agents", "training")  # `tests/adapters` runs our part of these


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


@pytest.fixture
def outside(project_index, git_server, hub, endpoint, monkeypatch, tmp_path):
    index = project_index
    packages = {
        "attrs": BANK,
        "click": {"click/__init__.py": "", "click/core.py": counter("Context", "full")},
        "tqdm": {"m.py": large_class("Bar")},
    }
    for name, files in packages.items():
        index.publish(name, "1.0", files | MIT, date="2025-06-01")
    for name in ("cachetools", "markdown", "tomlkit"):
        own = {"m.py": gauge(name.title()), "test_m.py": suite_for("m", name.title())}
        index.publish(name, "1.0", own | MIT, date="2025-06-01")
    git_server.repository("pallets/flask").commit({"app.py": large_class("Flask"), **MIT})
    monkeypatch.setenv("CLASSMILL_GITHUB_URL", git_server.url)
    monkeypatch.setenv("CLASSMILL_CACHE", str(tmp_path / "cache"))  # for `bench env`
    Path("classeval").write_text(json.dumps([problem()]))  # a file of that name is not downloaded
    answers = [{"task_id": "T_0", "predict": [RIGHT]}]
    Path("GPT-4-Turbo_class_H_greedy.json").write_text(json.dumps(answers))
    Path("examples").mkdir()
    Path("examples/benchmark_packages.txt").write_text("pypi:attrs\n")
    index.publish("young", "1.0", MIT | {"m.py": ""}, date="2025-06-01")
    index.publish("young", "1.1", MIT | {"m.py": ""}, date="2026-01-10")
    index.publish("young", "2.0", MIT | with_tests("Sapling"), date="2026-02-10")
    Path("examples/live_packages.txt").write_text("pypi:young\n")


@pytest.mark.slow
@pytest.mark.usefixtures("outside", "bubblewrap")
def test_the_guides_and_the_readme(cli, endpoint):
    import classmill

    pages = [*(f"docs/guides/{name}.md" for name in GUIDES), "README.md"]
    pages += ["docs/live.md", "docs/bundles.md", "docs/serving.md"]
    assert sorted(path.stem for path in (ROOT / "docs/guides").iterdir()) == sorted(
        [*GUIDES, *_OF_OTHER_TOOLS]
    )
    for program, *words in (command for page in pages for command in commands_in(page)):
        if program == "make":
            assert re.search(rf"^{words[0]}:", (ROOT / "Makefile").read_text(), re.M)
        elif program != "classmill":
            assert program in (".", "export", "curl")
        elif words[0] == "schedule":
            with running([*CLASSMILL, *words, "--json"], stdout=subprocess.PIPE) as process:
                assert json.loads(process.stdout.readline())["ui"]
                process.terminate()
                assert process.wait(60) == 0
        elif words[0] == "serve":
            with served(words[1]) as (_, address):  # on loopback
                assert classmill.Grader(words[1], **address).dataset()
        elif words[:2] == ["bench", "calibrate"]:
            oracle, turns = endpoint.reply, cycle([True, False])
            endpoint.reply = lambda *asked: oracle(*asked) if next(turns) else "No."  # noqa: B023
            cli(*words, "--concurrency", 1)
            endpoint.reply = oracle
        elif "publish" in words[:2]:  # the Hub's client reads its address on import
            run_process(*words)
        elif words[:2] == ["bench", "mine"]:
            cli(*words, status=3)  # the stand-ins hold too few classes
            endpoint.reply = Oracle(classmill.scan(table="problems").collect().to_dicts())
        else:
            cli(*words)
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/guides/training.md").read_text(), re.S)[1],
        {},
    )
    rates = classmill.connect().sql("SELECT benchmark, pass_at_1 FROM runs ORDER BY ALL").fetchall()
    of_real = [0.5, 1, 1]  # the calibration, and two strategies
    assert rates == [
        *[("classeval", 1)] * 2,
        *[("fresh@1", 1), ("live@1", 1)],
        *((name, rate) for name in ("real", "training") for rate in of_real),
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("project_index", "bubblewrap")
def test_the_worked_problem_shows_what_its_commands_print(cli):
    shutil.copytree(ROOT / "examples", "examples")
    page = "docs/worked-problem.md"
    *commands, query = (words for _, *words in commands_in(page))
    printed = [cli(*words).out for words in (*commands, [*query, "--format", "csv"])]
    real = "\n".join([*printed, Path("examples/pantry/pantry.py").read_text()])
    shown = re.findall(r"```(?:python|text)\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert len(shown) == 4
    assert [one for one in shown if " ".join(one.split()) not in " ".join(real.split())] == []
