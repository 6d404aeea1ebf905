"""Young repositories: each is installed as its authors do, and what is lost has its true cause."""

import json
from pathlib import Path

import pytest

import classmill
from classmill.core.errors import UsageError
from classmill.core.recipes import recipes_in
from classmill.core.settings import load_settings
from classmill.environments.project import ProjectEnvironments
from classmill.harness.suite import Suite
from tests.support.commands import query
from tests.support.projects import (
    MINE,
    checks,
    gauge,
    passing,
    problems,
    pyproject,
    pytest_wheel,
    suite_for,
)
from tests.support.releases import MIT
from tests.support.stores import fill_store

pytestmark = pytest.mark.usefixtures("bubblewrap", "project_index")
APPLICATION = (
    '[project]\nname = "app"\nversion = "1"\ndependencies = [{}]\n[tool.uv]\npackage = false\n'
)


def flat(name, before="", **more):
    return {"m.py": gauge(name), "test_m.py": before + suite_for("m", name), **more}


def package(folder, name, more="", before=""):
    own = name.lower()
    return {
        f"{folder}pyproject.toml": pyproject(own, more),
        f"{folder}src/{own}/__init__.py": before + gauge(name),
        f"{folder}tests/test_it.py": suite_for(own, name),
    }


def uv_lock(**versions):
    return "".join(f'[[package]]\nname = "{k}"\nversion = "{v}"\n' for k, v in versions.items())


def surveyed(cli, *words):
    rows = cli.json("bench", "survey", *words)["repository_yield"]
    return {row["repository_name"].rpartition("/")[2]: row for row in rows}


@pytest.mark.slow
def test_every_package_of_a_tree_is_tried_and_mining_reuses_that(cli, tmp_path, index, monkeypatch):
    index.offer("core", "99", {"core.py": ""})
    workspace = {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]',
        **package("libs/a/", "Core"),
        **package("libs/b/", "Plugin", 'dependencies = ["core>=9"]', "from core import Core\n"),
    }
    apart = {
        **package("one/", "Left"),
        **package("two/", "Right", 'dependencies = ["left"]', "import left\n"),
        "three/m.py": gauge("Unbuilt"),
        "three/test_m.py": suite_for("m", "Unbuilt"),
        "three/setup.py": "raise RuntimeError('no compiler')",
    }
    asking = "from importlib.metadata import version\nversion('inner')\n"
    inner = package("lib/", "Inner", before=asking) | {"lib/setup.py": "raise RuntimeError"}
    on_top = {path.replace("lib/tests", "tests"): text for path, text in inner.items()}
    fill_store(tmp_path, {"workspace": workspace | MIT, "apart": apart, "on_top": on_top})
    rows = surveyed(cli, "--workers", 2)
    counts = {k: (v["tests_passed"], v["candidates"], v["promising"]) for k, v in rows.items()}
    assert counts == {"workspace": (2, 2, 2), "apart": (2, 3, 2), "on_top": (1, 1, 1)}
    assert rows["apart"]["cause"].startswith("our failure: in three/")
    assert "no compiler" in Path(rows["apart"]["log"]).read_text()
    assert not [one for one in index.requests if "core" in one.path or "left" in one.path]

    with monkeypatch.context() as patch:
        patch.setattr(ProjectEnvironments, "install", None)
        patch.setattr(Suite, "survey", None)
        said = cli(*MINE, 9, "--workers", 2, status=3).out
    assert sorted(problems()) == ["Core", "Inner", "Left", "Plugin", "Right"]
    line = next(one for one in said.splitlines() if "code/apart" in one)
    assert line.split()[1:6] == ["2", "of", "2", "3", "2"] and rows["apart"]["log"] in line
    assert line in cli("status").out
    assert query("SELECT sum(problems), count(*) FROM repository_yield") == [(5, 3)]

    cli("bench", "export", "b", "--as", "bundle", "--out", "bundle")
    cli("bench", "import", "bundle", "--store", "theirs")
    assert (
        cli.json("bench", "check", "b", "--store", "theirs", "--quick", "--repeats", 1)["proven"]
        == 2
    )


