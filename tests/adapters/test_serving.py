"""`classmill serve`, and a `Grader` that calls it."""

import gc
import json
import pickle
import runpy
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest

import classmill
from classmill.core.turns import Turns
from classmill.flows.grading import worker_for
from classmill.flows.workers import connect
from tests.support.agents import diff
from tests.support.benchmarks import RIGHT, SKELETON, WRONG, fenced, problem, write_benchmark
from tests.support.machine import ROOT, free_port, wait_for
from tests.support.serving import served

pytestmark = pytest.mark.usefixtures("bubblewrap")
GRADE = "/benchmarks/bench.json/grade"
HANGING = RIGHT.replace("return sum(self.items)", "while True: pass")
TELLING = RIGHT.replace("return sum(self.items)", "raise ValueError('what the tests want')")
ANSWERS = [
    fenced(RIGHT),
    WRONG,
    SKELETON,
    None,
    TELLING,
    "\ud800 no code",
    [{"role": "user", "content": WRONG}, {"role": "assistant", "content": RIGHT}],
    {"files": {"solution.py": RIGHT, "conftest.py": ""}},
    {"patch": diff("solution.py", "no such\nlines\n", RIGHT)},
    fenced(RIGHT),
]
IDS = ["T_0"] * len(ANSWERS)


def client_for(address):
    return httpx.Client(
        base_url=address["url"], headers={"Authorization": f"Bearer {address['token']}"}, timeout=60
    )


def body(*completions):
    return {"answers": [{"task_id": "T_0", "completion": one} for one in completions]}


def queued(http):
    lines = http.get("/metrics").text.splitlines()
    return next(
        float(one.split()[1]) for one in lines if one.startswith("classmill_answers_queued")
    )


def test_a_remote_grader_agrees_with_a_local_one_and_tells_no_message(monkeypatch):
    name = write_benchmark(problem(), problem("broken", solution_code=TELLING))
    with classmill.Grader(name, partial_credit=True) as local:
        verdicts, credits, rows = (
            local.grade(IDS, ANSWERS),
            local.reward(ANSWERS, IDS),
            local.dataset(),
        )
    with served(name) as (_, address), client_for(address) as http:
        assert address["url"].startswith("http://127.0.0.1:")
        monkeypatch.setenv("PATH", "")  # so that no sandbox works here
        monkeypatch.setenv("CLASSMILL_STORE", "s3:nowhere")
        remote = pickle.loads(pickle.dumps(classmill.Grader(**address, partial_credit=True)))
        silent = {"message": None, "not_taken": None}
        assert remote.grade(IDS, ANSWERS) == [one | silent for one in verdicts]
        assert (remote.reward(ANSWERS, IDS), remote.dataset()) == (credits, rows)
        with classmill.Grader(name, **address, log="log.jsonl") as plain:
            assert plain.reward(ANSWERS, IDS) == [one["passed"] for one in verdicts]
            assert len(Path("log.jsonl").read_text().splitlines()) == len(ANSWERS)
            with pytest.raises(classmill.ClassmillError, match="cannot grade this now") as fault:
                plain.reward([RIGHT], ["broken"])
            with pytest.warns(UserWarning, match="Left out: broken") as warned:
                assert len(plain.dataset(checked=True)) == 1
            with pytest.raises(classmill.ClassmillError, match="no problem 'x'"):
                plain.reward([RIGHT], ["x"])
        told = http.post(GRADE, json=body(TELLING) | {"wanted": "verdict"}).text
        assert (
            "tests want" not in f"{told}{fault.value}{warned[0].message}" and "test_one" not in told
        )
        assert 'classmill_refusals_total{status="500"} 3.0' in http.get("/metrics").text

        refused = {
            "token": (address | {"token": "wrong"}, "not this server's token"),
            "no token": (address | {"token": None}, "Give the server's token"),
            "name": (address | {"benchmark": "other"}, "serves: bench.json"),
            "local flag": (address | {"timeout": 1}, "the server decides on timeout"),
            "address": (
                address | {"url": f"http://127.0.0.1:{free_port()}", "patience": 0},
                "does not answer",
            ),
        }
        for given, cause in refused.values():
            with pytest.raises(classmill.ClassmillError, match=cause):
                classmill.Grader(**given)


@pytest.mark.slow
def test_bad_requests_are_refused_by_their_cause_and_an_overload_is_waited_out():
    flags = "--queue", 1, "--allow-messages", "--timeout", 2
    with served(write_benchmark(), *flags) as (_, address), client_for(address) as http:
        assert httpx.get(f"{address['url']}/health").json() == {"status": "ok"}
        paths = httpx.get(f"{address['url']}/openapi.json").json()["paths"]
        for path in paths.keys() - {"/health"}:
            assert (
                httpx.get(address["url"] + path.format(benchmark="bench.json")).status_code == 401
            )
        misspelt = {"answers": [{"task_id": "T_0", "completions": RIGHT}]}
        bad = [
            (b"{", 400, "not valid JSON"),
            (b"\xff", 400, "body"),
            (b"[" * 10**5, 400, "body"),
            (json.dumps(misspelt), 422, "completion"),
            (json.dumps(body(*[""] * 257)), 422, "at most 256"),
            (iter([b"{}"]), 411, "Content-Length"),
        ]
        for content, status, cause in bad:
            reply = http.post(GRADE, content=content, headers={"Content-Type": "application/json"})
            assert (reply.status_code, cause in reply.json()["error"]) == (status, True), reply.text
        assert "Content-Type" in http.post(GRADE, data={"answers": 1}).json()["error"]
        parts = [{"type": "thinking", "text": TELLING}, {"type": "text", "text": RIGHT}]
        reply = http.post(GRADE, json=body(None, [{"role": "assistant", "content": parts}]))
        assert [one["passed"] for one in reply.json()["judgements"]] == [False, True]
        assert http.post("/benchmarks/other/grade", json=body()).status_code == 404
        with socket.create_connection(("127.0.0.1", http.base_url.port)) as raw:
            head = (
                f"POST {GRADE} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {address['token']}\r\n"
            )
            raw.sendall(f"{head}Content-Length: {2**30}\r\n\r\n".encode())
            assert raw.recv(100).startswith(b"HTTP/1.1 413")  # before a byte of the body

        with classmill.Grader(**address) as grader, ThreadPoolExecutor(1) as threads:
            assert "tests want" in grader.grade(["T_0"], [TELLING])[0]["message"]
            hanging = threads.submit(grader.reward, [HANGING], ["T_0"])
            wait_for(lambda: queued(http), 20)
            reply = http.post(GRADE, json=body(RIGHT))
            assert reply.status_code == 429 and int(reply.headers["Retry-After"]) >= 1
            assert (grader.reward([RIGHT], ["T_0"]), hanging.result()) == ([1], [0])


