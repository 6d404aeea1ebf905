"""An update under faults, on a cluster, and on a schedule."""

import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress
from math import inf
from pathlib import Path

import psutil
import pytest

from tests.flows.test_faults import KILLS, PIPES
from tests.flows.test_schedule import serving
from tests.support.benchmarks import write_answers
from tests.support.commands import query
from tests.support.live import (
    IN_PROJECT,
    STANDALONE,
    alone,
    answering,
    editions,
    project,
    references,
    start,
    with_tests,
)
from tests.support.machine import CLASSMILL, running, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]
UPDATE = "bench", "update", "live"
_ON_ITS_WAY_SECONDS = 3


def outcome(store=None):
    tables = (
        "SELECT edition, benchmark_hash, problems_added FROM editions",
        "FROM problems",
        "FROM benchmark_steps",
        "FROM retired_problems",
        "SELECT run_id, pass_at_1 FROM runs",
    )
    return [query(f"FROM ({table}) ORDER BY ALL", store) for table in tables]


def _runs_a_sandbox(worker):
    with suppress(psutil.NoSuchProcess):
        return any(one.name() == "bwrap" for one in worker.children(recursive=True))


def written():
    walk = os.walk("classmill-data")
    return {Path(top, name) for top, _, names in walk for name in names if "leases" not in top}


def killed_after(command, files):
    """Whether it came to write so many files. Counting them repeats a kill on any machine."""
    before, new, deadline = written(), set(), time.monotonic() + 300
    with running(command) as process:
        while process.poll() is None and len(new) < files:
            assert time.monotonic() < deadline, "it hangs"
            new |= {path for path in written() - before if path.suffix != ".tmp"}
            time.sleep(0.01)
        with suppress(psutil.NoSuchProcess):  # it has come to its end
            process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        return process.returncode != 0


def test_killed_at_any_moment_it_ends_with_the_same_edition(cli, tmp_path, endpoint):
    own = project(tmp_path / "own", alone("Ash"))
    start(cli, [own], *STANDALONE)
    own.commit(alone("Birch", "Elm", "Oak"), "2024-05-20")
    shutil.copytree("classmill-data", "before")
    asked, before = [], written()

    def slowly(prompt, _body):
        asked.append((prompt, time.monotonic()))
        time.sleep(0.3)
        return answering(prompt)

    endpoint.reply, chance, kills = slowly, random.Random(0), 0
    command = [*CLASSMILL, *UPDATE, "--count", 2, "--model", "m", "--concurrency", 1]
    assert not killed_after(command, inf)
    steps, expected = len(written() - before), outcome()
    assert len(editions()[2]) == 2 and steps > 5

    while kills < KILLS:
        shutil.rmtree("classmill-data")
        shutil.copytree("before", "classmill-data")
        asked.clear()
        while killed_after(command, chance.randint(1, steps) if kills < KILLS else inf):
            kills += 1
            # No client can keep a reply that is on its way. It asks one at a time.
            killed_at = time.monotonic()
            time.sleep(0.5)  # for a request that was sent, and is not yet read
            if asked and asked[-1][1] > killed_at - _ON_ITS_WAY_SECONDS:
                asked.pop()
            if (
                not list(Path("classmill-data").glob("checkpoints/update-*"))
                and len(editions()) == 2
            ):
                break
        assert outcome() == expected
        assert set(Counter(prompt for prompt, _ in asked).values()) <= {1}


@pytest.mark.usefixtures("project_index")
def test_a_cluster_that_loses_a_worker_gives_the_same_edition_and_verdicts(
    cli, tmp_path, cluster, minio, monkeypatch
):
    (address, workers), local = cluster, ("--store", "local")
    bucket = minio.new_store(monkeypatch)
    repositories = [project(tmp_path / name, {"x.py": ""}) for name in "ab"]
    for store in ("local", bucket):
        monkeypatch.setenv("CLASSMILL_STORE", store)
        start(cli, repositories, *IN_PROJECT)
    for repository, name in zip(repositories, ("Ash", "Birch"), strict=True):
        repository.commit(with_tests(name), "2024-05-20")
    cli(*UPDATE, *local, "--workers", 2)

    with running([*CLASSMILL, *UPDATE, "--dask", address], **PIPES) as update:
        wait_for(lambda: _runs_a_sandbox(workers[0]), 240)
        workers[0].kill()
        assert update.wait(300) == 0, update.stderr.read()
    assert editions() == {1: ["Ash", "Birch"]} and outcome() == outcome("local")

    answers = {
        task_id: [code, code.replace("-= 1", "-= 2")] for task_id, (code,) in references().items()
    }
    words = "eval", "live", "--samples", write_answers(answers), "--metrics", "none"
    there, here = cli.json(*words, "--dask", address), cli.json(*words, *local)
    assert (there["run_id"], there["pass_at_1"]) == (here["run_id"], 0.5)
    rows = "SELECT * EXCLUDE (seconds) FROM test_results ORDER BY ALL"
    assert query(rows) == query(rows, "local")
    assert cli.json("bench", "check", "live", "--repeats", 1, "--dask", address)["proven"] == 2


def test_the_schedule_makes_an_edition_and_leaves_its_artifacts(
    cli, tmp_path, prefect, endpoint, monkeypatch
):
    own = project(tmp_path / "own", alone("Ash"))
    start(cli, [own], *STANDALONE)
    own.commit(
        alone("Birch") | {"kept.py": "class Released:\n    def f(self): return 1\n"}, "2024-05-20"
    )
    endpoint.reply = answering
    monkeypatch.setenv("PREFECT_API_URL", str(prefect.base_url).rstrip("/"))
    flags = "--cron", "@yearly", "--bench", "live", "--model", "m", "--release", "r"
    with serving("schedule", *flags) as (schedule, served):
        deployment = prefect.get(f"/deployments/name/{served['deployment']}").json()
        path = f"/deployments/{deployment['id']}/create_flow_run"
        run_id = prefect.post(path, json={"state": {"type": "SCHEDULED"}}).json()["id"]

        def state():
            found = prefect.get(f"/flow_runs/{run_id}").json()["state"]
            return found["type"] in ("COMPLETED", "FAILED", "CRASHED") and found

        ended = wait_for(state, 300, 1)
        schedule.send_signal(signal.SIGTERM)
    assert (ended["type"], ended["message"]) == ("COMPLETED", "edition 2 adds 1 problem")
    assert endpoint.key not in str(deployment)
    wanted = {"artifacts": {"flow_run_id": {"any_": [run_id]}}}
    shown = {
        one["key"]: one["data"] for one in prefect.post("/artifacts/filter", json=wanted).json()
    }
    assert "in_benchmark" in shown["classmill-update-funnel"]
    assert "pass@1 50.0%" in shown["classmill-update-scores"]
    assert not cli.json("bench", "list")["benchmarks"][0].get("leaks")