@pytest.mark.slow
def test_a_lock_is_honoured_and_one_that_cannot_be_met_is_a_row(cli, tmp_path, index):
    for version in ("1", "2"):
        index.offer("aid", version, {"aid.py": f"VERSION = {version}"})
    tools = {"pytest": pytest_wheel(9).name.split("-")[1]}
    own = {"pyproject.toml": APPLICATION.format('"aid"')}
    wants_the_first = "import aid\nassert aid.VERSION == 1\n"
    repositories = {
        "locked": flat("Ash", wants_the_first) | own | {"uv.lock": uv_lock(aid=1, **tools)},
        "unmet": flat("Elm") | own | {"uv.lock": uv_lock(aid=7, **tools)},
    }
    fill_store(tmp_path, repositories)
    rows = surveyed(cli, "--workers", 2)
    assert (rows["locked"]["promising"], rows["locked"]["cause"]) == (1, None)
    assert rows["unmet"]["cause"].startswith("our failure: its lock, uv.lock, cannot be met")
    assert query("SELECT versions FROM environments WHERE status = 'ready'") == [("locked",)]


@pytest.mark.slow
def test_more_of_what_is_declared_is_tried_and_nothing_else(cli, tmp_path, index):
    for name in ("coverage", "obscure", "evil"):
        index.offer(name, "1", {f"{name.replace('obscure', 'hidden')}.py": ""})
    index.offer("pytest-cov", "1", {}, requires=["coverage"])
    groups = "[dependency-groups]\n"
    repositories = {
        "tool": flat(
            "Ash",
            **{"conftest.py": "import coverage", "pyproject.toml": f'{groups}dev = ["pytest-cov"]'},
        ),
        "group": flat("Elm", "import hidden\n", **{"pyproject.toml": f'{groups}web = ["obscure"]'}),
        "undeclared": flat("Fir", "import evil\n", **{"test_other.py": "def test_other(): pass"})
        | {"test_more.py": "import evil\ndef test_one(): pass"},
    }
    fill_store(tmp_path, repositories)
    rows = surveyed(cli, "--workers", 2)
    assert [rows[name]["promising"] for name in repositories] == [1, 1, 0]
    assert rows["undeclared"]["cause"].startswith("our failure: its tests fail here")
    assert not [one for one in index.requests if "evil" in one.path]
    states = dict(query("SELECT repository_name, status FROM environments"))
    assert states["local:code/undeclared"] == "failing"
    assert query("SELECT DISTINCT versions FROM environments") == [("undated",)]


@pytest.mark.slow
def test_blocked_plugins_and_absent_tools_cost_no_test(cli, tmp_path):
    fixtures = "cache, record_property, worker_id, record_testsuite_property"
    body = "    cache.set('a', [1])\n    record_property('a', worker_id)\n"
    body += "    assert cache.get('a', 0) == [1]\n"
    files = {
        "m.py": gauge("Ash"),
        "test_m.py": f"import os\nfrom m import Ash\ndef test_it({fixtures}):\n{body}"
        f"    assert os.path.isfile(os.environ['OWN'])\n{checks('Ash')}",
        "tox.ini": "[testenv]\nsetenv = OWN={toxinidir}/m.py\n"
        "[pytest]\nfilterwarnings =\n  error\n  ignore::absent_tool.ItsWarning\n",
    }
    fill_store(tmp_path, {"one": files})
    cli(*MINE, 1)
    assert passing("Ash", {"right": gauge("Ash")}) == {"right"}


