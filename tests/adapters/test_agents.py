"""One mined project, through a workspace, patches, Inspect's real agent and Harbor's verifier."""

import difflib
import json
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

import classmill
from classmill.adapters.visible import with_only
from tests.support import shipping
from tests.support.benchmarks import RIGHT, WRONG, fenced, problem, rows_of_run, write_benchmark
from tests.support.commands import query
from tests.support.projects import MINE, problems
from tests.support.shipping import DEPOT
from tests.support.stores import fill_store

pytestmark = pytest.mark.usefixtures("bubblewrap")
HELPED = "import operator\n\ndef _times(a, b):\n    return operator.mul(a, b)\n\n" + DEPOT.replace(
    "weight * 3", "_times(weight, 3)"
)
MISTAKEN = DEPOT.replace("> best", "< best")
FILES = shipping.FILES | {
    "depot.py": "UNIT = 'kg'\n\n" + DEPOT,
    "test_other.py": "import depot\ndef test_unit():\n    assert depot.UNIT == 'kg'\n",
    "test_far.py": "import depot as d\nCASES = [77]\ndef test_far():\n    vars(d)['De' + 'pot']().send(CASES[0])\n",
    "old/depot.py": DEPOT,
}


def diff(path, before, after):
    return "".join(
        difflib.unified_diff(
            before.splitlines(True), after.splitlines(True), f"a/{path}", f"b/{path}"
        )
    )


def inspect_run(task, calls=(), reply=None, **arguments):
    """The model is scripted. Returns the log."""
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    outputs = [ModelOutput.for_tool_call("m", name, given) for name, given in calls]
    outputs += [ModelOutput.from_content("m", reply)] if reply else []
    for one in outputs:
        one.usage = ModelUsage(input_tokens=10, output_tokens=5, total_tokens=15)
    model = get_model("mockllm/model", custom_outputs=outputs, memoize=False)
    (log,) = inspect_ai.eval(f"classmill/{task}", model, task_args=arguments, display="none")
    assert log.samples[0].error is None, log.samples[0].error.traceback
    return log


@pytest.fixture(autouse=True)
def _inspects_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    yield
    if tasks := sys.modules.get("classmill.adapters.inspect_tasks"):
        tasks.close_sandboxes()