@pytest.mark.slow
def test_rewards_stay_right_while_the_server_and_a_dask_worker_are_killed(cluster, monkeypatch):
    monkeypatch.setenv("CLASSMILL_TOKEN", "chosen")
    (scheduler, workers), port, done = cluster, free_port(), []
    words = write_benchmark(), "--dask", scheduler

    def train(grader):
        for step in range(12):
            answers = [f"{RIGHT if n % 2 else WRONG}# {step} {n}\n" for n in range(8)]
            done.append(grader.reward(answers, ["T_0"] * 8))

    with ThreadPoolExecutor(1) as threads:
        with served(*words, port=port) as (_, address):
            assert address["token"] is None  # one that the user has chosen is not printed
            training = threads.submit(train, classmill.Grader(url=address["url"]))
            wait_for(lambda: done[1:] or training.done())
        with served(*words, port=port):
            count = len(done)
            wait_for(lambda: done[count:] or training.done())
            busiest = max(workers, key=lambda one: len(one.children()))
            sandboxes = busiest.children(recursive=True)
            busiest.kill()
            training.result()
    assert done == [[0, 1] * 4] * 12
    wait_for(lambda: not any(map(_lives, sandboxes)), 20)
    assert sandboxes


@pytest.mark.slow
def test_what_was_sent_to_a_cluster_is_not_kept(cluster):
    def messages_held():
        gc.collect()
        return sum(type(one).__name__ == "Serialized" for one in gc.get_objects())

    with connect(cluster[0]) as client:
        before = messages_held()
        assert [client.submit(len, "x" * n).result() for n in range(20)] == list(range(20))
        assert messages_held() - before <= 1


def _lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def test_an_environment_keeps_its_worker_until_that_one_is_busy_or_gone():
    threads, homes = dict.fromkeys("abcd", 1), list(map(str, range(40)))
    first = {home: worker_for(home, threads, Counter()) for home in homes}
    assert set(first.values()) == set("abcd")
    fewer = {home: worker_for(home, dict.fromkeys("abc", 1), Counter()) for home in homes}
    assert all(fewer[home] == first[home] for home in homes if first[home] != "d")
    assert worker_for("0", threads, Counter({first["0"]: 2})) not in (first["0"], None)
    assert worker_for("0", threads, Counter("abcd" * 4)) is None


def test_a_hanging_answer_has_one_time_limit_and_holds_up_no_other():
    with (
        classmill.Grader(write_benchmark(), workers=1, timeout=4) as grader,
        ThreadPoolExecutor(1) as threads,
    ):
        grader.reward([RIGHT], ["T_0"])
        hanging = threads.submit(grader.grade, ["T_0"], [HANGING])
        wait_for(
            lambda: any(
                one.status() == psutil.STATUS_RUNNING for one in psutil.Process().children(True)
            )
        )
        assert grader.reward([RIGHT], ["T_0"]) == [1] and not hanging.done()
        (verdict,) = hanging.result()
    # The second class of tests, which it would pass, is not given a limit of its own.
    assert (verdict["failure_kind"], verdict["tests_passed"], verdict["tests_total"]) == (
        "timeout",
        0,
        3,
    )


def test_turns_are_limited_until_one_overstays():
    turns, entered = Turns(1), threading.Event()

    def enter():
        with turns.taken(60):
            entered.set()

    with turns.taken(60):
        threading.Thread(target=enter).start()
        assert not entered.wait(0.2)
    assert entered.wait(30)
    entered.clear()
    with turns.taken(0.05):
        threading.Thread(target=enter).start()
        assert entered.wait(30)


@pytest.mark.slow
def test_the_example_for_verl(monkeypatch):
    name = write_benchmark(*(problem(f"T_{n}", repository_name=f"r{n}") for n in range(3)))
    example = runpy.run_path(ROOT / "examples/verl_reward.py")
    with served(name) as (_, address):
        monkeypatch.setenv("CLASSMILL_TOKEN", address["token"])
        example["write_datasets"](address["url"], name)
        row = pl.read_parquet("test.parquet").row(0, named=True)
        known = row["reward_model"]["ground_truth"], row["extra_info"]
        rewards = [
            example["compute_score"](row["data_source"], one, *known) for one in (RIGHT, WRONG)
        ]
    assert rewards == [1, 0] and "class Tally" in row["prompt"][0]["content"]
