"""No child outlives a process that is killed, however busy the child is."""

import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from classmill.flows.server_state import ServerState
from tests.flows.test_schedule import serving
from tests.support.machine import CLASSMILL, free_port, running, wait_for
from tests.support.repositories import one_class

PARSING = """
import re, threading
from classmill.extract.pool import ParserPool

pool = ParserPool(1)
starter = threading.Thread(target=pool.start)  # the thread may end, and the parser must stay
starter.start()
starter.join()
print(pool.map(len, [("ab",)], 60), flush=True)
pool.map(re.fullmatch, [("(a+)+b", "a" * 60)], 600)
"""
FETCHING = """
import sys
from classmill.core.cancellation import Cancellation
from classmill.core.settings import load_settings
from classmill.sources.origins import open_origin
from classmill.sources.spec import parse_source

settings = load_settings()
open_origin(parse_source(sys.argv[1], settings.github_url), settings, Cancellation()).head()
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def require_no_survivor(parent, seconds=10):
    family = parent.children(recursive=True)
    parent.kill()
    try:
        wait_for(lambda: not any(map(is_alive, family)), seconds)
    finally:
        for member in filter(is_alive, family):
            member.kill()


def test_a_parser_inside_one_long_call():
    with running([sys.executable, "-c", PARSING], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"[2]\n"
        parser = max(parent.children(), key=lambda one: one.cpu_times().user)
        idle = parser.cpu_times().user
        wait_for(lambda: parser.cpu_times().user > idle + 0.2)
        require_no_survivor(parent)


def test_git_and_its_helpers_while_the_remote_is_silent(git_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    git_server.is_open.clear()
    with running([sys.executable, "-c", FETCHING, git_server.repository("a/b").url]) as parent:
        wait_for(lambda: git_server.requests)
        require_no_survivor(parent)
    git_server.is_open.set()


@pytest.mark.slow
@pytest.mark.parametrize("is_stuck", [False, True])
def test_the_server(own_prefect_home, is_stuck):
    # Not the usual port, which another test's server may take as soon as it is free.
    command = [*CLASSMILL, "ui", "--no-browser", "--json", "--port", free_port()]
    with running(command, stdout=subprocess.PIPE) as ui:
        assert json.loads(ui.stdout.readline())["ui"]
        if is_stuck:
            psutil.Process(ServerState(own_prefect_home).server()["pid"]).suspend()
        require_no_survivor(ui, 60)


@pytest.mark.slow
def test_a_scheduled_run(cli, prefect, git_server):
    repository = git_server.repository("a/b")
    repository.commit({"a.py": one_class("A")})
    cli("build", repository.url)
    git_server.is_open.clear()
    git_server.requests.clear()
    with serving("schedule", "--cron", "@yearly") as (schedule, served):
        deployment = prefect.get(f"/deployments/name/{served['deployment']}").json()
        path = f"/deployments/{deployment['id']}/create_flow_run"
        run_id = prefect.post(path, json={"state": {"type": "SCHEDULED"}}).json()["id"]
        wait_for(lambda: git_server.requests)
        require_no_survivor(schedule, 60)
    git_server.is_open.set()
    wait_for(lambda: prefect.get(f"/flow_runs/{run_id}").json()["state_type"] == "CRASHED", 60, 0.5)
