"""One package, surveyed once, and mined at every size."""

import sys
from pathlib import Path

import pytest

import classmill
from classmill.environments.project import ProjectEnvironments
from classmill.harness.suite import Suite
from classmill.problems.benchmarks import load_benchmark
from tests.support import live
from tests.support.benchmarks import fenced
from tests.support.commands import query, run_process
from tests.support.depot import LEDGER, NEW, OLD, RATES, TAKE
from tests.support.machine import CLASSMILL
from tests.support.package_index import PackageIndex
from tests.support.projects import offer_wheels
from tests.support.releases import cut, dropped_of
from tests.support.repositories import Repository
from tests.support.stores import open_store

pytestmark = pytest.mark.slow
CUTOFF = "2024-01-01"
_made = {}


@pytest.fixture
def repository(cli, bubblewrap, monkeypatch, tmp_path_factory):
    if not _made:
        _made["folder"] = tmp_path_factory.mktemp("depot")
    monkeypatch.setenv("CLASSMILL_STORE", str(_made["folder"] / "store"))
    if "repository" not in _made:
        with PackageIndex() as index:
            offer_wheels(index)
            _made["index"] = f"{index.url}/simple/"
            monkeypatch.setenv("CLASSMILL_INDEX_URL", _made["index"])
            own = Repository(_made["folder"] / "depot")
            own.commit(OLD, "2020-01-01")
            own.commit(NEW, "2024-02-10")
            cli("build", own.path, "--updated-after", CUTOFF)
            cli("bench", "mine", "methods", "--size", "method", "--count", 9, status=3)
        _made["repository"] = own
    monkeypatch.setenv("CLASSMILL_INDEX_URL", _made["index"])
    # Every other size must make do with that environment and its survey.
    monkeypatch.setattr(ProjectEnvironments, "resolve", None)
    return _made["repository"]


@pytest.fixture
def component(cli, repository, monkeypatch):
    if "component" not in _made:
        with monkeypatch.context() as patch:
            patch.setattr(Suite, "survey", None)
            words = "--size", "component", "--min-lines", 5, "--count", 2
            cli("bench", "mine", "parts", *words)
        _made["component"] = by_name("parts")["Ledger"]
    return _made["component"]


def by_name(benchmark):
    problems = load_benchmark(open_store(), benchmark).problems
    return {one.task_id.partition("_")[0]: one for one in problems}


def rejected(benchmark):
    rows = query(
        f"SELECT class_name, method, step FROM rejected_problems WHERE benchmark = '{benchmark}'"
    )
    return {
        ".".join(filter(None, (name.rpartition(".")[2], method))): step
        for name, method, step in rows
    }


def scored(benchmark, problem, *answers):
    samples = [
        {"task_id": problem.task_id, **({"completion": one} if isinstance(one, str) else one)}
        for one in answers
    ]
    run_id = classmill.evaluate(benchmark, samples, metrics=("rouge_l",))["run_id"]
    rows = classmill.connect().sql(f"FROM sample_results WHERE run_id = '{run_id}' ORDER BY sample")
    return rows.pl().to_dicts()


def test_each_method_meets_the_gates_and_is_dated_by_itself(cli, repository):
    rows = query(
        "SELECT holes[1], lines_to_write, new_after::DATE::TEXT FROM problems WHERE size = 'method' AND benchmark = 'methods'"
    )
    assert sorted(rows) == [
        ("depot/ledger.py::Ledger.add", 6, None),
        ("depot/ledger.py::Ledger.take", 7, "2024-02-01"),
        ("depot/ledger.py::Ledger.worth", 5, None),
    ]
    lost = rejected("methods")
    assert (lost["Ledger.describe"], lost["Ledger.label"]) == ("no_tests", "underspecified")
    assert lost.get("Scale.weigh", lost.get("AsyncScale.weigh")) == "twin"
    assert query("SELECT problems FROM repository_yield WHERE benchmark = 'methods'") == [(3,)]
    new = "bench", "mine", "new", "--size", "method", "--written-after", CUTOFF, "--count", 1
    assert cli.json(*new)["problems"] == 1 and list(by_name("new")) == ["Ledger.take"]
    again = run_process(
        *new, "--json", command=[sys.executable, "-X", "importtime", *CLASSMILL[1:]]
    )
    assert again.json["problems"] == 1 and " prefect\n" not in again.err
    assert cli.json(*new[:-1], 2, status=3)["flow_run_id"]  # other flags are no repeat