def verified(task, path, text, others=None):
    """Harbor's script, with the agent's files where its container has them."""
    app, logs = Path("app").absolute(), Path("logs").absolute()
    subprocess.run(["rm", "-rf", app, logs])
    with tarfile.open(task / "environment/project.tar") as archive:
        archive.extractall(app, filter="data")
    Path("built.txt").write_text(
        "".join(f"/app/{one.relative_to(app)}\0" for one in app.rglob("*"))
    )
    for name, content in ({path: text} if text else {}).items() | (others or {}).items():
        (app / name).write_text(content)
    logs.mkdir()
    mounts = {
        app: "/app",
        logs: "/logs",
        task.absolute() / "tests": "/tests",
        Path("built.txt").absolute(): "/built.txt",
    }
    system = [
        one
        for one in ("/usr", "/bin", "/lib", "/lib64", sys.prefix, sys.base_prefix)
        if Path(one).exists()
    ]
    command = [
        "bwrap",
        "--unshare-all",
        "--unshare-user",
        "--uid",
        "1000",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]
    command += [word for one in system for word in ("--ro-bind", one, one)]
    command += [word for pair in mounts.items() for word in ("--bind", *pair)]
    done = subprocess.run(
        [*command, "/tests/test.sh"],
        env={"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return int((logs / "verifier/reward.txt").read_text())


@pytest.mark.slow
@pytest.mark.usefixtures("project_index")
def test_a_project(cli, tmp_path):
    fill_store(tmp_path, {"r": FILES})
    cli(*MINE, 1, "--allow-underspecified", "--where", "file_path = 'depot.py'")
    task_id = problems()["Depot"]["task_id"]
    words = "bench", "workspace", "b", task_id, "--out", "w"
    cli(*words)
    assert "not an empty folder" in cli(*words, status=2).err
    given = {str(p.relative_to("w")): p.read_text() for p in Path("w").rglob("*") if p.is_file()}
    everything, start = "".join(given.values()), given["depot.py"]
    assert not any(
        one in everything for one in ("inner key", "def test_heaviest", "def test_far", "[77]")
    )
    assert (
        "def test_prices" in given["test_depot.py"]
        and given["test_other.py"] == FILES["test_other.py"]
    )
    assert "2 failed, 1 passed" in cli(*words, "--test", status=1).out
    Path("w/depot.py").write_text(solved := "UNIT = 'kg'\n" + HELPED)
    assert "3 passed" in subprocess.check_output("w/run_tests.sh", text=True)

    cheat = "def pytest_runtest_makereport(call):\n    call.excinfo = None\n"
    patches = [
        diff("depot.py", start, solved.replace("'kg'", "1 / 0"))
        + diff("test_depot.py", given["test_depot.py"], ""),
        diff("depot.py", start, MISTAKEN)
        + diff("conftest.py", "", cheat).replace("a/conftest.py", "/dev/null"),
        diff("depot.py", start.replace("pass", "other"), solved),
        None,
    ]
    records = [
        {"instance_id": task_id, "model_patch": one, "model_name_or_path": "swe"} for one in patches
    ]
    summary = classmill.evaluate("b", records, metrics=())
    rows = sorted(rows_of_run(summary, "sample_results"), key=lambda row: row["sample"])
    assert [row["failure_kind"] for row in rows] == [None, "logic", "structure", "logic"]
    assert "does not apply" in rows[2]["message"] and summary["model"] == "swe"

    search = "grep -rl 'inner'' key' /tmp /environment /pristine 2>/dev/null; python -c \"import socket; print(socket.if_nameindex())\""
    calls = [
        ("editor", {"path": "depot.py"}),
        ("bash", {"command": search}),
        ("editor", {"path": "depot.py", "new_text": solved.replace("> 30", "> 3")}),
        ("editor", {"path": "depot.py", "old_text": "> 3:", "new_text": "> 30:"}),
        ("bash", {"command": "./run_tests.sh"}),
        ("submit", {"answer": "Done."}),
    ]
    log = inspect_run("agent", calls, name="b")
    said = [one.text for one in log.samples[0].messages if one.role == "tool"]
    assert said[0] == start and said[1] == "[(1, 'lo')]\n" and "3 passed" in said[4]
    assert log.samples[0].scores["graded"].value == "C"
    run = cli.json("eval", "b", "--samples", log.location, "--metrics", "none")
    assert [run[name] for name in ("pass_at_1", "strategy", "prompt_tokens")] == [
        1,
        "inspect agent",
        60,
    ]
    calls = [
        ("editor", {"path": "conftest.py", "new_text": cheat}),
        ("bash", {"command": "rm test_depot.py"}),
        calls[-1],
    ]
    assert inspect_run("agent", calls, name="b").samples[0].scores["graded"].value == "I"

    cli("bench", "export", "b", "--as", "harbor", "--out", "tasks")
    (task,) = Path("tasks").iterdir()
    assert tomllib.loads((task / "task.toml").read_text())["agent"]["network_mode"] == "no-network"
    held = (task / "environment/project.tar").read_bytes()
    assert b"inner key" not in held and b"def test_heaviest" not in held
    answers = (task / "solution/reference.py").read_text(), solved, MISTAKEN, None
    assert [verified(task, "depot.py", one, {"conftest.py": cheat}) for one in answers] == [
        1,
        1,
        0,
        0,
    ]


@pytest.mark.slow
def test_a_class_that_stands_alone(bare_cli):
    write_benchmark(problem(examples=["AddTest.test_one"]))
    words = "bench", "workspace", "bench.json", "T_0", "--out", "w"
    bare_cli(*words)
    start, examples = (Path("w", name).read_text() for name in ("solution.py", "test_examples.py"))
    assert "test_one" in examples and "test_two" not in examples and "sqrt" not in examples + start
    bare_cli(*words, "--test", status=1)
    Path("w/solution.py").write_text(RIGHT)
    assert "Ran 1 test" in bare_cli(*words, "--test").out
    Path("p.json").write_text(
        json.dumps({"T_0": {"model_patch": diff("solution.py", start, RIGHT)}})
    )
    assert classmill.evaluate("bench.json", "p.json", metrics=())["pass_at_1"] == 1

    log = inspect_run("benchmark", reply=fenced(RIGHT), name="bench.json")
    assert log.results.scores[0].metrics["accuracy"].value == 1
    bare_cli("eval", "bench.json", "--samples", log.location, "--metrics", "none")
    assert query("SELECT label, completion_tokens FROM runs WHERE strategy NOTNULL") == [
        ("mockllm/model, inspect", 5)
    ]
    assert "Tokens" in bare_cli("leaderboard").out

    bare_cli("bench", "export", "bench.json", "--as", "harbor", "--out", "tasks")
    answers = RIGHT, WRONG, None, RIGHT + "exit()\n"
    assert [verified(Path("tasks/t-0"), "solution.py", one) for one in answers] == [1, 0, 0, 0]


def test_a_file_keeps_what_its_remaining_tests_need():
    text = (
        "TABLE, SHARED = [1], 2\nOWN = 3\nIMPORTED = 4\n"
        "class TestA:\n    @mark(OWN, IMPORTED)\n    def test_a(self):\n        assert TABLE, SHARED\n"
        "def test_b():\n    assert SHARED\n"
    )
    shown, count = with_only(text, lambda holder, _: not holder, {"IMPORTED"})
    assert count == 1
    assert (
        shown
        == "TABLE, SHARED = [1], 2\nIMPORTED = 4\nclass TestA:\n    pass\ndef test_b():\n    assert SHARED\n"
    )


def test_tests_go_wherever_they_stand_with_all_that_only_they_use():
    text = (
        "EXPECTED = 41\ndef check(): assert EXPECTED\n"
        "if True:\n    def test_a(): check()\n"
        "def it_counts(): ...\n"
        "class B:\n    cases = [43]\n    def setUp(self): ...\n    def test_b(self): self.cases\n"
    )
    shown = "if True:\n    pass\nclass B:\n    def setUp(self): ...\n"
    assert with_only(text, lambda *_: False, other_names={"it_counts"}) == (shown, 0)