@pytest.mark.slow
def test_a_recipe_repairs_a_repository_and_travels(cli, tmp_path, index):
    index.offer("aid", "1", {"aid.py": ""})
    needs = "import aid, os\nassert os.environ['APP_MODE'] == 'test'\n"
    files = {"m.py": gauge("Ash"), "checks/unit.py": needs + suite_for("m", "Ash"), **MIT}
    fill_store(tmp_path, {"one": files | {"pytest.ini": "[pytest]\npython_files = *.py"}})
    assert surveyed(cli)["one"]["cause"] == "no tests: it ships no tests"
    recipe = '[recipes."local:code/one"]\npackages = ["aid"]\ntests = ["{}"]\n'
    recipe += 'env = {{ APP_MODE = "test"{} }}\n'
    Path("classmill.toml").write_text(recipe.format("absent", "") + '[recipes."o/gone"]\n')
    done = cli("bench", "survey")
    assert "recipe for o/gone" in done.err and "names absent" in done.out
    key = ', API_TOKEN = "ghp_' + "a1B2c3D4e5F6" * 3 + '"'
    Path("classmill.toml").write_text(recipe.format("checks", key))
    cli(*MINE, 1)
    export = "bench", "export", "b", "--as", "bundle", "--out", "bundle"
    assert "the variable API_TOKEN" in cli(*export, status=1).err
    cli(*export, "--allow-secret", "local:code/one")
    Path("classmill.toml").unlink()
    cli("bench", "import", "bundle", "--store", "theirs")
    with classmill.Grader("b", "theirs") as grader:
        assert grader.reward([gauge("Ash")], [problems()["Ash"]["task_id"]]) == [1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('instal = ["a"]', "no key 'instal'"),
        ("python = 3.10", "in quotes"),
        ('install = ["../a"]', "not inside"),
        ('packages = ["a @ https://example.invalid/a.zip"]', "not a package of an index"),
        ('packages = ["--index-url=x"]', "not a package of an index"),
        ('env = { LD_PRELOAD = "x" }', "cannot set LD_PRELOAD"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(line, cause):
    Path("classmill.toml").write_text(f'[recipes."o/r"]\n{line}')
    with pytest.raises(UsageError, match=f"for o/r: .*{cause}"):
        load_settings()


def test_a_recipe_as_people_type_it_reaches_a_scheduled_run(monkeypatch):
    Path("classmill.toml").write_text("[recipes.'o/r']\nInstall = '.\\libs\\a\\'\nenv.N = 1")
    (recipe,) = recipes_in((settings := load_settings()).recipes).values()
    assert (recipe.install, recipe.env) == (["libs/a/"], {"N": "1"})
    Path("classmill.toml").unlink()
    monkeypatch.setenv("CLASSMILL_RECIPES", settings.as_environment()["CLASSMILL_RECIPES"])
    assert json.loads(load_settings().recipes) == json.loads(settings.recipes)


@pytest.mark.slow
def test_a_survey_with_more_time_goes_on_from_the_first(cli, tmp_path, monkeypatch):
    busy = "import pytest, time\n@pytest.mark.parametrize('n', range(8))\ndef test_busy(n):\n"
    busy += "    end = time.process_time() + 0.5\n    while time.process_time() < end: pass\n"
    weak = {
        "w.py": gauge("Weak"),
        "test_w.py": "from w import Weak\ndef test_it(): Weak().weak_0(1)",
    }
    fill_store(tmp_path, {"slow": flat("Ash", busy), "weak": weak})
    rows = surveyed(cli, "--suite-seconds", 2)
    assert rows["slow"]["cause"].startswith("our failure: its tests did not all run")
    assert rows["weak"]["cause"].startswith("weak tests: ")
    assert query("SELECT sum(unseen), count(*) FILTER (is_cut_off) FROM surveys") == [(1, 1)]
    monkeypatch.setenv("CLASSMILL_SUITE_SECONDS", "2")
    assert cli.json(*MINE, 1, status=3)["problems"] == 0
    # With the time that is added, it could not start again from the first test.
    row = surveyed(cli, "local:code/slow", "--suite-seconds", 5.9)["slow"]
    assert (row["tests_passed"], row["tests_run"], row["promising"]) == (9, 9, 1)
    assert cli.json(*MINE, 1)["problems"] == 1