def test_a_method_is_taken_from_any_reply(cli, repository, monkeypatch):
    problem = by_name("methods")["Ledger.take"]
    prompt = cli("bench", "show", "methods", problem.task_id).out
    assert "the method `Ledger.take`" in prompt and LEDGER in prompt and "held <" not in prompt
    take = TAKE.partition("\n    def label")[0]
    helped = take.replace("self.limit - self._room_for(_key(name))", "self._held(name)")
    helped += "\n    def _held(self, name):\n        return self._counts.get(_key(name), 0)\n"
    monkeypatch.setattr(Suite, "survey", None)  # a helper is no change to the rest of the project
    rows = scored(
        "methods",
        problem,
        {"files": {"depot/ledger.py": f"{LEDGER}    # Nor is a comment.\n{TAKE}"}},
        fenced(problem.holes[0].code),
        f"Here:\n{fenced(helped)}",
        fenced(LEDGER.replace("count = room", "count = 0") + TAKE),  # only the method is taken
        fenced(take.replace("held < count", "held <= count")),
        fenced(problem.holes[0].stub),
    )
    assert [row["passed"] for row in rows] == [True, True, True, True, False, False]
    assert [round(row["partial_credit"], 2) for row in rows[3:]] == [1, 0.83, 0]
    assert rows[1]["rouge_l"] == rows[3]["rouge_l"] == 1 > rows[5]["rouge_l"]
    refusal = cli(
        "generate", "methods", "--model", "m@http://127.0.0.1:9", "--strategy", "top-down", status=2
    )
    assert "not for a method" in refusal.err


def test_a_class_is_given_its_weakly_tested_methods(cli, repository):
    cli("bench", "mine", "classes", "--in-project", "--count", 1, "--max-lines", 30)
    problem = by_name("classes")["Ledger"]
    assert problem.anatomy.given_methods == ["describe"] and "sorted(" in problem.skeleton
    assert problem.proof.branch_coverage >= 0.8 and problem.is_specified
    assert not [test for test in problem.home.tests if "unfair" in test]
    too_long = cli.json(
        "bench", "mine", "short", "--in-project", "--count", 1, "--max-lines", 20, status=3
    )
    assert too_long["problems"] == 0 and rejected("short") == {"Ledger": "lines"}


def test_a_component_has_its_collaborators_and_hides_its_design(cli, component):
    assert [hole.site.label for hole in component.holes] == [
        *("depot/ledger.py::_key", "depot/ledger.py::Ledger", "depot/rates.py::rebate")
    ]
    prompt = cli("bench", "show", "parts", component.task_id).out
    assert "self.limit = limit" in prompt and "def shout" in prompt and "total // 10" not in prompt
    assert not [name for name in ("_key", "_room_for") if name in prompt]
    assert not [test for test in component.home.tests if "unfair" in test or "private" in test]
    (twins,) = (one for name, one in by_name("parts").items() if "Scale" in name)
    assert [hole.name for hole in twins.holes] == ["Scale", "AsyncScale"]
    assert cli.json("bench", "check", "parts", "--repeats", 1)["warnings"] == []


OWN_DESIGN = (LEDGER + TAKE).replace("_key", "_plain").replace("_room_for", "_free")
RIGHT = f"depot/ledger.py\n{fenced(OWN_DESIGN)}\nAnd **rates.py**:\n{fenced(RATES)}"


