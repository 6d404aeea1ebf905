import os
import sqlite3
import subprocess
import sys

import psutil
import pytest

from classmill.flows.server_state import ServerState, process_identity
from tests.support.commands import run_process
from tests.support.http import LoopbackServer
from tests.support.machine import CLASSMILL, running
from tests.support.repositories import make_repositories


@pytest.mark.slow
def test_a_build_starts_a_server_lets_it_record_every_task_and_stops_it(tmp_path, own_prefect_home):
    run_process("build", *make_repositories(tmp_path, 12))
    database = sqlite3.connect(own_prefect_home / "prefect.db")
    states = database.execute("SELECT state_type, count(*) FROM task_run GROUP BY 1").fetchall()
    assert states == [("COMPLETED", 4 * 12)]
    assert database.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
    assert not [
        p
        for p in psutil.process_iter(["cmdline"])
        if str(own_prefect_home) in (p.info["cmdline"] or ())
    ]


@pytest.mark.slow
def test_a_server_that_is_not_ours_is_left_alone(tmp_path, own_prefect_home):
    """Its port is in our record, as it would be if another user had taken it over."""
    with LoopbackServer() as foreign:
        ended = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
        ServerState(own_prefect_home).announce(ended.pid, int(foreign.url.rpartition(":")[2]))
        ended.communicate(b"\n")
        run_process("build", *make_repositories(tmp_path, 1))
        assert foreign.requests == []


def test_a_record_counts_only_for_the_same_process_and_user(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("starting another user's process needs root")
    state = ServerState(tmp_path)
    with running(["sleep", "60"], user=65534) as theirs, running(["sleep", "60"]) as ours:
        state.announce(theirs.pid, 1234)
        assert state.server() is None
        state.announce(ours.pid, 1234)
        assert state.server() == {**process_identity(ours.pid), "port": 1234}


@pytest.mark.parametrize("command", [["--help"], ["status"], ["sql", "SELECT 1"], ["gc"]])
def test_looking_at_a_store_never_imports_prefect(tmp_path, command):
    (tmp_path / "classmill-data").mkdir()
    verbose = [sys.executable, "-X", "importtime", *CLASSMILL[1:]]
    imported = run_process(*command, command=verbose).err
    assert "classmill.cli.main" in imported
    assert not [name for name in ("prefect", "polars", "pandas") if f" {name}\n" in imported]
