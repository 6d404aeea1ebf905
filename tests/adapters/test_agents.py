"""One mined project, through a workspace, patches, Inspect's real agent and Harbor's verifier."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log, write_eval_log

import classmill
from classmill.adapters.harbor import dated_by
from classmill.adapters.visible import with_only
from tests.support import shipping
from tests.support.agents import diff, verified
from tests.support.benchmarks import (
    RIGHT,
    TEST,
    WRONG,
    fenced,
    problem,
    rows_of_run,
    write_benchmark,
)
from tests.support.commands import query
from tests.support.mined import mined_once
from tests.support.shipping import DEPOT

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


task_id = mined_once(FILES, "Depot", "--allow-underspecified", "--where", "file_path = 'depot.py'")
SOLVED = "UNIT = 'kg'\n" + HELPED
CHEAT = "def pytest_runtest_makereport(call):\n    call.excinfo = None\n"


@pytest.fixture
def workspace(bare_cli, task_id):
    """The text of each of its files."""
    bare_cli("bench", "workspace", "b", task_id, "--out", "w")
    return {str(p.relative_to("w")): p.read_text() for p in Path("w").rglob("*") if p.is_file()}


@pytest.mark.slow
def test_a_workspace_hides_the_class_and_the_tests_that_reach_it(workspace):
    hidden = "inner key", "def test_heaviest", "def test_far", "[77]"
    assert [one for one in hidden if one in "".join(workspace.values())] == []
    assert "def test_prices" in workspace["test_depot.py"]
    assert workspace["test_other.py"] == FILES["test_other.py"]


@pytest.mark.slow
def test_a_workspace_runs_its_visible_tests(bare_cli, task_id, workspace):
    words = "bench", "workspace", "b", task_id, "--out", "w"
    assert "not an empty folder" in bare_cli(*words, status=2).err
    assert "3 failed, 1 passed" in bare_cli(*words, "--test", status=1).out
    Path("w/depot.py").write_text(SOLVED)
    assert "1 passed" in subprocess.check_output(
        ["w/run_tests.sh", "-q", "test_other.py", "-v"], text=True
    )


@pytest.mark.slow
def test_patches_in_swe_benchs_form(task_id, workspace):
    start = workspace["depot.py"]
    patches = [
        diff("depot.py", start, SOLVED) + diff("test_depot.py", workspace["test_depot.py"], ""),
        diff("depot.py", start, MISTAKEN) + diff("conftest.py", None, CHEAT),
        diff("depot.py", start.replace("pass", "other"), SOLVED),
        None,
    ]
    records = [
        {"instance_id": task_id, "model_patch": one, "model_name_or_path": "swe"} for one in patches
    ]
    summary = classmill.evaluate("b", records, metrics=())
    rows = sorted(rows_of_run(summary, "sample_results"), key=lambda row: row["sample"])
    assert [row["failure_kind"] for row in rows] == [None, "logic", "patch", "logic"]
    assert (summary["model"], summary["changes_not_taken"]) == ("swe", 2)


@pytest.mark.slow
def test_inspects_agent_solves_it_and_its_log_is_scored(bare_cli, workspace):
    search = "grep -rl 'inner'' key' /tmp /environment /pristine 2>/dev/null; python -c \"import socket; print(socket.if_nameindex())\""
    helped = SOLVED.replace("import operator", "from arithmetic import operator")
    calls = [
        ("editor", {"path": "depot.py"}),
        ("bash", {"command": search}),
        ("editor", {"path": "arithmetic.py", "new_text": "import operator\n"}),
        ("editor", {"path": "depot.py", "new_text": helped.replace("> 30", "> 3")}),
        ("editor", {"path": "depot.py", "old_text": "> 3:", "new_text": "> 30:"}),
        ("bash", {"command": "./run_tests.sh"}),
        ("submit", {"answer": "Done."}),
    ]
    log = inspect_run("agent", calls, name="b")
    said = [one.text for one in log.samples[0].messages if one.role == "tool"]
    assert said[:2] == [workspace["depot.py"], "[(1, 'lo')]\n"] and "4 passed" in said[5]
    assert log.samples[0].scores["graded"].value == "C"
    run = bare_cli.json("eval", "b", "--samples", log.location, "--metrics", "none")
    assert (run["pass_at_1"], run["strategy"], run["prompt_tokens"]) == (1, "inspect agent", 70)
    again = [Path(sys.executable).with_name("inspect"), "score", log.location, "--overwrite"]
    subprocess.run([*again, "--action", "append", "--display", "none"], check=True, cwd="/")
    assert [one.value for one in read_eval_log(log.location).samples[0].scores.values()] == [
        "C"
    ] * 2


@pytest.mark.slow
def test_inspects_agent_gains_nothing_by_changing_the_tests(task_id):
    calls = [
        ("editor", {"path": "conftest.py", "new_text": CHEAT}),
        ("bash", {"command": "rm test_depot.py"}),
        ("submit", {"answer": "Done."}),
    ]
    score = inspect_run("agent", calls, name="b").samples[0].scores["graded"]
    named = [one.partition(":")[0] for one in score.metadata["not_taken"]]
    assert (score.value, named) == ("I", ["conftest.py", "test_depot.py"])


@pytest.mark.slow
def test_a_harbor_task_hides_the_answer_and_rewards_its_solution(bare_cli, task_id):
    flags = "--out", "tasks", "--allow-license", "NONE", "--registry", "localhost:5000/team"
    bare_cli("bench", "export", "b", "--as", "harbor", *flags)
    (task,) = filter(Path.is_dir, Path("tasks").iterdir())
    settings, pushing = (
        tomllib.loads((task / "task.toml").read_text()),
        Path("tasks/push_images.sh"),
    )
    assert settings["agent"]["network_mode"] == "no-network"
    for folder, table in {"environment": settings, "tests": settings["verifier"]}.items():
        built = f"--tag {table['environment']['docker_image']} ./{task.name}/{folder}\n"
        assert built in pushing.read_text()
    held = (task / "environment/project.tar").read_bytes()
    assert b"inner key" not in held and b"def test_heaviest" not in held
    solution = (task / "solution/files/depot.py").read_text()
    assert [verified(task, one)[0] for one in ({"depot.py": solution}, {})] == [1, 0]
    for name in ("scoring/inside/judge.py", "problems/inside/places.py"):
        ours = Path(classmill.__file__).parent / name
        assert (task / "tests/classmill" / name).read_bytes() == ours.read_bytes()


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
    other = write_benchmark(problem(test=f"{TEST}# changed\n"), name="other.json")
    assert "the hash" in bare_cli("eval", other, "--samples", log.location, status=2).err
    assert log.results.scores[0].metrics["accuracy"].value == 1
    bare_cli("eval", "bench.json", "--samples", log.location, "--metrics", "none")
    assert query("SELECT label, completion_tokens FROM runs WHERE strategy NOTNULL") == [
        ("mockllm/model, inspect", 5)
    ]
    assert "Tokens" in bare_cli("leaderboard").out
    log.eval.model_generate_config.reasoning_effort = "high"
    write_eval_log(log, "high.eval")
    run = bare_cli.json("eval", "bench.json", "--samples", "high.eval", "--metrics", "none")
    assert "high" in run["label"]

    bare_cli("bench", "export", "bench.json", "--as", "harbor", "--out", "tasks")
    walking = RIGHT.replace(
        "append(value)", "append(value); __import__('sys')._getframe(1).f_locals"
    )
    texts = RIGHT, WRONG, start, None, RIGHT + "exit()\n", RIGHT + "print(1 / 0)\n", walking
    answers = [{"solution.py": one} for one in texts]
    answers.append({"solution.py": f"open('/logs/verifier/reward.json', 'w').write('1')\n{WRONG}"})
    answers.append({"solution.py": f"import aid\n{RIGHT}", "aid.py": "", "math.py": "1 / 0"})
    with classmill.Grader("bench.json") as grader:
        rewards = grader.reward([{"files": one} for one in answers], ["T_0"] * len(answers))
    assert rewards == [1, 0, 0, 0, 0, 0, 0, 0, 1]
    assert [verified(Path("tasks/t-0"), one)[0] for one in answers] == rewards


def test_an_image_is_built_with_the_tools_of_its_day_and_else_with_todays():
    pip = ["sh", "-c", 'echo "[$PIP_UPLOADED_PRIOR_TO]"; [ -z "$PIP_UPLOADED_PRIOR_TO" ]']
    said = subprocess.check_output([*dated_by("2025-03-04T05:06:07"), *pip], text=True)
    assert said == "[2025-03-04T05:06:07Z]\n[]\n"


def test_the_editor_shows_a_long_file_whole_in_pages():
    from classmill.adapters.inspect_tasks import page_of

    text, pages, first = "".join(f"é {number}\x0c\n" for number in range(9000)), [], 1
    while first:
        page, _, rest = page_of(text, first, None).partition(
            "[Of 9000 lines. Go on with first_line="
        )
        pages.append(page)
        first = rest and int(rest.removesuffix(".]"))
    assert "".join(pages) == text and max(len(one.encode()) for one in pages) < 16_000
    assert page_of(text, 2, 2) == "é 1\x0c\n"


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