def test_a_component_is_graded_from_a_reply_a_patch_and_a_workspace(cli, component):
    cli("bench", "workspace", "parts", component.task_id, "--out", "work")
    assert "_room_for" not in "".join(path.read_text() for path in Path("work").rglob("*.py"))
    assert "`rebate` in `depot/rates.py`" in Path("work/TASK.md").read_text()
    files = {"depot/ledger.py": OWN_DESIGN, "depot/rates.py": RATES}
    rows = scored("parts", component, RIGHT, {"files": files}, fenced(OWN_DESIGN), "No.")
    assert [row["passed"] for row in rows] == [True, True, False, False]
    assert rows[3]["partial_credit"] == 0 and 0.5 < rows[2]["partial_credit"] < 1
    with classmill.Grader("parts") as grader:
        apart = f"depot/_own.py\n{fenced('ONE = 1')}\n"
        apart += RIGHT.replace("def rebate", "from depot._own import ONE\ndef rebate")
        assert grader.reward([RIGHT, fenced(RATES), apart], [component.task_id] * 3) == [1, 0, 1]


def test_a_component_is_asked_for_file_by_file_and_described_in_parts(
    cli, component, endpoint, monkeypatch
):
    def reply(prompt, _):
        if prompt.startswith("A programmer"):
            is_first = "was refused" not in prompt and "def _key" in prompt
            return "It calls _room_for." if is_first else "It counts goods."
        if "Now write only" not in prompt:
            return RIGHT
        return fenced(RATES if "only `rebate`" in prompt else OWN_DESIGN)

    endpoint.reply = reply
    asking = "generate", "parts", "--model", "m", "--eval", "--metrics", "none"
    run_id = cli.json(*asking, "--strategy", "incremental")["eval"]["run_id"]
    passed = query(f"SELECT task_id FROM sample_results WHERE run_id = '{run_id}' AND passed")
    assert passed == [(component.task_id,)]
    monkeypatch.setenv("CLASSMILL_MAX_PROMPT_TOKENS", "10")
    assert "bench workspace" in cli(*asking, status=2).err

    monkeypatch.setattr("classmill.mining.describing._LINES_OF_A_PART", 10)
    words = (
        "--size",
        "component",
        "--min-lines",
        20,
        "--count",
        1,
        "--describe",
        "m",
        "--solver",
        "m",
    )
    cli("bench", "mine", "described", *words)
    problem = by_name("described")["Ledger"]
    assert problem.notes.model_description.count("It counts goods.") == 2
    assert (
        "_room_for" not in problem.notes.model_description and problem.proof.blind_solution_passes
    )


def test_every_size_travels_and_is_kept_out_of_a_release(cli, component):
    cli("bench", "export", "parts", "--as", "bundle", "--out", "bundle")
    cli("bench", "import", "bundle", "--store", "theirs")
    columns = "SELECT task_id, size, holes, lines_to_write FROM problems WHERE benchmark = 'parts' ORDER BY ALL"
    assert query(columns, "theirs") == query(columns)
    cli("bench", "export", "methods", "--as", "harbor", "--out", "tasks")
    assert len(list(Path("tasks").iterdir())) == 3
    cli("report", "--out", "report.html")
    free = Repository(Path("other").resolve())
    free.commit({**OLD, "depot/ledger.py": "class Free:\n    def one(self):\n        return 1\n"})
    cli("build", free.path)
    cut()
    assert {name for name, (why, _) in dropped_of().items() if why == "contaminated"} == {
        *("Ledger", "Scale", "AsyncScale")
    }
    cli("remove", free.path)


@pytest.mark.usefixtures("bubblewrap", "project_index")
def test_a_new_method_of_an_old_class_makes_an_edition(cli):
    (own := Repository(Path("depot").resolve())).commit(OLD, "2020-01-01")
    own.commit({"NOTES.md": "Nothing new."}, "2024-02-10")
    assert live.start(cli, [own], "--size", "method")["problems"] == 0
    own.commit(NEW, "2024-05-20")
    assert cli.json("bench", "update", "live")["edition"] == 1
    assert list(by_name("live")) == ["Ledger.take"]
